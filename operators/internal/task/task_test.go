package task_test

import (
	"context"
	"errors"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/netstack"
	"github.com/sluice/sluice/operators/internal/task"
	"github.com/sluice/sluice/serializer"
)

// A rig is a task under construction, in a synctest bubble.
type rig struct {
	*task.Task
	t        *testing.T
	ctx      context.Context
	cancel   context.CancelCauseFunc
	endpoint *netstack.Endpoint
	last     *task.Operator
	done     chan struct{}
}

func inBubble(t *testing.T, test func(*testing.T, *rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{Task: task.New(), t: t, done: make(chan struct{})}
		r.ctx, r.cancel = context.WithCancelCause(t.Context())
		var err error
		r.endpoint, err = netstack.New(netstack.Config{})
		require.NoError(t, err)
		defer r.endpoint.Close()
		test(t, r)
		r.cancel(nil)
		<-r.done
	})
}

type link = task.Link[int64]

func (r *rig) add(open func(op *task.Operator, out *link) task.Stage) *task.Operator {
	op := r.Add(r.last)
	op.Open = func(targets []task.Target) (task.Stage, error) {
		return open(op, task.Connect[int64](op, targets)), nil
	}
	op.OnFailure = func(cause error, _ string) error {
		r.cancel(cause)
		return context.Cause(r.ctx)
	}
	r.last = op
	return op
}

func (r *rig) head(run func(op *task.Operator, out *link) error) {
	r.add(func(op *task.Operator, out *link) task.Stage {
		return task.Stage{Run: func() error { return run(op, out) }}
	})
}

func (r *rig) chained(setUp func(op *task.Operator, out *link) func(int64) error) {
	r.add(func(op *task.Operator, out *link) task.Stage {
		return task.Stage{Entry: task.Entry[int64]{Collect: setUp(op, out)}}
	})
}

// relay heads the task with an operator that passes on what is sent to the channel.
func (r *rig) relay() chan<- int64 {
	input := make(chan int64)
	r.head(func(op *task.Operator, out *link) error {
		for {
			v, err := task.Receive(op, input)
			if err == nil {
				err = out.Collect(v)
			}
			if err != nil {
				return err
			}
		}
	})
	return input
}

// exchange ends the chain in a partition, and returns its reader.
func (r *rig) exchange(flush time.Duration) *netstack.RecordReader[int64] {
	r.Outputs = append(r.Outputs, &task.Output{
		From: r.last, Config: netstack.PartitionConfig{ID: "out", Subpartitions: 1, FlushInterval: flush},
		NewEntry: func(part *netstack.ResultPartition, _ int) any {
			return task.Entry[int64]{Collect: netstack.NewRecordWriter(part, serializer.Int64(), netstack.Forward[int64]()).Emit}
		},
	})
	gate, err := r.endpoint.NewInputGate(r.ctx, netstack.GateConfig{Sources: []netstack.Source{{Partition: "out"}}})
	require.NoError(r.t, err)
	return netstack.NewRecordReader(gate, serializer.Int64())
}

func (r *rig) start() {
	go func() {
		defer close(r.done)
		r.Run(r.ctx, r.endpoint)
	}()
	synctest.Wait()
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func arrived(reader *netstack.RecordReader[int64]) (values []int64) {
	synctest.Wait()
	for v, err := reader.TryNext(); err == nil; v, err = reader.TryNext() {
		values = append(values, v)
	}
	return values
}

func TestAQuietStreamIsFlushedAtOnceAndABusyOneIsNot(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		input := r.relay()
		reader := r.exchange(time.Hour)
		r.start()
		for v := range int64(10) {
			pass(5 * time.Millisecond)
			input <- v
			require.Equal(t, []int64{v}, arrived(reader))
		}
		sent := 0
		for v := range int64(50) {
			pass(100 * time.Microsecond)
			input <- v
			sent += len(arrived(reader))
		}
		assert.Less(t, sent, 5, "only until the task sees that the stream is busy")
		pass(time.Millisecond)
		assert.Len(t, arrived(reader), 50-sent, "the rest goes when the stream falls quiet")
	})
}

func TestFlushNeverHoldsEvenAQuietStream(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		input := r.relay()
		reader := r.exchange(netstack.FlushNever)
		r.start()
		input <- 0
		arrived(reader) // the record that opens a buffer may go at once
		input <- 1
		pass(time.Second)
		assert.Empty(t, arrived(reader))
	})
}

// ticking adds an operator that emits the number of its records every second.
func (r *rig) ticking() {
	r.chained(func(op *task.Operator, out *link) func(int64) error {
		var count int64
		op.Every(time.Second, func() error { return out.Collect(count) })
		return func(int64) error { count++; return nil }
	})
}

func TestTimersFireWhileTheHeadWaits(t *testing.T) {
	for name, run := range map[string]func(r *rig, op *task.Operator, out *link) error{
		"in the loop": func(_ *rig, op *task.Operator, out *link) error {
			_ = out.CollectBatch([]int64{7, 7})
			_, err := task.Receive(op, make(chan int))
			return err
		},
		"in its own code": func(r *rig, op *task.Operator, out *link) error {
			return op.RunUnattended(true, func() error {
				_ = out.CollectBatch([]int64{7, 7})
				<-r.ctx.Done()
				return nil
			})
		},
		"in a poll": func(_ *rig, op *task.Operator, out *link) error {
			_ = out.CollectBatch([]int64{7, 7})
			return op.Poll(nil, func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() })
		},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(t *testing.T, r *rig) {
				r.head(func(op *task.Operator, out *link) error { return run(r, op, out) })
				r.ticking()
				reader := r.exchange(time.Hour)
				r.start()
				pass(3 * time.Second)
				assert.Equal(t, []int64{2, 2, 2}, arrived(reader))
				require.NoError(t, r.ctx.Err())
			})
		})
	}
}

func TestMailWaitsUntilItsOperatorIsBetweenRecords(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		var order []string
		input := r.relay()
		note := func(what string) func() error { return func() error { order = append(order, what); return nil } }
		var later *task.Mail
		r.chained(func(op *task.Operator, out *link) func(int64) error {
			own := op.NewMail(note("own mail"))
			return func(v int64) error {
				own.Post()
				own.Post()
				later.Post()
				return errors.Join(out.Collect(v), note("between two results")(), out.Collect(v))
			}
		})
		r.chained(func(op *task.Operator, _ *link) func(int64) error {
			later = op.NewMail(note("mail behind it"))
			return func(int64) error { return note("result")() }
		})
		r.start()
		input <- 1
		synctest.Wait()
		assert.Equal(t, []string{"result", "mail behind it", "between two results", "result", "own mail"}, order)
	})
}

func TestMailThatHadToWaitIsNotForgottenByAHeadThatNeverWaits(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		records, ranAt := 0, 0
		r.head(func(_ *task.Operator, out *link) (err error) {
			for ; records < 10_000 && err == nil; records++ {
				err = out.Collect(0)
			}
			return err
		})
		r.chained(func(op *task.Operator, out *link) func(int64) error {
			mail := op.NewMail(func() error { ranAt = records; return nil })
			return func(v int64) error {
				if records == 5000 {
					mail.Post()
				}
				return out.Collect(v)
			}
		})
		r.start()
		assert.Equal(t, 5000, ranAt)
	})
}

func TestNoMailFollowsTheEndOfTheInput(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		r.head(func(*task.Operator, *link) error { return nil })
		var events []task.Event
		r.add(func(op *task.Operator, out *link) task.Stage {
			mail := op.NewMail(func() error { return errors.New("too late") })
			return task.Stage{Entry: task.Entry[int64]{Collect: out.Collect}, OnEvent: func(event task.Event) error {
				events = append(events, event)
				mail.Post()
				return nil
			}}
		})
		r.Supersteps = 2
		r.start()
		require.NoError(t, context.Cause(r.ctx))
		assert.Equal(t, []task.Event{{Kind: task.EndOfSuperstep}, {Kind: task.EndOfInput}}, events)
	})
}

func TestTimeIsSplitIntoBusyAndIdle(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		input := r.relay()
		r.chained(func(*task.Operator, *link) func(int64) error {
			return func(int64) error { time.Sleep(2 * time.Second); return nil }
		})
		r.start()
		pass(3 * time.Second)
		input <- 1
		pass(6 * time.Second)
		stats := r.Stats()
		assert.Equal(t, 2*time.Second, stats.Busy)
		assert.Equal(t, 7*time.Second, stats.Idle)
		assert.Equal(t, []task.Records{{Out: 1}, {In: 1}}, stats.Records)
	})
}

func TestAPollThatNeverWaitsDoesNotSpin(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		polls, start := 0, time.Now()
		r.head(func(op *task.Operator, _ *link) error {
			return op.Poll(nil, func(context.Context) error {
				if polls++; polls > 100 {
					return io.EOF
				}
				return nil
			})
		})
		r.start()
		<-r.done
		assert.Equal(t, 100*time.Millisecond, time.Since(start))
	})
}
