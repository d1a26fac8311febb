package folder

import (
	"fmt"
	"os"
	"time"
)

const (
	// lockTimeout is far above the few renames for which a lock is held.
	lockTimeout = 30 * time.Second
	lockRetry   = 5 * time.Millisecond
)

// lock takes the system's lock on a file that exists only while it is held. The
// system frees the lock of a process that is killed.
func lock(fsys FS, path string) (unlock func(), err error) {
	for deadline := time.Now().Add(lockTimeout); time.Now().Before(deadline); time.Sleep(lockRetry) {
		file, err := fsys.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o666)
		if err != nil {
			return nil, err
		}
		// The last holder may have removed the file since it was opened.
		if tryLock(file) && isAt(fsys, path, file) {
			return func() {
				// Windows removes a file only once nobody has it open.
				removed := fsys.Remove(path) == nil
				if _ = file.Close(); !removed && !removesOpenFiles {
					_ = fsys.Remove(path)
				}
			}, nil
		}
		_ = file.Close()
	}
	return nil, fmt.Errorf("another job has been replacing its contents for more than %v", lockTimeout)
}

func isAt(fsys FS, path string, file *os.File) bool {
	opened, err := file.Stat()
	named, namedErr := fsys.Stat(path)
	return err == nil && namedErr == nil && os.SameFile(opened, named)
}
