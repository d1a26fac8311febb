//go:build unix && !aix

package folder

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

const removesOpenFiles = true

// tryLock reports false if another holds the lock. A file system without locks,
// as some cluster file systems are mounted, must still take a job's output.
func tryLock(file *os.File) bool {
	err := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	return !errors.Is(err, unix.EWOULDBLOCK) && !errors.Is(err, unix.EINTR)
}
