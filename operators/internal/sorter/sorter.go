// Package sorter orders records by the bytes of their keys within a fixed
// amount of memory, and on disk past it. Equal keys keep their order. A Queue
// spills in the same way, and does not sort.
package sorter

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"unsafe"

	"github.com/sluice/sluice/operators/internal/folder"
)

const (
	minMemoryBytes = 256
	headerBytes    = 8 // a record is the lengths of key and value, 32 bits each, then both
	entryBytes     = int(unsafe.Sizeof(entry{}))
	// touchEntries is how many records are fetched into the cache at once.
	touchEntries = 32
)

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

	touched byte // keeps the compiler from dropping touch's loads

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
	s.count++
	s.entries()[0] = newEntry(key, uint64(s.used))
	s.used = len(append(append(appendHeader(s.arena[:s.used], key, value), key...), value...))
	return nil
}

func appendHeader(dst, key, value []byte) []byte {
	return binary.LittleEndian.AppendUint64(dst, uint64(len(key))<<32|uint64(len(value)))
}

// sizeOf returns the size of the record that src begins with.
func sizeOf(src []byte) int {
	header := binary.LittleEndian.Uint64(src)
	return headerBytes + int(header>>32) + int(uint32(header))
}

// split returns the parts of the record that src begins with.
func split(src []byte) (key, value []byte) {
	header := binary.LittleEndian.Uint64(src)
	keyEnd := headerBytes + int(header>>32)
	return src[headerBytes:keyEnd], src[keyEnd : keyEnd+int(uint32(header))]
}

func (s *Sorter) entries() []entry {
	if s.count == 0 {
		return nil
	}
	return unsafe.Slice((*entry)(unsafe.Pointer(&s.arena[len(s.arena)-s.count*entryBytes])), s.count)
}

// touch loads both ends of the first records of entries. In sorted order they lie
// all over the arena, and here the waits for them overlap.
func (s *Sorter) touch(entries []entry) {
	var sum byte
	for _, e := range entries[:min(len(entries), touchEntries)] {
		record := s.arena[e.offset():]
		size := sizeOf(record)
		sum += record[size/2] + record[size-1]
	}
	s.touched = sum
}

func (s *Sorter) spill() (err error) {
	if s.runs == nil {
		if s.runs, err = newRunFile(s.scratch); err != nil {
			return err
		}
	}
	entries := s.entries()
	s.sortFrom(entries, 0)
	for i, e := range entries {
		if i%touchEntries == 0 {
			s.touch(entries[i:])
		}
		s.runs.write(split(s.arena[e.offset():]))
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
			s.sortFrom(s.entries(), 0)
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
	return s.merge.start(s.runs.runs, s.arena, s.runs.largestBytes)
}

// Next moves to the next record. After false, Err says whether that was the end.
func (s *Sorter) Next() bool {
	if s.runs != nil {
		r, err := s.merge.next()
		s.key, s.value, s.err = r.key, r.value, err
		return !r.ended && err == nil
	}
	if s.next == s.count {
		return false
	}
	entries := s.entries()[s.next:]
	if s.next%touchEntries == 0 {
		s.touch(entries)
	}
	s.key, s.value = split(s.arena[entries[0].offset():])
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
