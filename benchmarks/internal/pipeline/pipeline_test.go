package pipeline

import (
	"cmp"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/benchmarks/internal/load"
)

func TestSinkCatchesDamage(t *testing.T) {
	check := func(numbers ...uint64) error {
		m := new(meter)
		sink := newNumberSink(m, load.NumberSize, unchanged)
		var err error
		for _, n := range numbers {
			err = cmp.Or(err, sink.Collect(n<<1))
		}
		return cmp.Or(err, sink.Finish(), load.Verify(load.Sequence(4), m.received))
	}
	require.NoError(t, check(0, 1, 2, 3))
	require.ErrorIs(t, check(0, 1, 3), load.ErrCheck, "dropped")
	require.ErrorIs(t, check(0, 1, 1, 2, 3), load.ErrCheck, "repeated")
	require.ErrorIs(t, check(0, 2, 1, 3), load.ErrCheck, "swapped")
	require.ErrorIs(t, check(0, 1, 2, 4), load.ErrCheck, "altered")
}

func TestReferenceTellsAChangedWord(t *testing.T) {
	count := func(text string) load.Tally {
		path := filepath.Join(t.TempDir(), "input")
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		tally, err := countPlainly(t.Context(), path)
		require.NoError(t, err)
		return tally
	}
	want := count("to be or not to be")
	require.NoError(t, load.Verify(want, count("be to\nbe to not\tor\n")))
	require.ErrorIs(t, load.Verify(want, count("to be or not to me")), load.ErrCheck)
}

func TestBatchSinkCatchesDamage(t *testing.T) {
	check := func(numbers ...uint64) error {
		m := new(meter)
		sink := batchSink{newNumberSink(m, load.NumberSize, unchanged)}
		return cmp.Or(sink.CollectBatch(numbers[:2]), sink.CollectBatch(numbers[2:]), sink.Finish(), load.Verify(load.Sequence(4), m.received))
	}
	require.NoError(t, check(0, 2, 4, 6))
	for damage, numbers := range map[string][]uint64{
		"dropped": {0, 2, 6}, "repeated": {0, 2, 2, 4, 6}, "swapped": {0, 4, 2, 6}, "altered": {0, 2, 4, 8}, "one bit off": {0, 2, 4, 7},
	} {
		require.ErrorIs(t, check(numbers...), load.ErrCheck, damage)
	}
}
