package folder

import "os"

const eagerBytes = 8 << 20

// An EagerFile starts what is written to it on its way to the disk, so that the
// sync at its end, or at a checkpoint, has little left to wait for.
type EagerFile struct {
	File    *os.File
	waiting int
}

func (f *EagerFile) Write(data []byte) (int, error) {
	if f.waiting += len(data); f.waiting >= eagerBytes {
		f.waiting = 0
		startWriteback(f.File)
	}
	return f.File.Write(data)
}
