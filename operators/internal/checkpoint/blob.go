package checkpoint

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
)

const (
	// inlineBytes is the most state that goes into the manifest and not into a file.
	inlineBytes = 512
	chunkBytes  = 256 << 10

	// A file of state is named after its attempt's claim, the last checkpoint that
	// its task had taken when it was begun, and its task's own count.
	blobName = "state-%d-%d-%s"
)

// BlobName returns a name for a file of state. unique tells the attempt's files apart.
func BlobName(attempt, after int64, unique string) string {
	return fmt.Sprintf(blobName, attempt, after, unique)
}

// A Blob takes bytes of state, with memory that does not grow with them. Its first error sticks.
type Blob struct {
	// Buffer is appended to, after which Spill is called.
	Buffer []byte

	disk   Disk
	name   string
	upload *upload
	ref    Ref
	err    error
}

// NewBlob makes no file until there is enough to write.
func NewBlob(disk Disk, name string) *Blob { return &Blob{disk: disk, name: name} }

// Spill writes the Buffer out if it is full.
func (b *Blob) Spill() error {
	if len(b.Buffer) >= chunkBytes {
		b.write()
	}
	return b.err
}

func (b *Blob) write() {
	if b.upload == nil && b.err == nil {
		if b.upload, b.err = newUpload(b.disk, b.name); b.err != nil {
			b.upload = nil
		}
	}
	if b.err == nil {
		_, b.err = b.upload.Write(b.Buffer)
	}
	b.sum()
	b.Buffer = b.Buffer[:0]
}

func (b *Blob) sum() {
	b.ref.Size, b.ref.Sum = b.ref.Size+int64(len(b.Buffer)), crc32.Update(b.ref.Sum, castagnoli, b.Buffer)
}

// Seal ends the writing. The Ref holds once Commit has succeeded.
func (b *Blob) Seal() Ref {
	if b.upload == nil && len(b.Buffer) <= inlineBytes {
		b.sum()
		b.ref.Data = bytes.Clone(b.Buffer)
	} else {
		b.write()
		b.ref.File = b.name
	}
	b.Buffer = nil
	return b.ref
}

// Commit makes a sealed Blob durable.
func (b *Blob) Commit() error {
	if b.err != nil || b.upload == nil {
		b.Discard()
		return b.err
	}
	return b.upload.commit()
}

// Discard removes a Blob that has not been committed.
func (b *Blob) Discard() {
	if b.upload != nil {
		b.upload.discard()
	}
}

// Read hands the bytes of ref to read, and checks them afterwards. So read must do
// nothing that lasts, and its own error counts only if they were sound.
func Read(disk Disk, ref Ref, read func(io.Reader) error) error {
	var source io.Reader = bytes.NewReader(ref.Data)
	if ref.File != "" {
		file, err := disk.Open(ref.File)
		if errors.Is(err, fs.ErrNotExist) {
			return Refusef("the checkpoint is damaged: %s is missing", disk.Path(ref.File))
		} else if err != nil {
			return err
		}
		defer file.Close()
		source = file
	}
	sum := crc32.New(castagnoli)
	source = io.TeeReader(source, sum)
	readErr := read(source)
	_, err := io.Copy(io.Discard, source)
	if err == nil && sum.Sum32() != ref.Sum {
		return Refusef("checkpoint file %s: %w", disk.Path(ref.File), errChecksum)
	}
	return cmp.Or(err, readErr)
}
