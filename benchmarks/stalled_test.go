package benchmarks_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// A reader that never reads holds no large window, and so shows nothing.
func TestStalledReadersRunAtSpeedFirst(t *testing.T) {
	addr, _ := serve(t, "")
	for _, place := range []string{"", " --server " + addr, " --reverse --server " + addr} {
		start := time.Now()
		summary := verified(t, "throughput"+brief+"--duration 1ns --memory 4MiB --size 64KiB --stalled 4"+place)
		if time.Since(start) < time.Second { // after which a reader stalls, whatever it has had
			require.GreaterOrEqual(t, summary.RecordsReceived*64<<10, int64(4*8<<20), place)
		}
	}
}
