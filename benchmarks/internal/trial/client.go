package trial

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/benchmarks/internal/load"
	"github.com/sluice/sluice/netstack"
)

const (
	connectTimeout   = 10 * time.Second
	inputRecordBytes = 32 << 10
)

// A remote is a server that has accepted a request.
type remote struct {
	counterpart
	control duplex
	last    load.State
}

// dial connects within ctx, and opens a trial that lasts no longer than life.
func dial(ctx, life context.Context, site Site, req request) (*remote, error) {
	site.Config.Name = "client-" + rand.Text()
	site.Config.AttachTimeout = min(connectTimeout, site.Config.PeerTimeout)
	endpoint, err := netstack.New(site.Config)
	if err != nil {
		return nil, err
	}
	r := &remote{counterpart: counterpart{endpoint, netstack.Source{Addr: site.Server}, prefixOf(site.Config.Name)}}
	if err := endpoint.Connect(ctx, site.Server); err != nil {
		endpoint.Close()
		return nil, fmt.Errorf("connecting to the server: %w", err)
	}
	if r.control, err = r.openControl(life, toServer, toClient); err == nil {
		err = r.ask(req)
	}
	if err != nil {
		endpoint.Close()
		return nil, r.blame(err)
	}
	return r, nil
}

func (r *remote) ask(req request) error {
	var input []byte
	if req.Workload.Lines != nil {
		input = req.Workload.Lines.Text()
	}
	req.InputBytes = len(input)
	if err := r.control.send(req); err != nil {
		return err
	}
	for piece := range slices.Chunk(input, inputRecordBytes) {
		if err := r.control.out.WriteRecord(0, piece); err != nil {
			return err
		}
	}
	return r.control.receive(&r.last)
}

func (r *remote) Sample() (load.State, error) { return r.call(step{}) }
func (r *remote) Finish() (load.State, error) { return r.call(step{Finish: true}) }

func (r *remote) call(s step) (load.State, error) {
	err := r.control.send(s)
	if err == nil {
		err = r.control.receive(&r.last)
	}
	return r.last, r.blame(err)
}

func (r *remote) blame(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("server %s: %w", r.source.Addr, err)
}

func (r *remote) close() {
	r.control.leave()
	r.endpoint.Close()
}
