package operators

import (
	"cmp"

	"github.com/sluice/sluice/operators/internal/keytable"
	"github.com/sluice/sluice/operators/internal/sorter"
	"github.com/sluice/sluice/operators/internal/values"
	"github.com/sluice/sluice/serializer"
)

// combinerShare divides the sort memory for a combiner. Most of the gain is in
// the frequent keys, which a small table holds.
const combinerShare = 4

// fold is what Sum and Reduce have in common: a value V is taken from each
// record T, merged with those of its key, and emitted as O.
type fold[K comparable, T, V, O any] struct {
	in     Keyed[K, T]
	value  func(T) V
	codec  func() (serializer.Codec[V], error)
	merge  func(a, b V) (V, error)
	result func(K, V) O
}

// foldTable is one subtask's merged values.
type foldTable[K, V any] struct {
	*keytable.Table[Pair[K, V]]
	keyCodec   serializer.Codec[K]
	valueCodec serializer.Codec[V]
	merge      func(a, b V) (V, error)
	flat       bool // a V points to nothing, so it needs neither copying nor measuring
	// These estimate what the keys and the values point to. Each merge adds its
	// operand to valueBytes, which so errs on the high side until it is measured.
	keyBytes, valueBytes int
	buf                  []byte
}

func (f *fold[K, T, V, O]) newTable() (*foldTable[K, V], error) {
	codec, err := f.codec()
	return &foldTable[K, V]{
		Table: keytable.New[Pair[K, V]](), keyCodec: f.in.keyCodec, valueCodec: codec, merge: f.merge, flat: values.IsFlat[V](),
	}, err
}

// add decodes a key only the first time, so that a known key costs no allocation.
func (t *foldTable[K, V]) add(prepared *keytable.Key, key []byte, v V) (state *Pair[K, V], added bool, err error) {
	if state, added = t.Upsert(prepared); added {
		state.Value = v
		t.keyBytes += len(key)
		state.Key, err = t.keyCodec.Decode(key)
	} else {
		state.Value, err = t.merge(state.Value, v)
	}
	return state, added, err
}

// addAll merges every keyed record of in, and calls then with each result.
func (t *foldTable[K, V]) addAll(in *gateReader, then func(*Pair[K, V]) error) error {
	var records [keytable.Batch][]byte
	var keys [keytable.Batch]keytable.Key
	for {
		n, err := in.nextBatch(records[:])
		if err != nil {
			return exceptEOF(err)
		}
		for i, record := range records[:n] {
			key, _, _ := splitKeyed(record)
			t.Prepare(&keys[i], key)
		}
		t.Prefetch(keys[:n])
		for i, record := range records[:n] {
			key, value, _ := splitKeyed(record)
			v, err := t.valueCodec.Decode(value)
			if err != nil {
				return err
			}
			state, _, err := t.add(&keys[i], key, v)
			if err != nil {
				return err
			}
			if !t.flat {
				t.valueBytes += len(value)
			}
			if err := then(state); err != nil {
				return err
			}
		}
	}
}

// detach returns a copy of v that holds on to no more than its encoding does. A
// word that was cut from a line would otherwise keep all of that line alive.
func (t *foldTable[K, V]) detach(v V) (_ V, err error) {
	if t.buf, err = t.valueCodec.Append(t.buf[:0], v); err != nil {
		return v, err
	}
	t.valueBytes += len(t.buf)
	return t.valueCodec.Decode(t.buf)
}

func (t *foldTable[K, V]) bytes() int { return t.Bytes() + t.keyBytes + t.valueBytes }

// limit empties the table into overflow if it has outgrown maxBytes. It is kept
// only if measuring frees a quarter, which spreads that cost over many merges.
func (t *foldTable[K, V]) limit(maxBytes int, overflow func(Pair[K, V]) error) (err error) {
	if t.bytes() <= maxBytes {
		return nil
	}
	if !t.flat {
		t.valueBytes = 0
		for state := range t.All() {
			if state.Value, err = t.detach(state.Value); err != nil {
				return err
			}
		}
		if t.bytes() <= maxBytes/4*3 {
			return nil
		}
	}
	return t.drain(overflow)
}

// drain hands out every state and empties the table.
func (t *foldTable[K, V]) drain(f func(Pair[K, V]) error) error {
	for state := range t.All() {
		if err := f(*state); err != nil {
			return err
		}
	}
	t.Clear()
	t.keyBytes, t.valueBytes = 0, 0
	return nil
}

func (f *fold[K, T, V, O]) running(name string) Stream[O] {
	run := func(_ *TaskContext, in *gateReader, out Collector[O]) error {
		table, err := f.newTable()
		if err != nil {
			return err
		}
		return table.addAll(in, func(state *Pair[K, V]) error { return out.Collect(f.result(state.Key, state.Value)) })
	}
	return addKeyed(f.in.stream.job, name, keyedEdges(f.in, 0, f.value, f.codec), run)
}

func (f *fold[K, T, V, O]) final(name string) Stream[O] {
	combined := Keyed[K, Pair[K, V]]{
		stream: beside(f.in.stream, chainedOf("combine", f.combine)),
		key:    func(p Pair[K, V]) K { return p.Key }, keyCodec: f.in.keyCodec,
	}
	inputs := keyedEdges(combined, 0, func(p Pair[K, V]) V { return p.Value }, f.codec)
	return addKeyed(f.in.stream.job, name, inputs, f.runFinal)
}

// combine merges in a bounded table, which it empties into the exchange when full.
func (f *fold[K, T, V, O]) combine(task *TaskContext, out Collector[Pair[K, V]]) (func(T) error, func() error, error) {
	table, err := f.newTable()
	limit := task.sortMemory() / combinerShare
	var buf []byte
	emit := out.Collect
	return func(v T) (err error) {
		buf = f.in.appendKey(buf[:0], f.in.key(v))
		var key keytable.Key
		table.Prepare(&key, buf)
		value := f.value(v)
		if !table.flat {
			if value, err = table.detach(value); err != nil {
				return err
			}
		}
		if _, added, err := table.add(&key, buf, value); err != nil || table.flat && !added {
			return err
		}
		return table.limit(limit, emit)
	}, func() error { return table.drain(emit) }, err
}

// runFinal sorts only if the keys outgrow the table.
func (f *fold[K, T, V, O]) runFinal(task *TaskContext, in *gateReader, out Collector[O]) error {
	table, err := f.newTable()
	if err != nil {
		return err
	}
	half := task.sortMemory() / 2
	overflow, err := task.stepSorter(half)
	if err != nil {
		return err
	}
	var buf []byte
	spill := func(p Pair[K, V]) (err error) {
		key := f.in.appendKey(buf[:0], p.Key)
		if buf, err = table.valueCodec.Append(key, p.Value); err != nil {
			return err
		}
		return overflow.Add(key, buf[len(key):])
	}
	if err := table.addAll(in, func(*Pair[K, V]) error { return table.limit(half, spill) }); err != nil {
		return err
	}
	if overflow.Empty() {
		return table.drain(func(p Pair[K, V]) error { return out.Collect(f.result(p.Key, p.Value)) })
	}
	if err := table.drain(spill); err != nil {
		return err
	}
	return f.mergeSorted(task, overflow, table.valueCodec, out)
}

func (f *fold[K, T, V, O]) mergeSorted(task *TaskContext, s *sorter.Sorter, codec serializer.Codec[V], out Collector[O]) error {
	g := newGroups(task, s, codec)
	return g.each(func(encodedKey []byte) error {
		merged, _ := g.next()
		key, err := f.in.keyCodec.Decode(encodedKey)
		for v, ok := g.next(); ok && err == nil; v, ok = g.next() {
			merged, err = f.merge(merged, v)
		}
		if err = cmp.Or(err, g.err); err != nil {
			return err
		}
		return out.Collect(f.result(key, merged))
	})
}
