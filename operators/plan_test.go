package operators_test

import (
	"encoding/json"
	"iter"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/serializer"
)

func TestSettingsShapeTheChains(t *testing.T) {
	job := operators.NewJob("chains")
	a := operators.Sequence(job, 0, 1).Name("a")
	b := operators.Map(a, plusOne).Name("b")
	operators.Print(a)
	c := operators.Map(b, plusOne).Name("c").StartNewChain()
	d := operators.Map(operators.Map(c, plusOne), plusOne).Name("d").DisableChaining()
	e := operators.Map(operators.Map(d, plusOne), plusOne).Name("e").Group("far")
	operators.Print(operators.Map(e, plusOne).Name("f").Parallelism(1))

	plan, err := job.Plan(2, 2)
	require.NoError(t, err)
	var got []string
	for _, vertex := range plan.Job.Vertices {
		got = append(got, vertex.Name+" in "+vertex.Group)
	}
	assert.Equal(t, []string{
		"a -> b -> print in default", "c -> map in default", "d in default", "map in default", "e in far", "f in far", "print in far",
	}, got)

	job.DisableChaining()
	plan, err = job.Plan(2, 2)
	require.NoError(t, err)
	assert.Len(t, plan.Job.Vertices, len(plan.Stream.Nodes))
}

func TestMistakesAreRefusedBeforeTheJobRuns(t *testing.T) {
	pointers := func(s numbers) operators.Stream[*int64] {
		return operators.Map(s, func(v int64) (*int64, error) { return &v, nil })
	}
	boxed := func(s numbers) operators.Stream[any] {
		return operators.Map(s, func(v int64) (any, error) { return v, nil })
	}
	for want, build := range map[string]func(*operators.Job, numbers){
		"is a pointer":               func(_ *operators.Job, s numbers) { operators.KeyBy(pointers(s), same[*int64]) },
		`from "map" to "print"`:      func(_ *operators.Job, s numbers) { operators.Print(boxed(s).Rebalance()) },
		"needs equal parallelism":    func(_ *operators.Job, s numbers) { operators.Print(s.Forward()).Parallelism(3) },
		"must be from 1 to 32768":    func(_ *operators.Job, s numbers) { s.Parallelism(0) },
		"parallelism can only be 1":  func(job *operators.Job, _ numbers) { operators.StdinLines(job).Parallelism(2) },
		"cannot have -1 supersteps":  func(_ *operators.Job, s numbers) { operators.Iterate(s, -1, same[numbers]) },
		"neither a Driver nor":       func(_ *operators.Job, s numbers) { operators.Apply(s, operators.Operator[int64, int64]{}) },
		"needs at least one path":    func(job *operators.Job, _ numbers) { operators.TextLines(job) },
		"needs the name of a folder": func(_ *operators.Job, s numbers) { operators.WriteLines(s, "") },
		"a stream of another job": func(_ *operators.Job, s numbers) {
			operators.Print(s.Union(operators.Sequence(operators.NewJob("other"), 0, 1)))
		},
		"out is used by two operators": func(_ *operators.Job, s numbers) {
			operators.WriteLines(s, "out")
			operators.WriteLines(s, "./out/")
		},
		"cannot be in the body": func(_ *operators.Job, s numbers) {
			operators.Iterate(s, 2, func(step numbers) numbers { operators.WriteLines(step, "out"); return step })
		},
		"an iteration that has ended": func(_ *operators.Job, s numbers) {
			operators.Iterate(s, 2, func(step numbers) numbers { s = step; return step })
			operators.Print(s)
		},
	} {
		job := operators.NewJob("wrong")
		build(job, operators.Sequence(job, 0, 1))
		_, err := job.Plan(2, 1)
		assert.ErrorContains(t, err, want)
	}
}

type jsonCodec[T any] struct{}

func (jsonCodec[T]) Append(dst []byte, v T) ([]byte, error) {
	data, err := json.Marshal(v)
	return append(dst, data...), err
}

func (jsonCodec[T]) Decode(src []byte) (v T, err error) {
	err = json.Unmarshal(src, &v)
	return v, err
}

func TestACodecIsNeededOnlyAtAnExchangeAndOnlyOnce(t *testing.T) {
	lists := [][]string{{"a"}, {"a", "b"}}
	type stream = operators.Stream[[]string]
	assert.Equal(t, lists, mustCollect(t, parallel(2), func(job *operators.Job) stream { return operators.FromSlice(job, lists) }))
	assert.ElementsMatch(t, lists, mustCollect(t, parallel(2), func(job *operators.Job) stream {
		return operators.Iterate(operators.FromSlice(job, lists).Codec(jsonCodec[[]string]{}), 2, stream.Rebalance)
	}))
}

func TestABorrowedCodecIsRefused(t *testing.T) {
	plan := func(codec serializer.Codec[string]) error {
		job := operators.NewJob("codec")
		operators.Print(operators.FromSlice(job, []string{"a"}).Codec(codec).Rebalance())
		_, err := job.Plan(2, 1)
		return err
	}
	require.NoError(t, plan(serializer.String()))
	require.ErrorContains(t, plan(serializer.Borrowed(serializer.String())), `operator "slice" cannot use a Borrowed codec`)
}

func TestParallelismOfACombinerReachesTheIterationBeforeIt(t *testing.T) {
	job := operators.NewJob("follows")
	result := operators.KeyBy(operators.Iterate(operators.Sequence(job, 0, 1), 2, same[numbers]), same[int64])
	operators.Combine(result, func(int64, iter.Seq[int64], operators.Collector[int64]) error { return nil }).Stream().Parallelism(5)
	plan, err := job.Plan(2, 1)
	require.NoError(t, err)
	assert.Equal(t, 5, plan.Stream.Nodes[len(plan.Stream.Nodes)-1].Parallelism)
}
