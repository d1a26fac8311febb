package fold

import (
	"github.com/sluice/sluice/operators/internal/keytable"
	"github.com/sluice/sluice/operators/internal/state"
)

const stateName = "table"

// Checkpoint restores the table, calling then for each key, and has it saved from now on.
func (t *Table[K, V]) Checkpoint(handle *state.Handle, then func(*State[K, V]) error) error {
	handle.OnSnapshot(func(s *state.Snapshot) error { return s.Keyed(stateName, t.save) })
	return handle.Keyed(stateName, func(key, value []byte) error {
		var prepared keytable.Key
		t.states.Prepare(&prepared, key)
		v, err := t.valueCodec.Decode(value)
		if err != nil {
			return err
		}
		restored, _, err := t.add(&prepared, key, v)
		if err != nil {
			return err
		}
		if !t.flat {
			t.valueBytes += len(value)
		}
		return then(restored)
	})
}

func (t *Table[K, V]) save(add func(key, value []byte) error) (err error) {
	var buf []byte
	skip := t.drained
	for s := range t.states.All() {
		if skip--; skip >= 0 {
			continue
		}
		key, _ := t.keyCodec.Append(buf[:0], s.Key)
		if buf, err = t.valueCodec.Append(key, s.Value); err != nil {
			return err
		}
		if err := add(buf[:len(key)], buf[len(key):]); err != nil {
			return err
		}
	}
	return nil
}
