// Package watermark works out a subtask's watermark from the times of its records,
// split by split. It has no clock and does no I/O.
package watermark

import (
	"time"

	"github.com/sluice/sluice/operators/internal/task"
)

// maxSeconds is about 100,000 years, which leaves room to add any Duration.
const maxSeconds = 100_000 * 365 * 24 * 3600

// Micros returns t in event time, which cannot be mistaken for NoTime or EndOfTime.
func Micros(t time.Time) int64 {
	return min(max(t.Unix(), -maxSeconds), maxSeconds)*1e6 + int64(t.Nanosecond()/1e3)
}

// Time is the inverse of Micros. NoTime is before every record's time, and EndOfTime after.
func Time(micros int64) time.Time {
	return time.UnixMicro(min(max(micros, -2*maxSeconds*1e6), 2*maxSeconds*1e6)).UTC()
}

// A Split is one of the sequences of records that reach a subtask side by side.
type Split struct {
	// Latest is the greatest time so far.
	Latest int64
	// Seen says that it has had a record since the last Round.
	Seen bool

	idle        bool
	quietRounds int
	quietSince  time.Time
	listed      bool
}

// minQuietRounds keeps a split from looking idle because one round was held up by backpressure.
const minQuietRounds = 3

// Splits are those of one subtask that have not ended.
type Splits struct {
	// Lag is in microseconds. With no Idle, a split is waited for however quiet it is.
	Lag  int64
	Idle time.Duration
	// Restored has the Latest of splits in a checkpoint.
	Restored map[string]int64

	byName map[string]*Split
}

// Get returns a split, which is added if it is new.
func (s *Splits) Get(name string) *Split {
	split := s.byName[name]
	if split == nil {
		split = &Split{Latest: task.NoTime}
		if latest, ok := s.Restored[name]; ok {
			split.Latest = latest
		}
		if s.byName == nil {
			s.byName = map[string]*Split{}
		}
		s.byName[name] = split
	}
	return split
}

// Keep makes the splits those of these names.
func (s *Splits) Keep(names []string) {
	for _, name := range names {
		s.Get(name).listed = true
	}
	for name, split := range s.byName {
		if !split.listed {
			delete(s.byName, name)
		}
		split.listed = false
	}
}

// Round is called when each split has had its chance to deliver.
func (s *Splits) Round(now time.Time) {
	for _, split := range s.byName {
		if split.Seen {
			split.Seen, split.idle, split.quietRounds = false, false, 0
			continue
		}
		if split.quietRounds++; split.quietRounds == 1 {
			split.quietSince = now
		}
		split.idle = s.Idle > 0 && split.quietRounds >= minQuietRounds && now.Sub(split.quietSince) >= s.Idle
	}
}

// After returns the watermark that follows last. Without splits it is idle.
func (s *Splits) After(last task.Mark) task.Mark {
	var frontier task.Frontier
	for _, split := range s.byName {
		mark := task.Mark{Time: split.Latest, Idle: split.idle && !split.Seen}
		if mark.Time != task.NoTime {
			mark.Time -= s.Lag
		}
		frontier.Add(mark)
	}
	return frontier.After(last)
}

// Each calls f for the splits that have had a record.
func (s *Splits) Each(f func(name string, latest int64)) {
	for name, split := range s.byName {
		if split.Latest != task.NoTime {
			f(name, split.Latest)
		}
	}
}
