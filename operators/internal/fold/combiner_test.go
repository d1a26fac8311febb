package fold

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/serializer"
)

func TestACombinerGivesBackKeysOfEveryLengthAndAllocatesForNoRecord(t *testing.T) {
	got, want := map[string]int{}, map[string]int{}
	c := NewCombiner(serializer.String(), func(a, b int) (int, error) { return a + b, nil }, 1<<20, func(s State[string, int]) error {
		got[s.Key] += s.Value
		return nil
	})
	text := strings.Repeat("\xff\x00z", 14)
	round := func() {
		for n := range 4 * 40 {
			key := text[:n%40]
			want[key] += n
			if c.Keys = append(c.Keys, key...); c.Add(n) && c.Merge() != nil {
				t.Error("the merge failed")
			}
		}
	}
	require.Zero(t, testing.AllocsPerRun(10, round))
	require.Empty(t, got)
	require.NoError(t, c.Flush())
	require.Equal(t, want, got)
}
