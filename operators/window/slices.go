package window

import (
	"cmp"
	"slices"
	"time"

	"github.com/sluice/sluice/operators"
)

// A slice is a stretch of time within which no window starts or ends.
type slice[V any] struct {
	Start int64
	Value V
}

// sliced is a key's state in tumbling or sliding windows.
type sliced[V any] struct {
	Slices []slice[V] // in order
	Due    int64      // the end of the next window, for which the key has its one timer
}

// floor returns the greatest multiple of step that is not above t, also before 1970.
func floor(t, step int64) int64 {
	rest := t % step
	if rest < 0 {
		rest += step
	}
	return t - rest
}

// firstEnd returns the first end of a window that is after t.
func (r *reducer[K, T, V]) firstEnd(t int64) int64 { return floor(t-r.size, r.step) + r.step + r.size }

func (r *reducer[K, T, V]) addToSlice(k *operators.KeyState[K, sliced[V]], v T, _ operators.Collector[Result[K, V]]) error {
	at, err := r.timeOf(v)
	if err != nil {
		return err
	}
	lastStart := floor(at, r.step)
	start, due := lastStart, lastStart+r.step
	if r.size != r.step {
		due = r.firstEnd(at)
		start = max(start, due-r.step)
	}
	var late error
	if mark := k.Watermark().UnixMicro(); lastStart+r.size <= mark {
		return operators.ErrLate
	} else if due <= mark {
		due, late = r.firstEnd(mark), operators.ErrLate
	}
	s := k.Value()
	i, found := len(s.Slices), false
	if i > 0 && s.Slices[i-1].Start == start {
		i, found = i-1, true
	} else if i > 0 && s.Slices[i-1].Start > start {
		i, found = slices.BinarySearchFunc(s.Slices, start, func(s slice[V], start int64) int { return cmp.Compare(s.Start, start) })
	}
	if found {
		if s.Slices[i].Value, err = r.merge(s.Slices[i].Value, r.value(v)); err != nil {
			return err
		}
		return late
	}
	if len(s.Slices) == 0 || due < s.Due {
		k.CancelTimer(time.UnixMicro(s.Due))
		k.SetTimer(time.UnixMicro(due))
		s.Due = due
	}
	s.Slices = slices.Insert(s.Slices, i, slice[V]{start, r.value(v)})
	return late
}

// endWindows emits all of a key's windows that the watermark has reached.
func (r *reducer[K, T, V]) endWindows(k *operators.KeyState[K, sliced[V]], _ time.Time, out operators.Collector[Result[K, V]]) (err error) {
	s, mark := k.Value(), k.Watermark().UnixMicro()
	open := s.Slices
	for len(open) > 0 {
		if s.Due = max(s.Due, r.firstEnd(open[0].Start)); s.Due > mark {
			break
		}
		value := open[0].Value
		for i := 1; i < len(open) && open[i].Start < s.Due; i++ {
			if value, err = r.merge(value, open[i].Value); err != nil {
				return err
			}
		}
		if err := out.Collect(result(k.Key(), s.Due-r.size, s.Due, value)); err != nil {
			return err
		}
		for s.Due += r.step; len(open) > 0 && open[0].Start < s.Due-r.size; {
			open = open[1:]
		}
	}
	if len(open) == 0 {
		k.Clear()
		return nil
	}
	s.Slices = slices.Delete(s.Slices, 0, len(s.Slices)-len(open))
	k.SetTimer(time.UnixMicro(s.Due))
	return nil
}
