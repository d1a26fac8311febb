package load

import (
	"errors"
	"fmt"
	"math/big"
)

// ErrCheck marks records that did not arrive as they were sent.
var ErrCheck = errors.New("check failed")

// A Tally sums up records. A receiver cannot know which numbers a selector
// gave to a channel. So it checks that they rise, and at the end both sides
// compare tallies, which shows a number that is missing, extra or changed.
type Tally struct {
	Records int64
	Digest  uint64 // the sum of Weigh over the records' numbers
}

// Weigh is a number's share of a digest. It maps uint64 one to one, so any one
// changed number changes the sum, and it is not linear, so that opposite changes
// to two numbers do not cancel.
func Weigh(n uint64) uint64 { return n * (2*n + 1) }

// Sequence returns the tally of the numbers from 0 to count-1, which saves
// writers from keeping one: their weights sum to count(count-1)(4count+1)/6.
func Sequence(count uint64) Tally {
	n := int64(count)
	sum := big.NewInt(n)
	sum.Mul(sum, big.NewInt(n-1)).Mul(sum, big.NewInt(4*n+1)).Div(sum, big.NewInt(6))
	return Tally{Records: n, Digest: sum.And(sum, new(big.Int).SetUint64(1<<64-1)).Uint64()}
}

// Add adds other to t.
func (t *Tally) Add(other Tally) {
	t.Records += other.Records
	t.Digest += other.Digest
}

// Verify returns an ErrCheck unless the two tallies agree.
func Verify(sent, received Tally) error {
	switch {
	case sent.Records != received.Records:
		return fmt.Errorf("%w: %d records were sent and %d received", ErrCheck, sent.Records, received.Records)
	case sent.Digest != received.Digest:
		return fmt.Errorf("%w: the records received are not those sent (digest %016x, want %016x)", ErrCheck, received.Digest, sent.Digest)
	}
	return nil
}
