package operators

import "github.com/sluice/sluice/serializer"

// Sum adds an operator that emits a key's sum so far for every record. It
// keeps all keys in memory. Only keys and numbers cross the exchange.
func Sum[K comparable, T any, N serializer.Numeric](in Keyed[K, T], value func(v T) N) Stream[Pair[K, N]] {
	return summing(in, value).running("sum")
}

// FinalSum adds an operator that emits each key's sum once the input has ended.
// A combiner adds up what it can before the exchange, and keys past the sort
// memory go to disk.
func FinalSum[K comparable, T any, N serializer.Numeric](in Keyed[K, T], value func(v T) N) Stream[Pair[K, N]] {
	return summing(in, value).final("finalSum")
}

// Reduce adds an operator that merges each record into its key's result so far,
// and emits that. It keeps all keys in memory. merge must not change what its
// arguments point to.
func Reduce[K comparable, T any](in Keyed[K, T], merge func(a, b T) (T, error)) Stream[T] {
	return reducing(in, merge).running("reduce")
}

// FinalReduce is to [Reduce] as [FinalSum] is to [Sum]. As records are merged
// in no set order, merge must be associative and commutative. One key's result
// must fit in memory; a larger one belongs in [GroupReduce].
func FinalReduce[K comparable, T any](in Keyed[K, T], merge func(a, b T) (T, error)) Stream[T] {
	return reducing(in, merge).final("finalReduce")
}

func summing[K comparable, T any, N serializer.Numeric](in Keyed[K, T], value func(T) N) *fold[K, T, N, Pair[K, N]] {
	return &fold[K, T, N, Pair[K, N]]{
		in: in, value: value, codec: serializer.For[N],
		merge:  func(a, b N) (N, error) { return a + b, nil },
		result: func(key K, sum N) Pair[K, N] { return Pair[K, N]{key, sum} },
	}
}

func reducing[K comparable, T any](in Keyed[K, T], merge func(a, b T) (T, error)) *fold[K, T, T, T] {
	return &fold[K, T, T, T]{
		in: in, value: identity[T], codec: in.stream.codec,
		merge: merge, result: func(_ K, v T) T { return v },
	}
}
