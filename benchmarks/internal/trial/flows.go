package trial

import (
	"context"

	"github.com/sluice/sluice/benchmarks/internal/load"
	"github.com/sluice/sluice/netstack"
)

// A flow is one of the exchanges that a trial runs at the same time.
type flow struct {
	name     string
	prefix   string // of its partitions
	workload load.Workload
	back     bool // it goes against the first
	grouped  bool
}

const reverseFlow = "reverse"

// flows returns the exchanges that both sides derive from a request.
func (r request) flows() []flow {
	first := flow{name: "forward", workload: r.Workload}
	switch {
	case r.Bidir:
		return []flow{first, {name: reverseFlow, prefix: "reverse/", workload: r.Workload, back: true}}
	case r.Beside != 0:
		first.name, first.grouped = "main", true
		rival := flow{name: "beside", prefix: "beside/", workload: r.Workload, grouped: true}
		rival.workload.Writers, rival.workload.Readers, rival.workload.Channels, rival.workload.Stalled = 1, 1, r.Beside, 0
		return []flow{first, rival}
	}
	return []flow{first}
}

// ownSides are the sides that run in this process, in the order of their start.
type ownSides struct {
	sides  []*load.Side
	groups []*netstack.Group
}

// start starts one side of f. Sources says where the other side is.
func (o *ownSides) start(ctx context.Context, f flow, endpoints []*netstack.Endpoint, sources []netstack.Source, prefix string, sending bool) (err error) {
	if f.grouped {
		if f.workload.Group, err = endpoints[0].NewGroup(netstack.GroupConfig{}); err != nil {
			return err
		}
		o.groups = append(o.groups, f.workload.Group)
	}
	var side *load.Side
	if sending {
		side, err = load.Send(ctx, endpoints, prefix+f.prefix, f.workload)
	} else {
		side, err = load.Receive(ctx, endpoints, sources, prefix+f.prefix, f.workload)
	}
	if err == nil {
		o.sides = append(o.sides, side)
	}
	return err
}

// untilDone returns a context that also ends when every side has.
func (o *ownSides) untilDone(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		for _, side := range o.sides {
			select {
			case <-side.Done():
			case <-ctx.Done():
			}
		}
	}()
	return ctx, cancel
}

func (o *ownSides) close() {
	for _, side := range o.sides {
		side.Close()
	}
	for _, group := range o.groups {
		group.Close()
	}
}
