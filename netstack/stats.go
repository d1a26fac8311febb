package netstack

import (
	"cmp"
	"slices"
	"time"

	"github.com/sluice/sluice/netstack/internal/channel"
	"github.com/sluice/sluice/netstack/internal/wire"
)

// Stats is a snapshot of an Endpoint.
type Stats struct {
	// MemoryBudget is Config.Memory. MemoryUsed is what channels have reserved of it.
	MemoryBudget, MemoryUsed int64
	// These count frames' bytes, and links replaced, over the Endpoint's life.
	BytesSent, BytesReceived, Reconnects int64

	Peers []PeerStats
	// Outputs and Inputs are the channels of the open partitions and gates.
	Outputs, Inputs []ChannelStats
}

// PeerStats is a snapshot of the connection to one peer.
type PeerStats struct {
	Name, Addr string
	Connected  bool
	RoundTrip  time.Duration // the shortest measured on this connection
	Reconnects int64
}

// ChannelStats is a snapshot of one end of a channel.
type ChannelStats struct {
	Partition    string
	Subpartition int
	Peer         string // the other end; empty if that is local or has not come

	// Bytes have been written or have arrived, with each record's header of 1 or 5 bytes.
	Bytes int64
	// Records have been written or read. Events do not count.
	Records int64
	// Credit is the bytes that the sender may still send.
	Credit int64
	// Backlog is the bytes that wait: to be sent at an output, and to be read at an input.
	Backlog int64
	// Backpressure is how long the sender has been held back, in all.
	Backpressure time.Duration
}

func channelStats(key wire.Key, s channel.Stats, records int64) ChannelStats {
	return ChannelStats{
		Partition: key.Partition, Subpartition: key.Subpartition, Peer: s.Peer,
		Bytes: s.Bytes, Records: records, Credit: s.Credit, Backlog: s.Backlog, Backpressure: s.Backpressure,
	}
}

// Stats returns a snapshot of each subpartition. Any goroutine may call it, also after the end.
func (p *ResultPartition) Stats() []ChannelStats {
	stats := make([]ChannelStats, len(p.subs))
	for i := range p.subs {
		stats[i] = channelStats(p.key(i), p.subs[i].outbox.Stats(), p.subs[i].builder.Records())
	}
	return stats
}

// Stats returns a snapshot of each channel. Any goroutine may call it, also after the end.
func (g *InputGate) Stats() []ChannelStats {
	stats := make([]ChannelStats, len(g.channels))
	for i := range g.channels {
		c := &g.channels[i]
		stats[i] = channelStats(c.inbox.Key(), c.inbox.Stats(), c.cursor.Records())
	}
	return stats
}

// Stats returns a snapshot, with peers and channels in order of their names.
func (e *Endpoint) Stats() Stats {
	mesh := e.mesh.Stats()
	s := Stats{
		MemoryBudget: e.pool.Budget(), MemoryUsed: e.pool.Used(),
		BytesSent: mesh.BytesSent, BytesReceived: mesh.BytesReceived, Reconnects: mesh.Reconnects,
	}
	for _, p := range mesh.Peers {
		s.Peers = append(s.Peers, PeerStats{Name: p.Name, Addr: p.Addr, Connected: p.Connected, RoundTrip: p.RoundTrip, Reconnects: p.Reconnects})
	}
	partitions, gates := e.open()
	for _, p := range partitions {
		s.Outputs = append(s.Outputs, p.Stats()...)
	}
	for _, g := range gates {
		s.Inputs = append(s.Inputs, g.Stats()...)
	}
	slices.SortFunc(s.Peers, func(a, b PeerStats) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Addr, b.Addr)) })
	slices.SortFunc(s.Outputs, compareChannels)
	slices.SortFunc(s.Inputs, compareChannels)
	return s
}

func compareChannels(a, b ChannelStats) int {
	return cmp.Or(cmp.Compare(a.Partition, b.Partition), cmp.Compare(a.Subpartition, b.Subpartition), cmp.Compare(a.Peer, b.Peer))
}
