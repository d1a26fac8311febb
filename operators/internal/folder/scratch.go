package folder

import (
	"crypto/rand"
	"errors"
	"os"
)

// Scratch is a file that is gone once it is closed.
type Scratch struct {
	*os.File
	remove func() error // nil once the file has no name
}

// NewScratch makes a Scratch in dir. Where the system lets it, the name is
// removed at once, so that even a killed process leaves nothing.
func NewScratch(fsys FS, dir string) (*Scratch, error) {
	path := Join(dir, ".sluice-spill-"+rand.Text())
	f, err := fsys.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	s := &Scratch{File: f}
	if fsys.Remove(path) != nil {
		s.remove = func() error { return fsys.Remove(path) }
	}
	return s, nil
}

// Close closes and removes the file.
func (s *Scratch) Close() error {
	err := s.File.Close()
	if s.remove != nil {
		err = errors.Join(err, s.remove())
	}
	return err
}
