package operators

import (
	"strings"
	"sync/atomic"
	"unicode"
	"unicode/utf8"
)

const maxFigures, maxFigureNameBytes = 256, 128

// A Counter counts something that happens in a job, such as a bad row. It is
// safe from any goroutine.
type Counter struct{ total atomic.Int64 }

// Add adds n.
func (c *Counter) Add(n int64) { c.total.Add(n) }

// A Gauge is a level that rises and falls, such as the size of a cache. It is
// safe from any goroutine.
type Gauge struct{ level atomic.Int64 }

// Set sets the level, which all subtasks in a process share.
func (g *Gauge) Set(level int64) { g.level.Store(level) }

// Add changes the level.
func (g *Gauge) Add(n int64) { g.level.Add(n) }

// Counter returns the job's counter of that name, and is called while the job is
// built. Each run reports what was added during it, summed over its processes.
func (j *Job) Counter(name string) *Counter { return figure(j, j.counters, name) }

// Gauge returns the job's gauge of that name, and is called while the job is
// built. A run reports the sum over its processes.
func (j *Job) Gauge(name string) *Gauge { return figure(j, j.gauges, name) }

func figure[F Counter | Gauge](j *Job, figures map[string]*F, name string) *F {
	switch {
	case figures[name] != nil:
		return figures[name]
	case name == "" || len(name) > maxFigureNameBytes || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
		j.refuse("the name of a counter or gauge must be 1 to %d bytes of text, which %.200q is not", maxFigureNameBytes, name)
	case len(j.counters)+len(j.gauges) >= maxFigures:
		j.refuse("a job can have at most %d counters and gauges", maxFigures)
	}
	figures[name] = new(F)
	return figures[name]
}

// Counters returns what has been added to the job's counters in this process
// since Prepare, or nil if it has none.
func (e *Execution) Counters() map[string]int64 {
	return readFigures(e.job.counters, func(name string, c *Counter) int64 { return c.total.Load() - e.countersBefore[name] })
}

// Gauges returns the levels of the job's gauges in this process, or nil if it has none.
func (e *Execution) Gauges() map[string]int64 {
	return readFigures(e.job.gauges, func(_ string, g *Gauge) int64 { return g.level.Load() })
}

func readFigures[F Counter | Gauge](figures map[string]*F, read func(string, *F) int64) map[string]int64 {
	if len(figures) == 0 {
		return nil
	}
	values := make(map[string]int64, len(figures))
	for name, f := range figures {
		values[name] = read(name, f)
	}
	return values
}
