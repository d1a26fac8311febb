package memsegment

import (
	"testing"

	"github.com/stretchr/testify/require"
)

const everything = 1 << 30

// compete has every Buffer ask for all there is, again and again, and returns what they hold in all.
func compete(groups ...[]Buffer) (totals []int64) {
	for range 50 {
		totals = make([]int64, len(groups))
		for g, buffers := range groups {
			for i := range buffers {
				buffers[i].Prove(everything)
				buffers[i].Reserve(everything, 0)
				totals[g] += buffers[i].Spare()
			}
		}
	}
	return totals
}

func TestBusyBuffersConvergeOnEqualShares(t *testing.T) {
	_, buffers := open(t, 64<<20, 32<<10, 4)
	total := compete(buffers)[0]
	require.Greater(t, total, int64(16<<20))
	for i := range buffers {
		require.InEpsilon(t, total/4, buffers[i].Spare(), 0.01)
	}
}

func TestStalledBuffersLeaveAUsefulLoan(t *testing.T) {
	for _, c := range []struct {
		stalled           int
		moved, fresh, old int64 // what the stalled had moved; what a newcomer gets, and one that has kept moving
	}{
		{30, 0, 256 << 10, 7 << 20}, {200, 0, 32 << 10, 7 << 20},
		{30, 16 << 20, 256 << 10, 4 << 20}, {200, 8 << 20, 32 << 10, 4 << 20},
		{30, everything, 256 << 10, 256 << 10}, {200, everything, 32 << 10, 32 << 10},
	} {
		_, buffers := open(t, 64<<20, 32<<10, c.stalled+1)
		for i := range c.stalled {
			buffers[i].Prove(c.moved)
			buffers[i].Reserve(everything, 0)
		}
		healthy := &buffers[c.stalled]
		healthy.Reserve(everything, 0)
		require.GreaterOrEqual(t, healthy.Spare(), c.fresh, "%+v", c)
		healthy.Prove(everything)
		healthy.Reserve(everything, 0)
		require.GreaterOrEqual(t, healthy.Spare(), c.old, "%+v", c)
	}
}

func TestDivisionsShareEquallyWhateverTheirWidth(t *testing.T) {
	pool, _ := open(t, 64<<20, 32<<10, 0)
	wide, _ := pool.Divide(0).Open(32)
	compete(wide)
	narrow, _ := pool.Divide(0).Open(1)
	totals := compete(wide, narrow)
	require.Greater(t, totals[1], int64(7<<20), "of the 16 MiB that one Buffer can draw on")
	require.LessOrEqual(t, totals[0], int64(14<<20))
}

func TestDivisionKeepsToItsLimit(t *testing.T) {
	pool, _ := open(t, 64<<20, 32<<10, 3)
	division := pool.Divide(1 << 20)
	buffers, need := division.Open(257)
	require.Nil(t, buffers)
	require.EqualValues(t, 257*4<<10, need)

	buffers, _ = division.Open(256)
	require.Equal(t, compete(buffers)[0], division.Used())
	require.InDelta(t, 15<<16, division.Used(), 1<<16)
	require.Equal(t, division.Used()+3*2<<10, pool.Used())
}
