package state

import "github.com/sluice/sluice/operators/internal/checkpoint"

// Deal shares what a source has yet to read among its subtasks. At the same
// parallelism each keeps its own. added are the splits that are new since, which
// only subtasks that had not finished can take: the operators behind the others have ended.
func Deal(earlier []checkpoint.Subtask, added []checkpoint.Split, parallelism int) [][]checkpoint.Split {
	dealt := make([][]checkpoint.Split, parallelism)
	var loose []checkpoint.Split
	for i, sub := range earlier {
		if len(earlier) == parallelism {
			dealt[i] = append(dealt[i], sub.Splits...)
		} else {
			loose = append(loose, sub.Splits...)
		}
	}
	next := 0
	for _, own := range dealt {
		next += len(own)
	}
	var takers []int
	for i := range dealt {
		if !hadFinished(earlier, i, parallelism) {
			takers = append(takers, i)
		}
	}
	if len(takers) == 0 {
		return dealt
	}
	for i, split := range append(loose, added...) {
		taker := takers[(next+i)%len(takers)]
		dealt[taker] = append(dealt[taker], split)
	}
	return dealt
}

// DealRanges is Deal for splits that can be cut anywhere, which it does so that the subtasks get equal shares.
func DealRanges(earlier []checkpoint.Subtask, parallelism int) [][]checkpoint.Split {
	if len(earlier) == parallelism {
		return Deal(earlier, nil, parallelism)
	}
	all, left := Deal(earlier, nil, 1)[0], int64(0)
	for _, split := range all {
		left += split.End - split.Start
	}
	dealt := make([][]checkpoint.Split, parallelism)
	for i := range dealt {
		share := left / int64(parallelism-i)
		for left -= share; share > 0; {
			cut := all[0]
			cut.End = min(cut.End, cut.Start+share)
			if all[0].Start = cut.End; cut.End == all[0].End {
				all = all[1:]
			}
			dealt[i], share = append(dealt[i], cut), share-(cut.End-cut.Start)
		}
	}
	return dealt
}
