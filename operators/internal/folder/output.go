package folder

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"
)

const successName = "_SUCCESS"

var (
	partName   = regexp.MustCompile(`^part-\d{5}$`)
	stagedName = regexp.MustCompile(`^\.part-\d{5}\.\w+\.tmp$`)
)

func nameOfPart(index int) string { return fmt.Sprintf("part-%05d", index) }

// Output is a folder that several processes fill with one part each, and
// whose _SUCCESS file says that the parts are whole and of one run.
type Output struct {
	FS        FS
	Dir       string
	Overwrite bool
}

// Check refuses a folder that holds more than staged files. Those belong to
// a process of this job that started sooner, or to a run that was killed.
func (o Output) Check() error {
	info, err := o.FS.Stat(o.Dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !info.IsDir():
		return fmt.Errorf("output %s is not a folder", o.Dir)
	case o.Overwrite:
		return nil
	}
	names, err := list(o.FS, o.Dir)
	if names = slices.DeleteFunc(names, stagedName.MatchString); len(names) > 0 {
		return o.notEmpty(names[0])
	}
	return err
}

func (o Output) notEmpty(name string) error {
	return fmt.Errorf("output folder %s is not empty (it holds %s): choose another, or use --overwrite", o.Dir, name)
}

// Part is one subtask's file.
type Part struct {
	*os.File
	output      Output
	path, final string
}

// Stage creates a part under a hidden name.
func (o Output) Stage(index int) (*Part, error) {
	if err := o.FS.MkdirAll(o.Dir, 0o777); err != nil {
		return nil, err
	}
	p := &Part{output: o, final: nameOfPart(index)}
	p.path = join(o.Dir, "."+p.final+"."+rand.Text()+".tmp")
	var err error
	p.File, err = o.FS.OpenFile(p.path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	return p, err
}

// Commit gives a closed part its final name.
func (p *Part) Commit() error {
	o := p.output
	final := join(o.Dir, p.final)
	if o.Overwrite {
		// The old marker must not vouch for a mix of old and new parts.
		if err := o.Retract(); err != nil {
			return err
		}
	} else if _, err := o.FS.Stat(final); err == nil {
		return o.notEmpty(p.final)
	}
	if err := o.FS.Rename(p.path, final); err != nil {
		return err
	}
	p.path = final
	o.sync()
	return nil
}

// Abort removes a closed part, committed or not.
func (p *Part) Abort() error { return p.output.remove(p.path) }

// Complete removes what earlier runs wrote and marks the folder as whole.
// Files that no run wrote stay, so a mistyped folder costs nothing.
func (o Output) Complete(parts int) error {
	names, err := list(o.FS, o.Dir)
	if err != nil {
		return err
	}
	for i := range parts {
		if _, found := slices.BinarySearch(names, nameOfPart(i)); !found {
			return fmt.Errorf("%s is missing: the output folder must be on a file system that all nodes share", join(o.Dir, nameOfPart(i)))
		}
	}
	for _, name := range names {
		if stagedName.MatchString(name) || partName.MatchString(name) && name >= nameOfPart(parts) {
			if err := o.remove(join(o.Dir, name)); err != nil {
				return err
			}
		}
	}
	marker, err := o.FS.OpenFile(join(o.Dir, successName), os.O_WRONLY|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	o.sync()
	return marker.Close()
}

func (o Output) remove(path string) error {
	if err := o.FS.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// sync makes the folder's names durable where the system can: Windows and
// some network file systems cannot, which is no reason to fail a job.
func (o Output) sync() {
	if dir, err := o.FS.OpenFile(o.Dir, os.O_RDONLY, 0); err == nil {
		_ = dir.Sync()
		_ = dir.Close()
	}
}

// Retract removes the marker that Complete writes.
func (o Output) Retract() error { return o.remove(join(o.Dir, successName)) }
