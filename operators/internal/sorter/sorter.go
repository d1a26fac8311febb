// Package sorter orders records by the bytes of their keys within a fixed
// amount of memory, and on disk past it. Equal keys keep their order, so a
// Sorter that is given no keys is a queue that can be read more than once.
package sorter

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"github.com/sluice/sluice/operators/internal/folder"
)

const (
	minMemoryBytes = 256
	headerBytes    = 8 // a record is the lengths of key and value, 32 bits each, then both
	entryBytes     = int(unsafe.Sizeof(entry{}))
)

// entry stands for a record while sorting. Most comparisons end at the prefix.
type entry struct {
	prefix uint64 // the key's first bytes, big-endian
	offset uint64
}

// Sorter is filled with Add, then read with Sort, Next, Key and Value. It is
// for one goroutine.
type Sorter struct {
	ctx     context.Context
	scratch func() (*folder.Scratch, error)

	// Records fill the arena from the front and their entries from the back.
	// Once all are on disk, it holds the buffers of the merge instead.
	arena       []byte
	used, count int
	sorted      bool

	runs  *runFile // nil until the first spill
	merge merger
	next  int // the entry to read, while nothing has been spilled

	key, value []byte
	err        error
}

// New returns a Sorter that must be closed. Cancelling ctx stops a merge.
func New(ctx context.Context, memoryBytes int, scratch func() (*folder.Scratch, error)) (*Sorter, error) {
	arena, err := allocate(max(memoryBytes, minMemoryBytes) / entryBytes * entryBytes)
	if err != nil {
		return nil, fmt.Errorf("reserve %d bytes of sort memory: %w", memoryBytes, err)
	}
	return &Sorter{ctx: ctx, scratch: scratch, arena: arena}, nil
}

// Empty reports whether nothing has been added.
func (s *Sorter) Empty() bool { return s.count == 0 && s.runs == nil }

// Fits reports whether Add would keep this record in memory without a spill.
func (s *Sorter) Fits(key, value []byte) bool {
	return s.used+headerBytes+len(key)+len(value)+(s.count+1)*entryBytes <= len(s.arena)
}

// Add copies a record in.
func (s *Sorter) Add(key, value []byte) error {
	if !s.Fits(key, value) {
		if err := s.spill(); err != nil {
			return err
		}
		if !s.Fits(key, value) {
			s.runs.write(key, value)
			return s.runs.endRun()
		}
	}
	var prefix [8]byte
	copy(prefix[:], key)
	s.count++
	s.entries()[0] = entry{binary.BigEndian.Uint64(prefix[:]), uint64(s.used)}
	s.used = len(append(append(appendHeader(s.arena[:s.used], key, value), key...), value...))
	return nil
}

func appendHeader(dst, key, value []byte) []byte {
	return binary.LittleEndian.AppendUint64(dst, uint64(len(key))<<32|uint64(len(value)))
}

func parseHeader(src []byte) (keyBytes, valueBytes int) {
	header := binary.LittleEndian.Uint64(src)
	return int(header >> 32), int(uint32(header))
}

func (s *Sorter) entries() []entry {
	if s.count == 0 {
		return nil
	}
	return unsafe.Slice((*entry)(unsafe.Pointer(&s.arena[len(s.arena)-s.count*entryBytes])), s.count)
}

func (s *Sorter) record(e entry) (key, value []byte) {
	keyBytes, valueBytes := parseHeader(s.arena[e.offset:])
	body := s.arena[e.offset+headerBytes:]
	return body[:keyBytes], body[keyBytes : keyBytes+valueBytes]
}

func (s *Sorter) sortEntries() {
	slices.SortFunc(s.entries(), func(a, b entry) int {
		if a.prefix != b.prefix {
			return cmp.Compare(a.prefix, b.prefix)
		}
		keyA, _ := s.record(a)
		keyB, _ := s.record(b)
		return cmp.Or(bytes.Compare(keyA, keyB), cmp.Compare(a.offset, b.offset))
	})
}

func (s *Sorter) spill() (err error) {
	if s.runs == nil {
		if s.runs, err = newRunFile(s.scratch); err != nil {
			return err
		}
	}
	s.sortEntries()
	for _, e := range s.entries() {
		s.runs.write(s.record(e))
	}
	s.used, s.count = 0, 0
	return s.runs.endRun()
}

// Sort ends the adding and moves before the first record. Calling it again
// starts the reading over.
func (s *Sorter) Sort() error {
	s.next = 0
	first := !s.sorted
	s.sorted = true
	if s.runs == nil {
		if first {
			s.sortEntries()
		}
		return nil
	}
	if first {
		if err := s.spill(); err != nil {
			return err
		}
	}
	for fanIn := s.fanIn(); len(s.runs.runs) > fanIn; {
		if err := s.mergePass(fanIn); err != nil {
			return err
		}
	}
	return s.merge.start(s.runs.runs, s.arena)
}

// Next moves to the next record. After false, Err says whether that was the end.
func (s *Sorter) Next() bool {
	if s.runs != nil {
		var ok bool
		s.key, s.value, ok, s.err = s.merge.next()
		return ok
	}
	if s.next == s.count {
		return false
	}
	s.key, s.value = s.record(s.entries()[s.next])
	s.next++
	return true
}

// Key is valid until the Sorter moves, and must not be touched after Close.
func (s *Sorter) Key() []byte { return s.key }

// Value is valid as long as Key.
func (s *Sorter) Value() []byte { return s.value }

// Err is the failure that ended the reading, if any.
func (s *Sorter) Err() error { return s.err }

// Reset drops all records and their file, and keeps the memory.
func (s *Sorter) Reset() (err error) {
	if s.runs != nil {
		err = s.runs.file.Close()
	}
	*s = Sorter{ctx: s.ctx, scratch: s.scratch, arena: s.arena}
	return err
}

// Close gives back memory and file. It may be called again, and on nil.
func (s *Sorter) Close() error {
	if s == nil || s.arena == nil {
		return nil
	}
	err := errors.Join(s.Reset(), release(s.arena))
	s.arena = nil
	return err
}
