package cli

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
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
	sources        []sourceProgress
	counters       map[string]int64
}

// sourceProgress is in the source's own unit.
type sourceProgress struct {
	read, size int64
	running    bool
}

func progressOfTasks(job *graph.JobGraph, tasks []operators.TaskStats, counters map[string]int64) progress {
	p, sources := progress{tasks: len(tasks), counters: counters}, map[int]sourceProgress{}
	for _, task := range tasks {
		running := task.State == operators.TaskRunning
		if running {
			p.running++
		}
		if len(job.Vertices[task.Vertex].Inputs) == 0 {
			p.read += task.Operators[0].RecordsOut
			sum := sources[task.Vertex]
			sources[task.Vertex] = sourceProgress{sum.read + task.InputRead, sum.size + task.InputSize, sum.running || running}
		}
	}
	p.sources = slices.Collect(maps.Values(sources))
	return p
}

func progressOfJob(job cluster.JobStatus) progress {
	p := progress{counters: job.Counters}
	for _, vertex := range job.Vertices {
		p.tasks += vertex.Parallelism
		p.running += vertex.Running
		if len(vertex.Inputs) == 0 && len(vertex.Operators) > 0 {
			p.read += vertex.Operators[0].RecordsOut
			p.sources = append(p.sources, sourceProgress{vertex.InputRead, vertex.InputSize, vertex.Running > 0})
		}
	}
	return p
}

// percent returns how much of the input has been read, or nothing while a source
// of unknown size is running. Sources weigh the same, as their units may differ.
func (p progress) percent() string {
	var sum, sized float64
	for _, source := range p.sources {
		if source.size > 0 {
			sum, sized = sum+float64(source.read)/float64(source.size), sized+1
		} else if source.running {
			return ""
		}
	}
	if sized == 0 {
		return ""
	}
	return fmt.Sprintf("%d%%  ", int(100*sum/sized))
}

func (p progress) records(elapsed time.Duration) string {
	return fmt.Sprintf("%s records read (%s/s)", humanize.Comma(p.read), humanize.Comma(int64(float64(p.read)/elapsed.Seconds())))
}

func (p progress) summary(elapsed time.Duration) string {
	line := fmt.Sprintf("done in %v: %s", elapsed.Round(time.Millisecond), p.records(elapsed))
	for _, name := range slices.Sorted(maps.Keys(p.counters)) {
		line += fmt.Sprintf(", %s %s", printable(name), humanize.Comma(p.counters[name]))
	}
	return line
}

// showProgress keeps a line up to date on a terminal until endProgress.
func (c *console) showProgress(measure func() progress) {
	if !isTerminal(os.Stderr) {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	var drawing sync.WaitGroup
	start := time.Now()
	c.stopProgress = func() (summary string) {
		cancel()
		drawing.Wait()
		return measure().summary(time.Since(start))
	}
	drawing.Go(func() {
		for tick := time.Tick(progressInterval); ; {
			select {
			case <-tick:
			case <-ctx.Done():
				return
			}
			p, elapsed := measure(), time.Since(start)
			if p.tasks == 0 {
				continue
			}
			line := fmt.Sprintf("%v  %s%s  %d of %d tasks running", elapsed.Round(time.Second), p.percent(), p.records(elapsed), p.running, p.tasks)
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

// endProgress takes the line away, and after a success puts a summary in its place.
func (c *console) endProgress(succeeded bool) {
	if c.stopProgress == nil {
		return
	}
	summary := c.stopProgress()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.draw(""); succeeded {
		fmt.Fprintln(os.Stderr, summary)
	}
}
