package folder

import (
	"os"

	"golang.org/x/sys/unix"
)

// startWriteback is only a hint. Since it does not wait, it leaves a failure of the disk for Sync to report.
func startWriteback(file *os.File) {
	_ = unix.SyncFileRange(int(file.Fd()), 0, 0, unix.SYNC_FILE_RANGE_WRITE)
}
