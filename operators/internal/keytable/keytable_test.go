package keytable_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/operators/internal/keytable"
)

func TestKeysThatDifferInOneByteOrInLengthStayApart(t *testing.T) {
	var keys [][]byte
	for length := range 20 {
		keys = append(keys, make([]byte, length))
		for at := range length {
			for bit := range 8 {
				key := make([]byte, length)
				key[at] = 1 << bit
				keys = append(keys, key)
			}
		}
	}
	table := keytable.New[int]()
	for range 2 {
		for round := range 2 {
			for i, key := range keys {
				state, added := table.Upsert(key)
				require.Equal(t, round == 0, added, "%x", key)
				*state += i
			}
		}
		seen := 0
		for state := range table.All() {
			require.Equal(t, 2*seen, *state)
			seen++
		}
		require.Len(t, keys, seen)
		table.Clear()
		require.Zero(t, table.Bytes())
	}
}
