package operators_test

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/sluice/sluice/operators"
)

type Point struct{ X, Y float64 }

// A Cluster is the sum of the points that are nearest to a centroid.
type Cluster struct {
	Centroid, Sum Point
	Points        float64
}

func (c Cluster) Mean() Point { return Point{c.Sum.X / c.Points, c.Sum.Y / c.Points} }

func distance(a, b Point) float64 { return math.Hypot(a.X-b.X, a.Y-b.Y) }

func nearestOf(centroids []Point) (func(Point) (Cluster, error), error) {
	return func(p Point) (Cluster, error) {
		nearest := slices.MinFunc(centroids, func(a, b Point) int { return cmp.Compare(distance(p, a), distance(p, b)) })
		return Cluster{nearest, p, 1}, nil
	}, nil
}

// k-means moves each centroid to the mean of its points, until none moves.
func ExampleIterateUntil() {
	job := operators.NewJob("k-means")
	points := operators.FromSlice(job, []Point{{0, 0}, {0, 2}, {2, 0}, {2, 2}, {10, 10}, {10, 14}, {14, 10}, {14, 14}})
	guesses := operators.FromSlice(job, []Point{{0, 0}, {1, 0.5}})

	centroids := operators.IterateUntil(guesses, 1000, func(step operators.Stream[Point]) (next operators.Stream[Point], moved operators.Stream[Cluster]) {
		assigned := operators.KeyBy(operators.MapWith(points, step, nearestOf), func(c Cluster) Point { return c.Centroid })
		clusters := operators.FinalReduce(assigned, func(a, b Cluster) (Cluster, error) {
			return Cluster{a.Centroid, Point{a.Sum.X + b.Sum.X, a.Sum.Y + b.Sum.Y}, a.Points + b.Points}, nil
		})
		next = operators.Map(clusters, func(c Cluster) (Point, error) { return c.Mean(), nil })
		moved = operators.Filter(clusters, func(c Cluster) (bool, error) { return distance(c.Centroid, c.Mean()) > 1e-9, nil })
		return next, moved
	})

	operators.Print(operators.SortBy(centroids, func(p Point) Point { return p }).Parallelism(1))
	if _, err := operators.Run(context.Background(), job, operators.RunConfig{Parallelism: 2}); err != nil {
		fmt.Println(err)
	}
	// Output:
	// {1 1}
	// {12 12}
}
