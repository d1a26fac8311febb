//go:build invariants

package memsegment

// poison overwrites a recycled segment, so that a use after release shows.
func poison(data []byte) {
	for i := range data {
		data[i] = 0xDB
	}
}
