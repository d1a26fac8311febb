package operators

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"time"

	"github.com/sluice/sluice/netstack"
)

const maxLocalNodes = 1024

// RunConfig says how to run a job in this process. The zero value works.
type RunConfig struct {
	// Parallelism is that of operators that set none. The default is
	// [Job.DefaultParallelism] for this process's cores, or for LocalNodes if that is more.
	Parallelism int
	// LocalNodes is the number of endpoints, joined by TCP on loopback, among
	// which the tasks are placed. The default is 1, which opens no socket.
	LocalNodes  int
	Environment Environment
	// Transport configures each endpoint.
	Transport netstack.Config
	// Started, if set, is called before the tasks start, and must not block.
	// stats takes a snapshot, from any goroutine and at any later time.
	Started func(stats func() []TaskStats)
}

// Result describes a run, whether it succeeded or not.
type Result struct {
	// Elapsed is the time from the start of the first task to the end of the last.
	Elapsed time.Duration
	Tasks   []TaskStats
}

// Run runs the job in this process, and returns once every task has ended and
// the output has been committed or removed. The error is the root cause: the
// first [TaskError], or the cause of ctx.
func Run(ctx context.Context, job *Job, cfg RunConfig) (result Result, err error) {
	nodes, err := prepareLocal(ctx, job, cfg)
	if err != nil {
		return result, err
	}
	defer func() {
		for i := 0; err != nil && i < len(nodes); i++ {
			if abortErr := nodes[i].Abort(); abortErr != nil {
				err = errors.Join(err, abortErr)
			}
		}
	}()
	endpoints, addrs := make([]*netstack.Endpoint, len(nodes)), make([]string, len(nodes))
	for i := range nodes {
		if endpoints[i], addrs[i], err = openLocal(len(nodes), cfg.Transport); err != nil {
			return result, err
		}
		defer endpoints[i].Close()
	}
	if cfg.Started != nil {
		cfg.Started(nodes.stats)
	}
	start := time.Now()
	err = nodes.run(ctx, endpoints, addrs)
	result = Result{Elapsed: time.Since(start), Tasks: nodes.stats()}
	for i := 0; err == nil && i < len(nodes); i++ {
		err = nodes[i].Commit()
	}
	if err != nil {
		return result, err
	}
	return result, nodes[0].Complete()
}

// localNodes are all the shares of one run, by rank.
type localNodes []*Execution

func prepareLocal(ctx context.Context, job *Job, cfg RunConfig) (localNodes, error) {
	count := cmp.Or(cfg.LocalNodes, 1)
	if count < 1 || count > maxLocalNodes {
		return nil, fmt.Errorf("the number of local nodes is %d, but must be from 1 to %d", count, maxLocalNodes)
	}
	node := NodeConfig{
		Nodes: count, Parallelism: cfg.Parallelism,
		Environment: cfg.Environment.withDefaults(), // so that the nodes share one lock on Stdout
	}
	if node.Parallelism == 0 {
		node.Parallelism = job.DefaultParallelism(max(runtime.GOMAXPROCS(0), count), count, cfg.Transport)
	}
	nodes := make(localNodes, count)
	for node.Rank = range nodes {
		e, err := Prepare(ctx, job, node)
		if err != nil {
			return nil, err
		}
		if nodes[node.Rank] = e; e.fingerprint != nodes[0].fingerprint {
			return nil, errors.New("the input changed while the job was starting")
		}
	}
	if err := checkBudget(nodes[0].plan.Execution, cfg.Transport); err != nil {
		return nil, fmt.Errorf("job %s at parallelism %d: %w", job.name, node.Parallelism, err)
	}
	return nodes, nil
}

func openLocal(nodes int, cfg netstack.Config) (endpoint *netstack.Endpoint, addr string, err error) {
	if nodes == 1 {
		endpoint, err = netstack.New(cfg)
	} else if endpoint, err = netstack.Listen("127.0.0.1:0", cfg); err == nil {
		addr = endpoint.Addr().String()
	}
	return endpoint, addr, err
}

var errOtherNode = fmt.Errorf("cancelled: %w", ErrFollowOn)

func (nodes localNodes) run(parent context.Context, endpoints []*netstack.Endpoint, addrs []string) error {
	ctx, cancel := context.WithCancelCause(parent)
	defer cancel(nil)
	errs := make([]error, len(nodes))
	var running sync.WaitGroup
	for i, e := range nodes {
		e.cfg.Failed = func(error) { cancel(errOtherNode) }
		running.Go(func() { errs[i] = e.Run(ctx, "job", endpoints[i], addrs) })
	}
	running.Wait()
	for _, err := range errs {
		if err != nil && !errors.Is(err, ErrFollowOn) {
			return err
		}
	}
	return cmp.Or(errs...)
}

func (nodes localNodes) stats() (stats []TaskStats) {
	for _, e := range nodes {
		stats = append(stats, e.Stats()...)
	}
	return stats
}
