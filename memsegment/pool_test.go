package memsegment

import (
	"errors"
	"flag"
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func init() {
	// Defaults, which the command line can still override.
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
}

func open(t require.TestingT, budget int64, segmentSize, buffers int) (*Pool, []Buffer) {
	pool, err := NewPool(budget, segmentSize)
	require.NoError(t, err)
	opened, need := pool.Open(buffers)
	require.Zero(t, need)
	return pool, opened
}

func TestBadSegmentSize(t *testing.T) {
	for _, size := range []int{-64, 0, 32, 1000, 2 << 20} {
		_, err := NewPool(1<<20, size)
		require.ErrorContains(t, err, "power of two from 64 to 1048576")
	}
}

func TestOpenIsAllOrNothingAndNamesTheSmallestBudget(t *testing.T) {
	pool, _ := open(t, 64<<10, 32<<10, 10)
	used := pool.Used()
	buffers, need := pool.Open(7)
	require.Nil(t, buffers)
	require.Equal(t, used, pool.Used())

	open(t, need, 32<<10, 17)
	smaller, _ := open(t, need-1, 32<<10, 0)
	buffers, _ = smaller.Open(17)
	require.Nil(t, buffers)
}

func TestGreedyBuffersLeaveEveryGuarantee(t *testing.T) {
	pool, greedy := open(t, 1<<20, 32<<10, 56)
	for i := range greedy {
		greedy[i].Reserve(1<<30, 0)
	}
	late, need := pool.Open(200)
	require.Zero(t, need)
	for i := range late {
		require.NotEmpty(t, late[i].Extend(1))
		require.NotEmpty(t, late[i].Extend(1))
	}
	require.LessOrEqual(t, pool.Used(), pool.Budget())
}

func TestReleasedSegmentsAreReusedAndClosedOnesAreNot(t *testing.T) {
	_, buffers := open(t, 1<<20, 1<<10, 2)
	a, b := &buffers[0], &buffers[1]
	require.Zero(t, testing.AllocsPerRun(100, func() {
		a.Extend(1)
		a.Release(a.End())
	}))
	held := a.Extend(1)
	a.Close()
	require.NotSame(t, &held[0], &b.Extend(1)[0])
}

// streamByte is what a stream holds at an offset.
func streamByte(stream int, offset int64) byte { return byte(int64(stream)*97 + offset%251) }

func TestPoolKeepsItsBooks(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pool, buffers := open(t, rapid.Int64Range(16<<10, 256<<10).Draw(t, "budget"), 1<<rapid.IntRange(6, 16).Draw(t, "segment bits"), 4)
		pools := []*Pool{pool, pool.Divide(0)}
		promised := make([]int64, len(buffers))
		anyBuffer, anySize := rapid.IntRange(0, len(buffers)-1), rapid.Int64Range(0, 200<<10)
		withBuffer := func(action func(t *rapid.T, i int, b *Buffer)) func(*rapid.T) {
			return func(t *rapid.T) {
				i := anyBuffer.Draw(t, "buffer")
				action(t, i, &buffers[i])
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"reserve": withBuffer(func(t *rapid.T, i int, b *Buffer) {
				b.Prove(anySize.Draw(t, "moved"))
				b.Reserve(anySize.Draw(t, "want"), promised[i])
				require.GreaterOrEqual(t, b.End()+b.Spare(), promised[i])
				promised[i] = max(promised[i], b.End()+rapid.Int64Range(0, b.Spare()).Draw(t, "promise"))
			}),
			"extend": withBuffer(func(t *rapid.T, i int, b *Buffer) {
				start, spare := b.End(), b.Spare()
				data := b.Extend(anySize.Draw(t, "size"))
				require.Equal(t, spare > 0, len(data) > 0)
				for j := range data {
					data[j] = streamByte(i, start+int64(j))
				}
			}),
			"release": withBuffer(func(t *rapid.T, _ int, b *Buffer) {
				offset := rapid.Int64Range(b.start, b.End()).Draw(t, "offset")
				b.Release(offset)
				require.LessOrEqual(t, b.start, offset)
			}),
			"read": withBuffer(func(t *rapid.T, i int, b *Buffer) {
				for at := rapid.Int64Range(b.start, b.End()).Draw(t, "from"); at < b.End(); {
					span := b.Span(at, b.End())
					require.Equal(t, streamByte(i, at), span[0])
					at += int64(len(span))
					require.Equal(t, streamByte(i, at-1), span[len(span)-1])
				}
			}),
			"reopen": withBuffer(func(_ *rapid.T, i int, b *Buffer) {
				b.Close()
				b.Close()
				opened, _ := pools[i%2].Open(1)
				*b, promised[i] = opened[0], 0
			}),
			"": func(t *rapid.T) {
				var reserved, allocated int64
				for i := range buffers {
					require.GreaterOrEqual(t, buffers[i].Spare(), int64(0))
					reserved, allocated = reserved+buffers[i].reserved, allocated+buffers[i].Held()
				}
				for _, s := range pool.free {
					for ; s != nil; s = s.next {
						allocated += int64(len(s.data))
					}
				}
				require.Equal(t, reserved, pool.Used())
				require.Equal(t, allocated, pool.allocated)
				require.LessOrEqual(t, max(reserved, allocated), pool.Budget())
			},
		})
		for i := range buffers {
			buffers[i].Close()
		}
		require.Zero(t, pool.Used())
	})
}

func TestSealedBuilderTakesNoMore(t *testing.T) {
	var b BufferBuilder
	require.Zero(t, b.Append([]byte("x")))
	b.Reset(make([]byte, 4))
	require.Equal(t, 2, b.Append([]byte("ab")))
	b.Seal()
	require.Zero(t, b.Append([]byte("c")))
	require.EqualValues(t, 2, b.Position())
}

func TestConsumerSeesOnlyCommittedBytes(t *testing.T) {
	const total = 50_000
	_, buffers := open(t, 1<<20, 256, 1)
	var (
		mu      sync.Mutex
		builder BufferBuilder
		writer  sync.WaitGroup
	)
	consumer := NewBufferConsumer(buffers[0], &builder)
	writer.Go(func() {
		for at := int64(0); at < total; {
			if builder.Append([]byte{streamByte(0, at)}) == 1 {
				at++
				continue
			}
			mu.Lock()
			consumer.Refill(256)
			mu.Unlock()
			runtime.Gosched()
		}
	})
	wrong := 0
	for at := int64(0); at < total; runtime.Gosched() {
		mu.Lock()
		if committed := consumer.Committed(); at < committed {
			for _, got := range consumer.Span(at, committed) {
				if got != streamByte(0, at) {
					wrong++
				}
				at++
			}
			consumer.Release(at)
		}
		mu.Unlock()
	}
	writer.Wait()
	assert.Zero(t, wrong)
}
