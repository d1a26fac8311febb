package memsegment

// Floating memory is lent from four equal tiers, lowest first. What a stalled
// Buffer holds cannot be taken back, so each tier keeps something from the
// borrowers that would otherwise exhaust it. With the default budget of 64 MiB:
//
//	tier    a Buffer may take        so that
//	small   32 KiB                   over 200 stalled Buffers leave a usable loan
//	medium  256 KiB                  30 leave a fast one
//	large   any amount               a new channel fills a long path at once
//	proven  what it has earned       one that keeps moving grows past those that stalled
const (
	tierSmall = iota
	tierMedium
	tierLarge
	tierProven
	tiers
)

// A loan is the bytes taken from each tier.
type loan [tiers]int64

func (l *loan) total() int64 { return l[0] + l[1] + l[2] + l[3] }

// portion is how much of a tier's room one Buffer may take. Leaving some makes
// busy Buffers converge on equal shares. tierBytes is the size of a tier.
func portion(tier int, room, tierBytes, moved int64) int64 {
	switch tier {
	case tierSmall:
		return min(room/32, tierBytes/256)
	case tierMedium:
		return min(room/2, tierBytes/32)
	case tierLarge:
		return room - room/8
	}
	// The share is steep in what has moved, and whole at a budget's worth. So however many have
	// stalled after a short run, and on whatever path, they leave most to one that goes on.
	proof := min(1, float64(moved)/float64(2*tiers*tierBytes))
	return int64(float64(room-room/8) * proof * proof * proof)
}

// room returns what a Buffer that holds had bytes of a tier could hold of it.
// Among several Pools, each is allowed an equal share or half of what the others leave.
func (p *Pool) room(tier int, had int64) int64 {
	size := p.budget / 2 / tiers
	left := size - (p.all.lent[tier] - p.own.lent[tier])
	if parties := p.parties.Load(); parties > 1 {
		left = min(left, max(size/parties, left/2))
	}
	return min(left, p.limit/2/tiers) - (p.own.lent[tier] - had)
}

// lend changes a Buffer's loan to as near want bytes as it may be, and to at
// least keep, which it has already. It returns the new total.
func (p *Pool) lend(had *loan, keep, want, moved int64) int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	var next loan
	total := int64(0)
	for tier := 0; tier < tiers && total < want; tier++ {
		next[tier] = max(0, min(want-total, portion(tier, p.room(tier, had[tier]), p.limit/2/tiers, moved)))
		total += next[tier]
	}
	whole := max(keep, total&^(p.small-1))
	for tier := tiers - 1; total > whole; tier-- {
		odd := min(next[tier], total-whole)
		next[tier], total = next[tier]-odd, total-odd
	}
	for tier := 0; total < whole; tier++ {
		kept := min(max(0, had[tier]-next[tier]), whole-total)
		next[tier], total = next[tier]+kept, total+kept
	}
	p.book(had, next)
	return total
}

// book replaces a Buffer's loan. The caller holds the lock.
func (p *Pool) book(had *loan, next loan) {
	for tier := range next {
		p.all.lent[tier] += next[tier] - had[tier]
		p.own.lent[tier] += next[tier] - had[tier]
	}
	*had = next
}

// fairShare divides p's part of the floating memory evenly among its Buffers.
func (p *Pool) fairShare() int64 {
	return min(p.budget/max(1, p.parties.Load()), p.limit) / 2 / max(1, p.own.buffers.Load())
}
