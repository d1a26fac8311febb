package netstack

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/sluice/sluice/memsegment"
)

// maxGroups is the most groups that an endpoint has open.
const maxGroups = 1 << 16

// GroupConfig configures a Group.
type GroupConfig struct {
	// Memory caps the group's part of Config.Memory, and is used in the same way:
	// it must come to 4 KiB for each channel. Zero means no cap of its own.
	Memory int64
}

// A Group is the partitions and gates of one query or job. Busy groups get equal
// shares of each connection and of the floating memory, however many channels
// each has. What is in no group counts as one more. Any goroutine may use a Group.
type Group struct {
	endpoint *Endpoint
	pool     *memsegment.Pool

	// The endpoint's lock guards these.
	members members
	tally   tally
	closed  error // what is returned in place of a new member
}

// members is a set of partitions and gates.
type members map[member]struct{}

type member interface {
	Stats() []ChannelStats
	fail(error)
}

// NewGroup returns an empty group. It must be closed.
func (e *Endpoint) NewGroup(config GroupConfig) (*Group, error) {
	g := &Group{endpoint: e, pool: e.pool.Divide(config.Memory), members: members{}}
	if need := g.pool.Need(1); need > g.pool.Budget() {
		return nil, fmt.Errorf("the group's Memory: %w", &BudgetError{Need: need, Budget: config.Memory, Channels: 1})
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	switch {
	case e.ungrouped.closed != nil:
		return nil, errEndpointClosed
	case len(e.groups) > maxGroups:
		return nil, fmt.Errorf("the limit of %d open groups is reached", maxGroups)
	}
	e.groups[g] = struct{}{}
	return g, nil
}

var errGroupClosed = fmt.Errorf("the group is %w", ErrClosed)

// Close aborts the group's partitions and gates that are open, and refuses new ones.
func (g *Group) Close() error {
	e := g.endpoint
	e.mu.Lock()
	if g.closed == nil {
		g.closed = errGroupClosed
	}
	left := slices.Collect(maps.Keys(g.members))
	delete(e.groups, g)
	e.mu.Unlock()
	abortAll(left, errGroupClosed)
	return nil
}

// abortAll fails each member with err itself, and not with the abort of the
// other end of a local channel.
func abortAll(all []member, err error) {
	var partitions []*ResultPartition
	for _, m := range all {
		if p, ok := m.(*ResultPartition); ok {
			p.setError(err)
			partitions = append(partitions, p)
		}
	}
	for _, m := range all {
		if isGate(m) {
			m.fail(err)
		}
	}
	for _, p := range partitions {
		p.fail(err)
	}
}

// groupFor returns the group that a config names, if it is open.
func (e *Endpoint) groupFor(g *Group) (*Group, error) {
	if g == nil {
		g = e.ungrouped
	} else if g.endpoint != e {
		return nil, errors.New("the group belongs to another endpoint")
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	return g, g.closed
}

// reserve takes the guarantees of n channels.
func (g *Group) reserve(n int) ([]memsegment.Buffer, error) {
	buffers, need := g.pool.Open(n)
	switch budget := g.endpoint.config.Memory; {
	case buffers != nil:
		return buffers, nil
	case need > budget:
		return nil, &BudgetError{Need: need, Budget: budget, Channels: n}
	}
	return nil, fmt.Errorf("the group's Memory: %w", &BudgetError{Need: need, Budget: g.pool.Budget(), Channels: n})
}

// add takes in a member, unless the group or its endpoint is closed.
func (g *Group) add(m member) error {
	e := g.endpoint
	e.mu.Lock()
	defer e.mu.Unlock()
	if g.closed == nil {
		g.members[m], e.members[m] = struct{}{}, struct{}{}
	}
	return g.closed
}

// remove takes out a member that has ended, and keeps its figures.
func (g *Group) remove(m member) {
	e, totals := g.endpoint, totalsOf(m, m.Stats())
	e.mu.Lock()
	defer e.mu.Unlock()
	delete(g.members, m)
	delete(e.members, m)
	g.tally.ended.add(totals)
	e.tally.ended.add(totals)
}
