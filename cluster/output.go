package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/sluice/sluice/netstack"
)

// An output carries what one node's tasks print to the origin of a followed
// job. It is an exchange of its own, so a slow client holds back that job and
// never the control messages.
type output struct {
	job       *Job
	partition *netstack.ResultPartition
}

// Write sends lines as one record, so that other nodes' cannot cut into them.
func (o *output) Write(lines []byte) (int, error) {
	if err := o.partition.WriteRecord(0, lines); err != nil {
		return 0, err
	}
	return len(lines), nil
}

// around calls run with the output open, and returns once all of it has been delivered.
func (o *output) around(run func() error) (err error) {
	j := o.job
	if !j.followed {
		return run()
	}
	ep, rank := j.node.mesh.Endpoint(), j.node.cfg.Rank
	ctx, cancel := context.WithCancel(j.ctx)
	var collecting sync.WaitGroup
	defer func() {
		if err != nil {
			cancel()
		}
		collecting.Wait()
		cancel()
	}()

	if o.partition, err = ep.NewResultPartition(ctx, netstack.PartitionConfig{ID: o.id(rank), Subpartitions: 1}); err != nil {
		return err
	}
	defer o.partition.Close()
	if rank == j.origin {
		collecting.Go(func() {
			if err := o.collect(ctx); err != nil && ctx.Err() == nil {
				j.awaitRootCause(err)
				j.fail(j.node.blame(fmt.Errorf("collecting the job's output: %w", err), false))
			}
		})
	}
	if err := run(); err != nil {
		return err
	}
	if err := o.partition.Finish(); err != nil {
		return err
	}
	return o.partition.Wait()
}

func (o *output) id(rank int) string { return fmt.Sprintf("output/%s/%d", o.job.id, rank) }

func (o *output) collect(ctx context.Context) error {
	n := o.job.node
	sources := make([]netstack.Source, len(n.addrs))
	for rank, addr := range n.addrs {
		sources[rank].Partition = o.id(rank)
		if rank != n.cfg.Rank {
			sources[rank].Addr = addr
		}
	}
	gate, err := n.mesh.Endpoint().NewInputGate(ctx, netstack.GateConfig{Sources: sources})
	if err != nil {
		return err
	}
	defer gate.Close()
	for {
		record, err := gate.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		select {
		case o.job.output <- slices.Clone(record.Data):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
