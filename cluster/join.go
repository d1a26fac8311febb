package cluster

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/cluster/internal/control"
	"github.com/sluice/sluice/operators"
)

// lingerTimeout is how long a refused process stays for peers that are still
// starting, which would otherwise wait for it without learning why. A peer
// believes in a wrong secret only after three dials, up to 1.3 seconds apart.
const lingerTimeout = 6 * time.Second

// join waits until every node is up, and returns them.
func (a *attempt) join() ([]control.Member, error) {
	j, n, timeout := a.job, a.job.node, a.job.joinTimeout
	expired := time.After(timeout)
	for {
		members, changed := n.control.Members()
		missing := n.missing(members)
		if missing == "" {
			return members, nil
		}
		// A standing node outlives a refusal, since the other node may be replaced.
		if refusal := n.control.Refused(); refusal != nil && j.alone {
			n.linger(a.ctx)
			return nil, &operators.Failure{Text: refusal.Error()}
		}
		select {
		case <-changed:
		case <-expired:
			return nil, fmt.Errorf("gave up after %v waiting for %s", timeout, missing)
		case <-a.ctx.Done():
			return nil, context.Cause(a.ctx)
		}
	}
}

func (n *Node) linger(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, lingerTimeout)
	defer cancel()
	for {
		members, changed := n.control.Members()
		if !slices.ContainsFunc(members, func(m control.Member) bool { return !m.Met }) {
			return
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}
