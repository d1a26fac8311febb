package trial

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/sluice/sluice/benchmarks/internal/load"
	"github.com/sluice/sluice/netstack"
)

// What a client may ask of a server. Its channels are bounded by the memory budget.
const (
	maxServedSize       = 16 << 20
	maxServedTasks      = 64
	maxServedInputBytes = 256 << 20
	maxClients          = 16 // one that runs; the others are being told to come back
	requestTimeout      = 10 * time.Second
	turnTimeout         = 2 * time.Second // lets the last trial of a script wind up
	overtime            = 2 * time.Minute // for the upload and the drain
)

// A Server takes one side of its clients' trials, one at a time.
type Server struct {
	MaxDuration time.Duration // of warm-up and measurement together
	Once        bool          // stop after the first trial, and return its error
	Log         *slog.Logger

	endpoint *netstack.Endpoint
	arrivals chan string
	turn     chan struct{} // holds a token while a trial runs

	mu      sync.Mutex
	clients map[string]bool
}

// Run serves on addr until ctx ends.
func (s *Server) Run(ctx context.Context, addr string, cfg netstack.Config) (err error) {
	s.arrivals, s.turn, s.clients = make(chan string, maxClients), make(chan struct{}, 1), map[string]bool{}
	cfg.Authorize, cfg.MaxRecordSize = s.admit, maxServedSize
	if s.endpoint, err = netstack.Listen(addr, cfg); err != nil {
		return err
	}
	s.Log.Info("listening", "addr", s.endpoint.Addr().String())
	ctx, cancel := context.WithCancelCause(ctx)
	var clients sync.WaitGroup
	defer func() {
		cancel(errors.New("the server is stopping"))
		clients.Wait()
		s.endpoint.Close()
	}()
	outcome := make(chan error, 1)
	for {
		select {
		case <-ctx.Done():
			return nil
		case err := <-outcome:
			return err
		case name := <-s.arrivals:
			clients.Go(func() {
				if ran, err := s.attend(ctx, name); ran && s.Once {
					select {
					case outcome <- err:
					default:
					}
				}
			})
		}
	}
}

// admit keeps each client to its own partitions. It is also how the server
// learns of a client, whose first act is to ask for its replies.
func (s *Server) admit(peer netstack.PeerInfo, partition string) error {
	id, own := strings.CutPrefix(partition, prefixOf(peer.Name))
	if !own {
		return errors.New("a benchmark server has no such partition")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if id != toClient || s.clients[peer.Name] {
		return nil
	}
	if len(s.clients) == maxClients {
		return fmt.Errorf("the server has %d clients already", maxClients)
	}
	s.clients[peer.Name] = true
	s.arrivals <- peer.Name // has room for every client
	return nil
}

// attend deals with one client, and reports whether its trial began.
func (s *Server) attend(ctx context.Context, name string) (ran bool, err error) {
	defer func() {
		if err != nil {
			s.Log.Warn("client failed", "client", name, "error", err)
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.clients, name)
	}()
	client := counterpart{s.endpoint, netstack.Source{Peer: name}, prefixOf(name)}
	control, err := client.openControl(ctx, toClient, toServer)
	if err != nil {
		return false, err
	}
	defer func() {
		if err != nil {
			control.abort(err)
		} else {
			control.leave()
		}
	}()
	req, err := s.accept(control)
	if err != nil {
		return false, err
	}
	defer func() { <-s.turn }()

	s.Log.Info("trial started", "client", name)
	limit := req.Schedule.Warmup + req.Schedule.Duration + overtime
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("the trial did not end within %v", limit))
	defer cancel()
	defer context.AfterFunc(ctx, func() { control.abort(context.Cause(ctx)) })()
	if req.Echo {
		return true, serveEcho(ctx, client, control, req)
	}
	return true, serveThroughput(ctx, client, control, req)
}

// accept reads and checks a request, and takes the turn for it.
func (s *Server) accept(control duplex) (req request, err error) {
	timer := time.AfterFunc(requestTimeout, func() { control.abort(fmt.Errorf("no request within %v", requestTimeout)) })
	defer timer.Stop()
	if err := control.receive(&req); err != nil {
		return req, err
	}
	if err := s.check(req); err != nil {
		return req, err
	}
	select {
	case s.turn <- struct{}{}:
		return req, nil
	case <-time.After(turnTimeout):
		return req, errors.New("the server is busy with another client")
	}
}

func (s *Server) check(req request) error {
	w, t := req.Workload, req.Schedule
	switch {
	case t.Warmup < 0 || t.Duration < 0 || t.Duration > s.MaxDuration-t.Warmup:
		return fmt.Errorf("--warmup and --duration together are over this server's --max-duration of %v", s.MaxDuration)
	case req.Echo:
		return nil
	case w.Size > maxServedSize:
		return fmt.Errorf("--size is over a server's limit of %s", humanize.IBytes(maxServedSize))
	case max(w.Writers, w.Readers, w.Stalled) > maxServedTasks:
		return fmt.Errorf("--writers, --readers or --stalled is over a server's limit of %d", maxServedTasks)
	case req.InputBytes < 0 || req.InputBytes > maxServedInputBytes:
		return fmt.Errorf("--input is over a server's limit of %s", humanize.IBytes(maxServedInputBytes))
	}
	return w.Validate()
}

func serveThroughput(ctx context.Context, client counterpart, control duplex, req request) (err error) {
	if req.InputBytes > 0 {
		if req.Workload.Lines, err = receiveInput(control, req.InputBytes); err != nil {
			return err
		}
	}
	side, err := client.startSide(ctx, req.Workload, req.Reverse)
	if err != nil {
		return err
	}
	defer side.Close()
	for next := (step{}); ; {
		act := side.Sample
		if next.Finish {
			act = side.Finish
		}
		state, err := act()
		if err != nil {
			return err
		}
		if err := control.send(state); err != nil {
			return err
		}
		finished := next.Finish
		if err := control.receive(&next); errors.Is(err, io.EOF) && finished {
			return nil
		} else if errors.Is(err, io.EOF) {
			return errors.New("the client left before the end")
		} else if err != nil {
			return err
		}
	}
}

func receiveInput(control duplex, size int) (*load.Lines, error) {
	text := make([]byte, 0, size)
	for len(text) < size {
		record, err := control.in.Next()
		if err != nil {
			return nil, err
		}
		text = append(text, record.Data...)
	}
	return load.NewLines(text)
}
