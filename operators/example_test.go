package operators_test

import (
	"context"
	"fmt"
	"iter"
	"log"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice/sluice/operators"
)

func Example() {
	job := operators.NewJob("wordcount")
	lines := operators.FromSlice(job, []string{"to be or", "not to be"})
	words := operators.FlatMap(lines, func(line string, out operators.Collector[string]) error {
		for word := range strings.FieldsSeq(line) {
			if err := out.Collect(word); err != nil {
				return err
			}
		}
		return nil
	})
	byWord := operators.KeyBy(words, func(word string) string { return word })
	operators.Print(operators.FinalSum(byWord, func(string) int { return 1 }))

	if _, err := operators.Run(context.Background(), job, operators.RunConfig{Parallelism: 2}); err != nil {
		log.Fatal(err)
	}
	// Unordered output:
	// to	2
	// be	2
	// or	1
	// not	1
}

func ExampleMapPartition() {
	job := operators.NewJob("grep")
	lines := operators.FromSlice(job, []string{"disk 91% full", "all is well", "load at 7%"})
	found := operators.MapPartition(lines, func(_ *operators.TaskContext, lines iter.Seq[string], out operators.Collector[string]) error {
		percent := regexp.MustCompile(`\d+%`) // once for each subtask, as a connection would be
		for line := range lines {
			if match := percent.FindString(line); match != "" {
				if err := out.Collect(match); err != nil {
					return err
				}
			}
		}
		return nil
	})
	operators.Print(found)

	if _, err := operators.Run(context.Background(), job, operators.RunConfig{}); err != nil {
		log.Fatal(err)
	}
	// Unordered output:
	// 91%
	// 7%
}

func ExampleIterate() {
	job := operators.NewJob("iterate")
	result := operators.Iterate(operators.Sequence(job, 1, 3), 10, func(step operators.Stream[int64]) operators.Stream[int64] {
		return operators.Map(step, func(v int64) (int64, error) { return v + 1, nil })
	})
	var values []int64
	operators.Collect(result, &values)

	if _, err := operators.Run(context.Background(), job, operators.RunConfig{}); err != nil {
		log.Fatal(err)
	}
	slices.Sort(values)
	fmt.Println(values)
	// Output: [11 12 13]
}

func ExampleLeftJoin() {
	type order struct{ Customer, Item string }
	job := operators.NewJob("orders")
	customers := operators.FromSlice(job, []string{"north", "south"})
	orders := operators.FromSlice(job, []order{{"north", "valves"}, {"north", "gates"}})
	operators.Print(operators.LeftJoin(
		operators.KeyBy(customers, func(name string) string { return name }),
		operators.KeyBy(orders, func(o order) string { return o.Customer }),
		func(name string, o *order) (string, error) {
			if o == nil {
				return name + " ordered nothing", nil
			}
			return name + " ordered " + o.Item, nil
		}))

	if _, err := operators.Run(context.Background(), job, operators.RunConfig{}); err != nil {
		log.Fatal(err)
	}
	// Unordered output:
	// north ordered valves
	// north ordered gates
	// south ordered nothing
}
