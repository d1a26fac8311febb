package main

import (
	"bufio"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"

	"github.com/sluice/sluice/operators"
)

const (
	steps        = 10
	damping      = 0.85
	edgesPerPage = 10
)

type edge struct{ From, To int64 }

// writeEdges gives every page a link in and a link out, so that none drops out of a join.
func writeEdges(path string) {
	random, pages := rand.New(rand.NewPCG(1, 1)), max(*size/edgesPerPage, 1)
	writeInput(path, func(w *bufio.Writer) {
		for i := range *size {
			if i < pages {
				fmt.Fprintln(w, i, (i+1)%pages)
			} else {
				fmt.Fprintln(w, random.IntN(pages), random.IntN(pages))
			}
		}
	})
}

func parseEdge(line string) (edge, error) {
	left, right, _ := strings.Cut(line, " ")
	from, fromErr := strconv.ParseInt(left, 10, 64)
	to, toErr := strconv.ParseInt(right, 10, 64)
	return edge{from, to}, errors.Join(fromErr, toErr)
}

func sluicePageRank() {
	type (
		degree = operators.Pair[int64, int64]
		rank   = operators.Pair[int64, float64]
	)
	byPage := func(ranks operators.Stream[rank]) operators.Keyed[int64, rank] {
		return operators.KeyBy(ranks, func(r rank) int64 { return r.Key })
	}
	job := operators.NewJob("pagerank")
	edges := operators.KeyBy(operators.Map(operators.TextLines(job, *input), parseEdge), func(e edge) int64 { return e.From })
	degrees := operators.FinalSum(edges, func(edge) int64 { return 1 })
	first := operators.Map(degrees, func(d degree) (rank, error) { return rank{Key: d.Key, Value: 1}, nil })
	operators.WriteLines(operators.Iterate(first, steps, func(ranks operators.Stream[rank]) operators.Stream[rank] {
		shares := operators.Join(byPage(ranks), operators.KeyBy(degrees, func(d degree) int64 { return d.Key }),
			func(r rank, d degree) (rank, error) { return rank{Key: r.Key, Value: r.Value / float64(d.Value)}, nil })
		given := operators.Join(byPage(shares), edges, func(share rank, e edge) (rank, error) { return rank{Key: e.To, Value: share.Value}, nil })
		sums := operators.FinalSum(byPage(given), func(r rank) float64 { return r.Value })
		return operators.Map(sums, func(r rank) (rank, error) { return rank{Key: r.Key, Value: 1 - damping + damping*r.Value}, nil })
	}), *output)
	runJob(job, operators.RunConfig{})
}

func readEdges() (edges []edge) {
	for line := range lines(*input) {
		edges = append(edges, must(parseEdge(string(line))))
	}
	return edges
}

// plainPageRank is one thread with maps. Like the job, it takes any numbers for pages.
func plainPageRank() {
	links, ranks := map[int64][]int64{}, map[int64]float64{}
	for _, e := range readEdges() {
		links[e.From], ranks[e.From] = append(links[e.From], e.To), 1
	}
	for range steps {
		sums := make(map[int64]float64, len(ranks))
		for page, targets := range links {
			share := ranks[page] / float64(len(targets))
			for _, target := range targets {
				sums[target] += share
			}
		}
		for page, sum := range sums {
			ranks[page] = 1 - damping + damping*sum
		}
	}
	writeOutput(func(w *bufio.Writer) {
		for page, rank := range ranks {
			fmt.Fprintf(w, "%d\t%v\n", page, rank)
		}
	})
}

// densePageRank is one thread with slices, which needs the pages to be numbered from 0.
func densePageRank() {
	edges, pages := readEdges(), int64(0)
	for _, e := range edges {
		pages = max(pages, e.From+1)
	}
	degrees, ranks, sums := make([]float64, pages), make([]float64, pages), make([]float64, pages)
	for _, e := range edges {
		degrees[e.From]++
		ranks[e.From] = 1
	}
	for range steps {
		for _, e := range edges {
			sums[e.To] += ranks[e.From] / degrees[e.From]
		}
		for page, sum := range sums {
			ranks[page], sums[page] = 1-damping+damping*sum, 0
		}
	}
	writeOutput(func(w *bufio.Writer) {
		for page, rank := range ranks {
			fmt.Fprintf(w, "%d\t%v\n", page, rank)
		}
	})
}
