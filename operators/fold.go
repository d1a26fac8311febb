package operators

import (
	"cmp"

	"github.com/sluice/sluice/operators/internal/keytable"
	"github.com/sluice/sluice/operators/internal/sorter"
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
	ownedBytes int // an estimate of what the keys and values point to
}

func (f *fold[K, T, V, O]) newTable() (*foldTable[K, V], error) {
	codec, err := f.codec()
	return &foldTable[K, V]{Table: keytable.New[Pair[K, V]](), keyCodec: f.in.keyCodec, valueCodec: codec, merge: f.merge}, err
}

// add decodes a key only the first time, so that a known key costs no allocation.
func (t *foldTable[K, V]) add(prepared *keytable.Key, key []byte, v V) (state *Pair[K, V], added bool, err error) {
	if state, added = t.Upsert(prepared); added {
		state.Value = v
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
			state, added, err := t.add(&keys[i], key, v)
			if err != nil {
				return err
			}
			if added {
				t.ownedBytes += len(key) + len(value)
			}
			if err := then(state); err != nil {
				return err
			}
		}
	}
}

func (t *foldTable[K, V]) exceeds(bytes int) bool { return t.Bytes()+t.ownedBytes > bytes }

// drain hands out every state and empties the table.
func (t *foldTable[K, V]) drain(f func(Pair[K, V]) error) error {
	for state := range t.All() {
		if err := f(*state); err != nil {
			return err
		}
	}
	t.Clear()
	t.ownedBytes = 0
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
	flush := func() error { return table.drain(out.Collect) }
	return func(v T) error {
		buf = f.in.appendKey(buf[:0], f.in.key(v))
		var key keytable.Key
		table.Prepare(&key, buf)
		state, added, err := table.add(&key, buf, f.value(v))
		if err != nil || !added {
			return err
		}
		if buf, err = table.valueCodec.Append(buf, state.Value); err != nil {
			return err
		}
		if table.ownedBytes += len(buf); table.exceeds(limit) {
			return flush()
		}
		return nil
	}, flush, err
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
	if err := table.addAll(in, func(*Pair[K, V]) error {
		if !table.exceeds(half) {
			return nil
		}
		return table.drain(spill)
	}); err != nil {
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
