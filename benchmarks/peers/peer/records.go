package main

import (
	"encoding/binary"
	"io"
	"sync/atomic"
	"time"
)

// How much each write carries: the sizes at which these transports do best.
const (
	socketBatchBytes = 256 << 10
	streamBatchBytes = 32 << 10
)

var received atomic.Int64

func throughput() map[string]float64 {
	time.Sleep(*warmup)
	before, start := received.Load(), time.Now()
	time.Sleep(*duration)
	rate := float64(received.Load()-before) / time.Since(start).Seconds()
	return map[string]float64{"records_per_sec": rate, "bytes_per_sec": rate * float64(*size)}
}

// fill appends length-prefixed records to batch until it holds limit bytes.
func fill(batch, record []byte, limit int) []byte {
	for len(batch) == 0 || len(batch)+4+len(record) <= limit {
		batch = append(binary.LittleEndian.AppendUint32(batch, uint32(len(record))), record...)
	}
	return batch
}

// parse counts the whole records in data and returns what is left over.
func parse(data []byte) (count int64, rest []byte) {
	for len(data) >= 4 {
		end := 4 + int(binary.LittleEndian.Uint32(data))
		if end > len(data) {
			break
		}
		data, count = data[end:], count+1
	}
	return count, data
}

func send(w io.Writer, size, limit int) {
	record := make([]byte, size)
	for batch := []byte(nil); ; must(w.Write(batch)) {
		batch = fill(batch[:0], record, limit)
	}
}

func receive(r io.Reader, size, bufferBytes int) {
	buffer, held := make([]byte, max(2*bufferBytes, bufferBytes+size)), 0
	for {
		count, rest := parse(buffer[:held+must(r.Read(buffer[held:]))])
		held = copy(buffer, rest)
		received.Add(count)
	}
}
