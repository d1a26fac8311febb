package store

import (
	"crypto/rand"
	"os"
	"path/filepath"

	"golang.org/x/sys/windows"
)

// Scratch returns a new file in dir that goes when it is closed or the process dies.
func Scratch(dir string) (File, error) {
	path := filepath.Join(dir, "sluice-partition-"+rand.Text())
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL|windows.O_FILE_FLAG_DELETE_ON_CLOSE, 0o600)
	if err != nil {
		return nil, err
	}
	return file, nil
}
