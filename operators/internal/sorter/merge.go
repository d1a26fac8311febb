package sorter

import (
	"bytes"
	"cmp"
	"container/heap"
	"context"
	"errors"
	"io"
	"slices"
)

// fanIn is how many runs are merged at once: as many as get a buffer that
// makes a read worth its system call, and that holds the largest record. A
// record that its buffer cannot hold is on the heap, outside the limit.
func (s *Sorter) fanIn() int { return max(len(s.arena)/max(32<<10, s.runs.largestBytes), 4) }

// merger is a heap of runs, ordered by their current records.
type merger struct {
	readers []*runReader
	taken   bool // the top's record has been handed out
}

func (m *merger) Len() int      { return len(m.readers) }
func (m *merger) Swap(i, j int) { m.readers[i], m.readers[j] = m.readers[j], m.readers[i] }
func (m *merger) Push(r any)    { m.readers = append(m.readers, r.(*runReader)) }

func (m *merger) Pop() any {
	last := m.readers[len(m.readers)-1]
	m.readers = m.readers[:len(m.readers)-1]
	return last
}

func (m *merger) Less(i, j int) bool {
	a, b := m.readers[i], m.readers[j]
	return cmp.Or(bytes.Compare(a.key, b.key), a.order-b.order) < 0
}

// start takes runs that are not empty, and shares memory out among them.
func (m *merger) start(runs []*io.SectionReader, memory []byte) error {
	*m = merger{}
	for i, run := range runs {
		share := len(memory) / len(runs)
		reader := &runReader{run: run, order: i, buf: memory[i*share : (i+1)*share]}
		if _, err := reader.next(); err != nil {
			return err
		}
		heap.Push(m, reader)
	}
	return nil
}

func (m *merger) next() (key, value []byte, ok bool, err error) {
	if m.taken {
		more, err := m.readers[0].next()
		switch {
		case err != nil:
			return nil, nil, false, err
		case more:
			heap.Fix(m, 0)
		default:
			heap.Pop(m)
		}
	}
	if m.taken = len(m.readers) > 0; !m.taken {
		return nil, nil, false, nil
	}
	return m.readers[0].key, m.readers[0].value, true, nil
}

// mergePass replaces the runs with fewer, longer ones in a new file.
func (s *Sorter) mergePass(fanIn int) (err error) {
	merged, err := newRunFile(s.scratch)
	if err != nil {
		return err
	}
	old := s.runs
	s.runs = merged
	defer func() { err = errors.Join(err, old.file.Close()) }()
	for runs := range slices.Chunk(old.runs, fanIn) {
		if err := s.merge.start(runs, s.arena); err != nil {
			return err
		}
		for n := 0; s.Next(); n++ {
			if n%4096 == 0 && s.ctx.Err() != nil {
				return context.Cause(s.ctx)
			}
			merged.write(s.key, s.value)
		}
		if err := errors.Join(s.err, merged.endRun()); err != nil {
			return err
		}
	}
	return nil
}
