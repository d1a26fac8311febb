//go:build !race

package operators_test

import (
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/netstack"
	"github.com/sluice/sluice/operators"
)

func memoryStatus(t *testing.T, field string) int {
	t.Helper()
	status, err := os.ReadFile("/proc/self/status")
	require.NoError(t, err)
	kib, err := strconv.Atoi(string(regexp.MustCompile(field + `:\s*(\d+)`).FindSubmatch(status)[1]))
	require.NoError(t, err)
	return kib << 10
}

// The peak of a process never falls, so each case gets a process of its own.
func TestAJoinOfTenTimesTheSortMemoryStaysNearIt(t *testing.T) {
	const variable, limit, recordBytes = "SLUICE_TEST_JOIN", 32 << 20, 256
	shape := os.Getenv(variable)
	if shape == "" {
		for _, shape := range []string{"even", "hot left", "hot right"} {
			child := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
			// A concurrent collector lets more garbage pile up the busier the machine is.
			child.Env = append(os.Environ(), variable+"="+shape, "GODEBUG=gcstoptheworld=2")
			output, err := child.CombinedOutput()
			require.NoError(t, err, "%s", output)
			t.Logf("%s: %s", shape, regexp.MustCompile("grew.*").Find(output))
		}
		return
	}

	const records = 10 * limit / recordBytes / 2 // on each side
	job, padding := operators.NewJob("join"), strings.Repeat("x", recordBytes-16)
	side := func(hot bool) operators.Keyed[int64, row] {
		return byKey(operators.Map(operators.Sequence(job, 0, records), func(v int64) (row, error) {
			if hot {
				return row{0, v, padding}, nil
			}
			return row{v, v, padding}, nil
		}))
	}
	matches := 0
	pairs := operators.Join(side(shape == "hot left"), side(shape == "hot right"), func(l, _ row) (row, error) { return l, nil })
	operators.ForEach(pairs, func(row) error { matches++; return nil })

	before := memoryStatus(t, "VmRSS")
	_, err := operators.Run(t.Context(), job, operators.RunConfig{
		Parallelism: 1, Transport: netstack.Config{Memory: 1 << 20},
		Environment: operators.Environment{SortMemory: limit, TempDir: t.TempDir()},
	})
	require.NoError(t, err)
	require.Equal(t, records, matches)
	peak := memoryStatus(t, "VmHWM")
	t.Logf("grew by %d MiB to %d MiB", (peak-before)>>20, peak>>20)
	require.Less(t, peak-before, 2*limit) // beside the sorter: the transport, garbage, and code paged in
}
