package cpu_test

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/tadpole/tadpole/backends/cpu"
	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/testing/suite"
	"github.com/tadpole/tadpole/scheduler"
	"github.com/tadpole/tadpole/tensor"
)

func normal(random *rand.Rand, dims ...int) *tensor.Tensor {
	size := 1
	for _, length := range dims {
		size *= length
	}
	values := make([]float32, size)
	for i := range values {
		values[i] = float32(random.NormFloat64())
	}
	return tensor.Of(values, dims...)
}

// convolved returns y's elements as Float64, and the number of steps that it took.
func convolved(t rapid.TB, o *cpu.Options, y *graph.Node, feed graph.Arg) (values []float64, steps int) {
	y = y.Cast(tensor.Float64)
	rt := scheduler.New(y.Graph(), &scheduler.Options{Device: cpu.New(o)})
	defer rt.Close() //nolint:errcheck // the run reports any failure
	program, err := rt.Compile(graph.Func{Outputs: []*graph.Node{y}})
	if err != nil {
		t.Fatal(err)
	}
	var result tensor.Tensor
	p, err := program.Profile(context.Background(), feed, y.Into(&result))
	if err != nil {
		t.Fatal(err)
	}
	values, err = tensor.Data[float64](&result)
	if err != nil {
		t.Fatal(err)
	}
	return values, p.Directed().Nodes().Len()
}

// The suite's convolutions are too narrow for Winograd's transforms, so these are held to direct ones in Float64.
// docs/accuracy.md states the bound.
func TestWinogradKeepsItsBound(t *testing.T) {
	suite.Configure(t, 24, 400)
	worst, transformed := 0.0, 0
	rapid.Check(t, func(t *rapid.T) {
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		between := func(low, high int) int { return low + random.IntN(high-low+1) }
		in, out, spatial := between(48, 100), between(48, 100), between(1, 2)
		image, pads := []int{between(1, 3), in, between(200, 400)}, []int{between(0, 2), between(0, 2)}
		if spatial == 2 {
			image, pads = []int{image[0], in, between(12, 33), between(12, 33)}, append(pads, between(0, 2), between(0, 2))
		}
		taps, transposed := slices.Repeat([]int{3}, spatial), between(0, 3) == 0
		first, second := normal(random, append([]int{out, in}, taps...)...), normal(random, append([]int{out, out}, taps...)...)
		bias := normal(random, out)

		g := graph.New()
		x := g.Input("x", tensor.Float32, image)
		block := func(dtype tensor.DType) *graph.Node {
			y := x.Cast(dtype).Conv(g.Const(first).Cast(dtype), &graph.ConvOptions{Pads: pads})
			y = y.Add(g.Const(bias).Cast(dtype).Along(y, 1)).Relu()
			again := y.Conv
			if transposed {
				again = y.ConvTranspose
			}
			return again(g.Const(second).Cast(dtype), &graph.ConvOptions{Same: true}).Add(y)
		}
		feed, y := x.From(normal(random, image...)), block(tensor.Float32)
		got, steps := convolved(t, &cpu.Options{Portable: between(0, 7) == 0}, y, feed)
		want, directSteps := convolved(t, nil, block(tensor.Float64), feed)
		if steps > directSteps {
			transformed++
		}
		largest := max(slices.Max(want), -slices.Min(want))
		for i := range want {
			share := math.Abs(got[i]-want[i]) / largest
			if worst = max(worst, share); !(share <= 1e-5) {
				t.Fatalf("element %d is %v, not %v", i, got[i], want[i])
			}
		}
	})
	if t.Logf("the worst error is %.2g of the largest result", worst); transformed < 3 {
		t.Errorf("only %d cases were transformed", transformed)
	}
}

func TestDirectConvolutionsKeepANaNToItsWindows(t *testing.T) {
	const channels, side = 64, 32
	random := rand.New(rand.NewPCG(1, 2))
	image := normal(random, 1, channels, side, side)
	pixels, err := tensor.Data[float32](image)
	if err != nil {
		t.Fatal(err)
	}
	pixels[9*side+9] = float32(math.NaN())
	g := graph.New()
	x := g.Input("x", tensor.Float32, 1, channels, side, side)
	y := x.Conv(g.Const(normal(random, channels, channels, 3, 3)), nil)
	spoilt := func(o *cpu.Options) int {
		values, _ := convolved(t, o, y, x.From(image))
		return len(slices.DeleteFunc(values, func(v float64) bool { return !math.IsNaN(v) })) / channels
	}
	if direct, tiled := spoilt(&cpu.Options{DirectConvolutions: true}), spoilt(nil); direct != 9 || tiled <= 9 || tiled > 64 {
		t.Errorf("one NaN spoils %d positions directly and %d in tiles, want 9 and up to four tiles of 16", direct, tiled)
	}
}
