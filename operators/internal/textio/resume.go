package textio

import (
	"fmt"

	"github.com/sluice/sluice/operators/internal/checkpoint"
	"github.com/sluice/sluice/operators/internal/folder"
)

// Inputs says which files these are, for a checkpoint.
func (f *Files) Inputs() (inputs []checkpoint.Input) {
	for _, path := range f.paths {
		inputs = append(inputs, checkpoint.Input{Name: checkpoint.Text(path), Size: f.files[path].size, Digest: f.files[path].version.Sample})
	}
	return inputs
}

// Resume checks that the files are the earlier ones, which may have grown. It
// widens the pieces of a packed file that has, since that can only be read whole.
func (f *Files) Resume(earlier []checkpoint.Input, left [][]checkpoint.Split) error {
	surplus := map[string]int{}
	for _, path := range f.paths {
		surplus[path]++
	}
	for _, in := range earlier {
		path := string(in.Name)
		if surplus[path]--; surplus[path] < 0 {
			return fmt.Errorf("its input has changed: %s is no longer part of it", path)
		}
		if err := f.compare(path, in); err != nil {
			return err
		}
	}
	for _, path := range f.paths {
		if surplus[path] > 0 {
			return fmt.Errorf("its input has changed: %s is new", path)
		}
	}
	for _, pieces := range left {
		for i, piece := range pieces {
			if file := f.files[string(piece.Name)]; !file.splittable && piece.End > 0 {
				pieces[i].End = file.size
			}
		}
	}
	return nil
}

func (f *Files) compare(path string, earlier checkpoint.Input) (err error) {
	now := f.files[path]
	sample := now.version.Sample
	switch {
	case earlier.Size == 0:
		return nil
	case now.size < earlier.Size:
		return fmt.Errorf("its input has changed: %s has become shorter", path)
	case now.size > earlier.Size:
		sample, err = folder.SampleOf(f.fs, path, earlier.Size)
	}
	if err == nil && sample != earlier.Digest {
		return fmt.Errorf("its input has changed: %s has been rewritten", path)
	}
	return err
}
