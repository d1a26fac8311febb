package cluster

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strings"

	"github.com/sluice/sluice/netstack"
	"github.com/sluice/sluice/operators"
)

// maxNodes is bounded because every node talks to every other.
const maxNodes = 256

// ErrInvalid matches an error in a [Config] or a [Submission] that trying again
// cannot mend.
var ErrInvalid = errors.New("invalid")

type invalidError struct{ error }

func (e invalidError) Unwrap() []error { return []error{e.error, ErrInvalid} }

func invalidf(format string, args ...any) error { return invalidError{fmt.Errorf(format, args...)} }

// Config places one process in a cluster.
type Config struct {
	// Peers lists every node's address, this one's included, in the same order
	// on all nodes. Empty means a cluster of one, on loopback.
	Peers []string
	// Rank is this node's index in Peers.
	Rank int
	// Listen is the address to bind, if that is not Peers[Rank].
	Listen string
	// Endpoint configures the transport. Its Name is replaced.
	Endpoint netstack.Config
	// Logger takes the node's log of peers and jobs. The default is silent.
	// Nothing waits for it: see package logqueue.
	Logger *slog.Logger
	// Jobs are the jobs that can be run by name.
	Jobs []operators.Definition
	// Environment is what the jobs see. Overwrite comes from each Submission, and
	// Logger defaults to the one above.
	Environment operators.Environment
}

func (c Config) validate() error {
	if len(c.Peers) > maxNodes {
		return invalidf("%d peers: the limit is %d", len(c.Peers), maxNodes)
	}
	if nodes := max(len(c.Peers), 1); c.Rank < 0 || c.Rank >= nodes {
		return invalidf("rank %d is not among the peers, whose ranks are 0 to %d", c.Rank, nodes-1)
	}
	for rank, addr := range c.Peers {
		if _, port, _ := net.SplitHostPort(addr); (port == "" || port == "0") && !strings.HasPrefix(addr, "unix:") {
			return invalidf("peer %q has no port: want host:port or unix:PATH", addr)
		}
		if first := slices.Index(c.Peers, addr); first != rank {
			return invalidf("peer %s is listed twice, as ranks %d and %d", addr, first, rank)
		}
	}
	return nil
}

// check finds the mistakes in s that show without touching a file or a peer.
func (c Config) check(s Submission, nodes int) error {
	job, err := s.Build(c.Jobs)
	if err != nil {
		return err
	}
	if _, err := job.Plan(max(s.Parallelism, 1), max(nodes, 1)); err != nil {
		return invalidError{err}
	}
	return nil
}
