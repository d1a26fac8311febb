package window

import (
	"slices"
	"sort"
	"time"

	"github.com/sluice/sluice/operators"
)

// A session ends a gap after its last record. A key's state is those that are
// open, in order. Its timer is not moved when a session grows: it fires early,
// and is set again.
type session[V any] struct {
	Start, End int64
	Value      V
}

func (r *reducer[K, T, V]) addToSession(k *operators.KeyState[K, []session[V]], v T, _ operators.Collector[Result[K, V]]) error {
	at, err := r.timeOf(v)
	if err != nil {
		return err
	}
	open, end := k.Value(), at+r.size
	i := len(*open) // the first that ends after the record
	if i > 0 && (*open)[i-1].End > at {
		if i--; (*open)[i].Start > at {
			i = sort.Search(i, func(i int) bool { return (*open)[i].End > at })
		}
	}
	// Such a record might belong to a session that has been emitted.
	if within := i < len(*open) && (*open)[i].Start <= at; !within && at < k.Watermark().UnixMicro() {
		if len(*open) == 0 {
			k.Clear()
		}
		return operators.ErrLate
	}
	if i == len(*open) || (*open)[i].Start >= end {
		if *open = slices.Insert(*open, i, session[V]{at, end, r.value(v)}); i == 0 {
			k.SetTimer(time.UnixMicro(end))
		}
		return nil
	}
	s := &(*open)[i]
	s.Start, s.End = min(s.Start, at), max(s.End, end)
	if s.Value, err = r.merge(s.Value, r.value(v)); err != nil || i+1 == len(*open) || (*open)[i+1].Start >= s.End {
		return err
	}
	next := (*open)[i+1]
	s.End = next.End
	s.Value, err = r.merge(s.Value, next.Value)
	*open = slices.Delete(*open, i+1, i+2)
	return err
}

func (r *reducer[K, T, V]) endSessions(k *operators.KeyState[K, []session[V]], _ time.Time, out operators.Collector[Result[K, V]]) error {
	open, mark, ended := k.Value(), k.Watermark().UnixMicro(), 0
	for ; ended < len(*open) && (*open)[ended].End <= mark; ended++ {
		s := (*open)[ended]
		if err := out.Collect(result(k.Key(), s.Start, s.End, s.Value)); err != nil {
			return err
		}
	}
	if *open = slices.Delete(*open, 0, ended); len(*open) == 0 {
		k.Clear()
	} else {
		k.SetTimer(time.UnixMicro((*open)[0].End))
	}
	return nil
}
