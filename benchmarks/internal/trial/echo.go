package trial

import (
	"context"
	"errors"
	"io"

	"github.com/sluice/sluice/netstack"
)

// The partitions of a latency trial.
const (
	ping = "ping"
	pong = "pong"
)

// serveEcho sends the client's records back, so that one clock times both ways.
func serveEcho(ctx context.Context, client counterpart, control duplex, req request, hello welcome) error {
	path, err := client.open(ctx, netstack.PartitionConfig{ID: pong, FlushInterval: req.Workload.Flush}, ping)
	if err != nil {
		return err
	}
	if err = control.send(hello); err == nil {
		err = echo(path)
	}
	if err != nil {
		path.abort(err)
	}
	return err
}

func echo(path duplex) error {
	for {
		record, err := path.in.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		if err := path.out.WriteRecord(0, record.Data); err != nil {
			return err
		}
	}
	if err := path.out.Finish(); err != nil {
		return err
	}
	return path.out.Wait()
}
