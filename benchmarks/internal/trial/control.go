package trial

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"

	"github.com/sluice/sluice/benchmarks/internal/load"
	"github.com/sluice/sluice/netstack"
)

// A client and a server talk over a channel each way, on the connection that
// carries the load. So the client needs no open port, and the talk survives
// whatever the load survives. The client sends a request, then its input if it
// has one, then steps. The server answers the request and each step with a
// load.State, and reports an error by aborting both channels.
const (
	toServer = "request"
	toClient = "reply"
)

type request struct {
	Schedule   Schedule
	Workload   load.Workload
	Reverse    bool
	Echo       bool // for latency: send every record back, flushing as Workload says
	InputBytes int
}

type step struct{ Finish bool }

// A duplex is one end of a channel each way.
type duplex struct {
	out *netstack.ResultPartition
	in  *netstack.InputGate
}

func (d duplex) abort(cause error) {
	d.out.Abort(cause)
	d.in.Abort(cause)
}

// leave ends both channels in order. If that fails, the other end has left already.
func (d duplex) leave() {
	d.in.Stop()
	_ = d.out.Finish()
}

func (d duplex) send(message any) error {
	data, err := json.Marshal(message)
	if err != nil {
		return err
	}
	return d.out.WriteRecord(0, data)
}

func (d duplex) receive(message any) error {
	record, err := d.in.Next()
	if err != nil {
		return err
	}
	decoder := json.NewDecoder(bytes.NewReader(record.Data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(message); err != nil {
		return fmt.Errorf("unreadable message (do both sides run the same release?): %w", err)
	}
	return nil
}

// A counterpart is the other process, as seen from an endpoint in this one.
type counterpart struct {
	endpoint *netstack.Endpoint
	source   netstack.Source
	prefix   string // of every partition of the trial
}

func prefixOf(client string) string { return "bench/" + client + "/" }

// open writes the partition that out describes, and reads the one named in.
func (c counterpart) open(ctx context.Context, out netstack.PartitionConfig, in string) (duplex, error) {
	return c.openFrom(ctx, c.endpoint, out, in)
}

// openFrom is open with the partition on another endpoint of this process.
func (c counterpart) openFrom(ctx context.Context, writer *netstack.Endpoint, out netstack.PartitionConfig, in string) (duplex, error) {
	out.ID, out.Subpartitions = c.prefix+out.ID, 1
	partition, err := writer.NewResultPartition(ctx, out)
	if err != nil {
		return duplex{}, err
	}
	source := c.source
	source.Partition = c.prefix + in
	gate, err := c.endpoint.NewInputGate(ctx, netstack.GateConfig{Sources: []netstack.Source{source}})
	if err != nil {
		partition.Abort(err)
		return duplex{}, err
	}
	return duplex{partition, gate}, nil
}

func (c counterpart) openControl(ctx context.Context, out, in string) (duplex, error) {
	return c.open(ctx, netstack.PartitionConfig{ID: out, FlushInterval: netstack.FlushAlways}, in)
}

func (c counterpart) startSide(ctx context.Context, w load.Workload, sending bool) (*load.Side, error) {
	endpoints := []*netstack.Endpoint{c.endpoint}
	if sending {
		return load.Send(ctx, endpoints, c.prefix, w)
	}
	return load.Receive(ctx, endpoints, []netstack.Source{c.source}, c.prefix, w)
}
