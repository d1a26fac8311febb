package operators_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/sluice/sluice/operators"
)

// wordSpout is a Source with one split for each sentence.
type wordSpout struct{}

func (wordSpout) Splits(*operators.TaskContext) ([]operators.Split, error) {
	return []operators.Split{{Name: "open the gate"}, {Name: "mind the flood"}}, nil
}

func (wordSpout) Read(_ *operators.TaskContext, split operators.Split, out operators.Collector[string]) error {
	for word := range strings.FieldsSeq(split.Name) {
		if err := out.Collect(word); err != nil {
			return err
		}
	}
	return nil
}

// exclaimBolt is a ChainedDriver. Each subtask has its own.
type exclaimBolt struct {
	subtask int
	out     operators.Collector[string]
}

func (b *exclaimBolt) Setup(task *operators.TaskContext, out operators.Collector[string]) error {
	b.subtask, b.out = task.Subtask(), out
	return nil
}

func (b *exclaimBolt) Collect(word string) error {
	return b.out.Collect(fmt.Sprintf("%d: %s!!!", b.subtask, word))
}

func (b *exclaimBolt) Finish() error  { return nil }
func (b *exclaimBolt) Cleanup() error { return nil }

// Storm's starter topology: one spout, shuffled to three bolts.
func Example_storm() {
	job := operators.NewJob("exclamation")
	words := operators.AddSource(job, "words", func() operators.Source[string] { return wordSpout{} }).Parallelism(1)
	loud := operators.Apply(words.Rebalance(), operators.Operator[string, string]{
		Name:    "exclaim",
		Chained: func() operators.ChainedDriver[string, string] { return &exclaimBolt{} },
	}).Parallelism(3)
	operators.Print(loud).Parallelism(3)

	if _, err := operators.Run(context.Background(), job, operators.RunConfig{}); err != nil {
		log.Fatal(err)
	}
	// Unordered output:
	// 0: open!!!
	// 1: the!!!
	// 2: gate!!!
	// 0: mind!!!
	// 1: the!!!
	// 2: flood!!!
}
