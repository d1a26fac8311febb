package operators

import (
	"encoding/binary"
	"fmt"

	"github.com/cespare/xxhash/v2"

	"github.com/sluice/sluice/netstack"
	"github.com/sluice/sluice/operators/graph"
	"github.com/sluice/sluice/operators/internal/values"
	"github.com/sluice/sluice/serializer"
)

// Keyed is a stream whose records of one key all go to one subtask.
type Keyed[K comparable, T any] struct {
	stream   Stream[T]
	key      func(T) K
	keyCodec serializer.Codec[K]
}

// KeyBy gives each record a key: a number, bool, string, [time.Time] or
// [net/netip.Addr], or a struct or array of those. Any other type of key is
// refused, as it has no meaning in another process.
//
// 0.0 and -0.0 are one key, and so are all NaNs. Times are one key if they are the
// same instant, and operators hand such a key back in UTC.
func KeyBy[K comparable, T any](in Stream[T], key func(v T) K) Keyed[K, T] {
	codec, err := values.KeyCodec[K]()
	if err != nil {
		in.job.refuse("the key of %q must be plain data: %w", in.branches[0].from.name, err)
	}
	return Keyed[K, T]{in, key, codec}
}

// Stream returns the records, partitioned by key, for an operator that keeps
// its own state for each key.
func (k Keyed[K, T]) Stream() Stream[T] {
	return k.stream.partition(graph.Hash, func() netstack.ChannelSelector[T] {
		var buf []byte
		return netstack.SelectorFunc[T](func(v T, channels int) int {
			buf = k.appendKey(buf[:0], k.key(v))
			return owner(buf, channels)
		})
	})
}

func (k Keyed[K, T]) appendKey(dst []byte, key K) []byte {
	dst, _ = k.keyCodec.Append(dst, key) // a key has no value that cannot be encoded
	return dst
}

// owner returns the subtask of an encoded key. It may never change.
func owner(key []byte, subtasks int) int {
	return int(xxhash.Sum64(key) >> 32 * uint64(subtasks) >> 32)
}

// A keyed record is its key, its value, and 32 bits that hold the key's length
// above the side of a two-input operator. So the receiver looks up and sorts
// keys without decoding them.
const trailerBytes = 4

func splitKeyed(record []byte) (key, value []byte, side int) {
	end := len(record) - trailerBytes
	trailer := binary.LittleEndian.Uint32(record[end:])
	return record[:trailer>>1], record[trailer>>1 : end], int(trailer & 1)
}

// keyedEdges returns inputs that carry keyed records, with value as their value.
func keyedEdges[K comparable, T, V any](k Keyed[K, T], side uint32, value func(T) V, codec func() (serializer.Codec[V], error)) []*edge {
	exchange := func() (newWriter, error) {
		valueCodec, err := codec()
		return func(part *netstack.ResultPartition, subpartitions int) any {
			return keyedWriter(k, side, value, valueCodec, part, subpartitions)
		}, err
	}
	edges := k.stream.edges()
	for _, e := range edges {
		e.partitioning, e.exchange = graph.Hash, exchange
	}
	return edges
}

func keyedWriter[K comparable, T, V any](
	k Keyed[K, T], side uint32, value func(T) V, valueCodec serializer.Codec[V], part *netstack.ResultPartition, subpartitions int,
) func(T) error {
	buf := make([]byte, 0, 1024)
	return func(v T) error {
		key, _ := k.keyCodec.Append(buf, k.key(v))
		record, err := valueCodec.Append(key, value(v))
		if err != nil {
			return fmt.Errorf("encode a record: %w", err)
		}
		record = binary.LittleEndian.AppendUint32(record, uint32(len(key))<<1|side)
		if cap(record) > cap(buf) && cap(record) <= 1<<20 {
			buf = record[:0]
		}
		return part.WriteRecord(owner(key, subpartitions), record)
	}
}

// edges returns inputs whose values are the whole records.
func (k Keyed[K, T]) edges(side uint32) []*edge {
	return keyedEdges(k, side, identity[T], k.stream.codec)
}

func identity[T any](v T) T { return v }

// addKeyed adds an operator that reads keyed records.
func addKeyed[O any](job *Job, name string, inputs []*edge, run func(*TaskContext, *gateReader, Collector[O]) error) Stream[O] {
	op := driverOf(name, func(task *TaskContext, in Input[[]byte], out Collector[O]) error {
		return run(task, in.(*gateReader), out) // which is what encoded returns
	})
	return streamOf[O](job, job.add(newNode(op, encoded), inputs))
}
