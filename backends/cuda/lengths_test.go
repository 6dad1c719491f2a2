package cuda

import (
	"math"
	"testing"

	"github.com/tadpole/tadpole/backends/cpu"
	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/tensor"
)

func TestAttentionServesNearbyLengthsWithOneModule(t *testing.T) {
	t.Parallel()
	const width = 8
	g := graph.New()
	x := g.Input("x", tensor.Float32, 1, 4, "length", width)
	y := x
	for range 3 {
		shared := y.Slice(1, 0, 2)
		y = graph.Attention(y, shared, shared, &graph.AttentionOptions{Causal: true}).Add(y).LayerNorm(1e-5, -1)
	}
	gradient := graph.Grad(y.Tanh().Sum(), x)[0]
	r := openStandin(t, setup{})
	onGPU, onCPU := compile(t, r.runtime(t, g), outputs(gradient)), compile(t, newRuntime(t, g, cpu.New(nil)), outputs(gradient))

	loaded := 0
	for _, length := range []int{81, 87, 84} {
		feed := x.From(tensor.Of(smallNumbers(uint64(length), 4*length*width), 1, 4, length, width))
		var got, want tensor.Tensor
		check(t, onGPU.Run(t.Context(), feed, gradient.Into(&got)))
		check(t, onCPU.Run(t.Context(), feed, gradient.Into(&want)))
		wanted := elements[float32](t, &want)
		for i, value := range elements[float32](t, &got) {
			if !(math.Abs(float64(value-wanted[i])) < 1e-3) {
				t.Fatalf("at length %d, element %d is %v, want %v", length, i, value, wanted[i])
			}
		}
		if modules := r.standin.Calls("cuModuleLoadData"); loaded == 0 {
			loaded = modules
		} else if modules != loaded {
			t.Errorf("length %d loaded %d more modules", length, modules-loaded)
		}
	}
}
