package main

import (
	"encoding/binary"
	"slices"
	"time"
)

var (
	epoch = time.Now()
	ages  = make(chan time.Duration, 1)
)

func arrive(stamp []byte) {
	ages <- time.Since(epoch) - time.Duration(binary.LittleEndian.Uint64(stamp))
}

// latency sends a stamped record about every millisecond and returns the one-way delay.
func latency(send func([]byte)) map[string]float64 {
	probe := func(d time.Duration) (all []time.Duration) {
		for start := time.Now(); len(all) == 0 || time.Since(start) < d; {
			time.Sleep(time.Millisecond)
			send(binary.LittleEndian.AppendUint64(nil, uint64(time.Since(epoch))))
			all = append(all, <-ages)
		}
		return all
	}
	probe(*warmup)
	all := probe(*duration)
	slices.Sort(all)
	return map[string]float64{"p50_us": all[len(all)/2].Seconds() * 1e6, "p99_us": all[len(all)*99/100].Seconds() * 1e6}
}
