package load

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/netstack"
)

func TestSequenceMatchesTheSumOfWeights(t *testing.T) {
	var want Tally
	for n := range uint64(5_000_000) { // far enough for the sum to wrap
		if n < 10 || n%500_000 == 0 {
			require.Equal(t, want, Sequence(n))
		}
		want.Add(Tally{1, Weigh(n)})
	}
}

// deliver hands records to the readers of w, as if a writer had sent them.
func deliver(t *testing.T, w Workload, records [][]byte) (Tally, error) {
	endpoint, err := netstack.New(netstack.Config{})
	require.NoError(t, err)
	defer endpoint.Close()
	partition, err := endpoint.NewResultPartition(t.Context(), netstack.PartitionConfig{ID: partitionID("", 0), Subpartitions: 1})
	require.NoError(t, err)
	defer partition.Close()
	side, err := Receive(t.Context(), []*netstack.Endpoint{endpoint}, []netstack.Source{{}}, "", w)
	require.NoError(t, err)
	defer side.Close()
	// A reader that has seen enough aborts, so these calls may fail.
	for _, record := range records {
		_ = partition.WriteRecord(0, record)
	}
	_ = partition.Finish()
	state, err := side.Finish()
	return state.Tally, err
}

func TestCheckCatchesDamage(t *testing.T) {
	const count = 10
	lines, err := NewLines([]byte("first line\nsecond line\nthird line\n"))
	require.NoError(t, err)
	workloads := map[string]Workload{
		"numbers": {Size: 8}, "batches": {Size: 8, Batch: true}, "bytes": {Size: 100}, "lines": {Lines: lines},
	}
	damages := map[string]func(records [][]byte) [][]byte{
		"none":         func(r [][]byte) [][]byte { return r },
		"dropped":      func(r [][]byte) [][]byte { return slices.Delete(r, 4, 5) },
		"last dropped": func(r [][]byte) [][]byte { return r[:count-1] },
		"repeated":     func(r [][]byte) [][]byte { return slices.Insert(r, 4, r[4]) },
		"replaced":     func(r [][]byte) [][]byte { r[5] = r[4]; return r },
		"swapped":      func(r [][]byte) [][]byte { r[4], r[5] = r[5], r[4]; return r },
		"altered":      func(r [][]byte) [][]byte { r[4][0] ^= 1; return r },
		"last altered": func(r [][]byte) [][]byte { r[count-1][7] ^= 1; return r },
	}
	for kind, w := range workloads {
		w.Writers, w.Readers, w.Channels = 1, 1, 1
		for name, damage := range damages {
			t.Run(kind+"/"+name, func(t *testing.T) {
				records, sent, cursor := make([][]byte, count), Sequence(count), 0
				for n := range records {
					if w.Lines != nil {
						records[n], sent.Digest = slices.Clone(lines.take(&cursor)), 0
						continue
					}
					records[n] = make([]byte, w.Size)
					binary.LittleEndian.PutUint64(records[n], uint64(n))
				}
				received, err := deliver(t, w, damage(records))
				if err == nil {
					err = Verify(sent, received)
				}
				if name == "none" {
					require.NoError(t, err)
				} else {
					require.ErrorIs(t, err, ErrCheck)
				}
			})
		}
	}
}

func TestCheckCatchesAShortRecord(t *testing.T) {
	_, err := deliver(t, Workload{Size: 100, Writers: 1, Readers: 1, Channels: 1}, [][]byte{make([]byte, 99)})
	require.ErrorContains(t, err, "a record of 99 bytes, want 100")
}

func TestLinesAreTheSameHoweverSaved(t *testing.T) {
	for name, content := range map[string]string{
		"clean": "a\n\nb\n", "no last newline": "a\n\nb", "CRLF and BOM": "\ufeffa\r\n\r\nb\r\n", "UTF-16": "\xff\xfea\x00\n\x00\n\x00b\x00",
	} {
		path := filepath.Join(t.TempDir(), "input")
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
		lines, err := ReadLines(path)
		require.NoError(t, err, name)
		var got []string
		for cursor := 0; len(got) < 4; {
			got = append(got, string(lines.take(&cursor)))
		}
		require.Equal(t, []string{"a", "", "b", "a"}, got, name)
	}
}
