package operators_test

import (
	"context"
	"fmt"
	"log"
	"strconv"
	"time"

	"github.com/sluice/sluice/operators"
)

func mustRun(job *operators.Job) operators.Result {
	result, err := operators.Run(context.Background(), job, operators.RunConfig{Parallelism: 1})
	if err != nil {
		log.Fatal(err)
	}
	return result
}

func ExampleMapBatch() {
	job := operators.NewJob("parse")
	lines := operators.FromSlice(job, []string{"1", "two", "3"})
	bad := job.Counter("bad_rows")
	numbers := operators.MapBatch(lines, func(dst []int, src []string) ([]int, error) {
		for _, line := range src {
			if n, err := strconv.Atoi(line); err == nil {
				dst = append(dst, n)
			} else {
				bad.Add(1)
			}
		}
		return dst, nil
	})
	operators.Print(numbers)
	fmt.Println(mustRun(job).Counters)
	// Output:
	// 1
	// 3
	// map[bad_rows:1]
}

func lookUp(_ context.Context, id int64) (string, error) { return fmt.Sprint("customer ", id), nil }

func ExampleMapAsync() {
	job := operators.NewJob("enrich")
	ids := operators.Sequence(job, 1, 2)
	names := operators.MapAsync(ids, 64, func(ctx context.Context, id int64) (string, error) {
		return lookUp(ctx, id) // up to 64 of these are under way in each subtask
	})
	operators.Print(names)
	mustRun(job)
	// Output:
	// customer 1
	// customer 2
}

// bulkSink sends its rows once a second, and at the end.
type bulkSink struct{ rows []string }

func (s *bulkSink) Setup(task *operators.TaskContext) error {
	task.Every(time.Second, s.Finish)
	return nil
}

func (s *bulkSink) Collect(row string) error {
	s.rows = append(s.rows, row)
	return nil
}

func (s *bulkSink) Finish() error {
	for _, row := range s.rows {
		fmt.Println(row)
	}
	s.rows = s.rows[:0]
	return nil
}

func (s *bulkSink) Cleanup() error { return nil }

func ExampleTaskContext_Every() {
	job := operators.NewJob("bulk")
	operators.AddSink(operators.FromSlice(job, []string{"a", "b"}), "bulk", func() operators.Sink[string] { return &bulkSink{} })
	mustRun(job)
	// Output:
	// a
	// b
}
