//go:build !windows

package store

import (
	"errors"
	"os"
)

// Scratch returns a new file in dir that goes when it is closed or the process dies.
func Scratch(dir string) (File, error) {
	file, err := os.CreateTemp(dir, "sluice-partition-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}
