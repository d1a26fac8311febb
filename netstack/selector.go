package netstack

import "math/bits"

// A ChannelSelector picks the subpartition for a value: one from 0 to
// channels-1, or AllChannels.
type ChannelSelector[T any] interface {
	Select(v T, channels int) int
}

// SelectorFunc makes a function a ChannelSelector.
type SelectorFunc[T any] func(v T, channels int) int

// Select calls f.
func (f SelectorFunc[T]) Select(v T, channels int) int { return f(v, channels) }

// isNil reports whether selector is nil, or was made from a nil function.
func isNil[T any](selector ChannelSelector[T]) bool {
	switch s := selector.(type) {
	case SelectorFunc[T]:
		return s == nil
	case hashed[T]:
		return s == nil
	}
	return selector == nil
}

// Forward sends every value to subpartition 0.
func Forward[T any]() ChannelSelector[T] { return constant[T](0) }

// Broadcast sends every value to every subpartition.
func Broadcast[T any]() ChannelSelector[T] { return constant[T](AllChannels) }

type constant[T any] int

func (c constant[T]) Select(T, int) int { return int(c) }

// RoundRobin sends values to the subpartitions in turn, starting with 0.
func RoundRobin[T any]() ChannelSelector[T] { return &roundRobin[T]{} }

type roundRobin[T any] struct{ next int }

func (r *roundRobin[T]) Select(_ T, channels int) int {
	selected := r.next % channels
	r.next = selected + 1
	return selected
}

// Hash sends values with equal hashes to the same subpartition. The hash is mixed
// first, so a numeric key can be its own. It must be the same in every process,
// which those of hash/maphash are not. The mapping does not change between releases.
func Hash[T any](hash func(T) uint64) ChannelSelector[T] { return hashed[T](hash) }

type hashed[T any] func(T) uint64

func (h hashed[T]) Select(v T, channels int) int { return spread(h(v), channels) }

func spread(x uint64, channels int) int {
	// Multiplying by 2^64 over the golden ratio spreads every bit upwards, and
	// scaling the result to the range uses the top ones, with no division.
	selected, _ := bits.Mul64((x^x>>32)*0x9E3779B97F4A7C15, uint64(channels))
	return int(selected)
}
