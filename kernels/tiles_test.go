package kernels_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/device/cpujob"
	"github.com/tadpole/tadpole/internal/loop"
	"github.com/tadpole/tadpole/internal/testing/suite"
	"github.com/tadpole/tadpole/internal/testing/suite/sample"
	"github.com/tadpole/tadpole/tensor"
)

// inFOrder feeds distinct numbers of that shape, with the first axis contiguous.
func inFOrder[T float32 | int64](c *sample.Case, dims ...int) *graph.Node {
	size, reversed, axes := 1, make([]int, len(dims)), make([]int, len(dims))
	for i, length := range dims {
		size, reversed[len(dims)-1-i], axes[i] = size*length, length, len(dims)-1-i
	}
	values := make([]T, size)
	for i := range values {
		values[i] = T(i)
	}
	return c.Feed(tensor.Of(values, reversed...).Transpose(axes...))
}

func TestOperandsInFOrder(t *testing.T) {
	order := func(c *sample.Case, n int) *graph.Node { return c.Feed(tensor.Of(rand.New(rand.NewPCG(1, 2)).Perm(n))) }
	small := cpujob.Tuning{L1: 2048, L2: 32 << 10, Stream: 1, WriteBuffer: 200, Call: 512}
	for name, build := range map[string]func(*sample.Case) *graph.Node{
		"columns":         func(c *sample.Case) *graph.Node { return inFOrder[float32](c, 141, 275).Shuffle(order(c, 275), 1) },
		"aligned columns": func(c *sample.Case) *graph.Node { return inFOrder[float32](c, 70, 160).Shuffle(order(c, 160), 1) },
		"few columns":     func(c *sample.Case) *graph.Node { return inFOrder[float32](c, 141, 3).Shuffle(order(c, 3), 1) },
		"wide elements":   func(c *sample.Case) *graph.Node { return inFOrder[int64](c, 37, 45).Shuffle(order(c, 45), 1) },
		"the last of 3":   func(c *sample.Case) *graph.Node { return inFOrder[float32](c, 9, 21, 37).Shuffle(order(c, 37), 2) },
		"the middle of 3": func(c *sample.Case) *graph.Node { return inFOrder[float32](c, 19, 7, 37).Shuffle(order(c, 7), 1) },
		"computed indices": func(c *sample.Case) *graph.Node {
			return inFOrder[float32](c, 50, 99).Take(order(c, 43).Add(c.Graph.Iota(43)), 1).Neg()
		},
		"summed columns": func(c *sample.Case) *graph.Node { return inFOrder[int64](c, 21, 45).Take(order(c, 37), 1).Sum(0) },
		"several passes": func(c *sample.Case) *graph.Node {
			x := inFOrder[int64](c, 5, 29, 75)
			return x.Sub(x.Max(2).Unsqueeze(2))
		},
		"a short axis": func(c *sample.Case) *graph.Node { return inFOrder[float32](c, 6, 5, 11, 48).Neg() },
	} {
		t.Run(name, func(t *testing.T) {
			for _, emitter := range machineEmitters() {
				for _, tuning := range []cpujob.Tuning{cpujob.HostTuning(), small} {
					c := sample.New()
					c.Fetch(build(c))
					if err := suite.Check(c, suite.FencedTuned(emitter, tuning)); err != nil {
						t.Errorf("%s, %+v: %v", emitter, tuning, err)
					}
				}
			}
		})
	}
}

func TestGatheredColumnsAreTransposedInTiles(t *testing.T) {
	for _, emitter := range machineEmitters() {
		source := checkedSource(t, emitter, func(x feeder) *graph.Node {
			columns := x(40, 50).Transpose()
			return columns.Take(x(40).Abs().Mul(columns.Graph().Scalar(0.5)).Cast(tensor.Int64), 1)
		}, func(*loop.Kernel) {})
		if !strings.Contains(source, "transpose a tile") {
			t.Errorf("%s gathers lane by lane:\n%s", emitter, source)
		}
	}
}
