package cli

import (
	"context"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/operators/graph"
)

// progressInterval is also the delay before the first line, which a short run never shows.
const progressInterval = time.Second

type progress struct {
	read           int64 // records that the sources have produced
	running, tasks int
}

func progressOfTasks(job *graph.JobGraph, tasks []operators.TaskStats) progress {
	p := progress{tasks: len(tasks)}
	for _, task := range tasks {
		if task.State == operators.TaskRunning {
			p.running++
		}
		if len(job.Vertices[task.Vertex].Inputs) == 0 {
			p.read += task.Operators[0].RecordsOut
		}
	}
	return p
}

func progressOfJob(job cluster.JobStatus) (p progress) {
	for _, vertex := range job.Vertices {
		p.tasks += vertex.Parallelism
		p.running += vertex.Running
		if len(vertex.Inputs) == 0 && len(vertex.Operators) > 0 {
			p.read += vertex.Operators[0].RecordsOut
		}
	}
	return p
}

// showProgress keeps a line up to date on a terminal until hideProgress.
func (c *console) showProgress(measure func() progress) {
	if !isTerminal(os.Stderr) {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	var drawing sync.WaitGroup
	c.stopProgress = func() {
		cancel()
		drawing.Wait()
	}
	drawing.Go(func() {
		for start, tick := time.Now(), time.Tick(progressInterval); ; {
			select {
			case <-tick:
			case <-ctx.Done():
				return
			}
			p, elapsed := measure(), time.Since(start)
			if p.tasks == 0 {
				continue
			}
			line := fmt.Sprintf("%v  %s records read (%s/s)  %d of %d tasks running", elapsed.Round(time.Second),
				humanize.Comma(p.read), humanize.Comma(int64(float64(p.read)/elapsed.Seconds())), p.running, p.tasks)
			// A line that wraps cannot be overwritten.
			if width, _, err := term.GetSize(int(os.Stderr.Fd())); err == nil && width > 0 {
				line = line[:min(len(line), width-1)]
			}
			c.mu.Lock()
			c.draw(line)
			c.mu.Unlock()
		}
	})
}

func (c *console) hideProgress() {
	c.stopProgress()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.draw("")
}
