package groups

import (
	"github.com/sluice/sluice/operators/internal/sorter"
	"github.com/sluice/sluice/serializer"
)

// A sorter without keys is a queue that spills, and that can be read many times.

// Enqueuer returns a function that appends records to queue.
func Enqueuer[T any](queue *sorter.Sorter, codec serializer.Codec[T]) func(T) error {
	var buf []byte
	return func(v T) (err error) {
		if buf, err = codec.Append(buf[:0], v); err != nil {
			return err
		}
		return queue.Add(nil, buf)
	}
}

// Replay calls f for every record of queue, from the first.
func Replay[T any](queue *sorter.Sorter, codec serializer.Codec[T], f func(T) error) error {
	if err := queue.Sort(); err != nil {
		return err
	}
	for queue.Next() {
		v, err := codec.Decode(queue.Value())
		if err == nil {
			err = f(v)
		}
		if err != nil {
			return err
		}
	}
	return queue.Err()
}
