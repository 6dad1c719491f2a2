package cpu_test

import (
	"context"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tadpole/tadpole/backends/cpu"
	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/array"
	"github.com/tadpole/tadpole/internal/box"
	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/internal/testing/suite"
	"github.com/tadpole/tadpole/internal/testing/suite/sample"
	"github.com/tadpole/tadpole/kernels"
	"github.com/tadpole/tadpole/planner"
	"github.com/tadpole/tadpole/tensor"
)

// A chain draws graphs whose steps hand on temporaries that are larger than their feeds.
type chain struct {
	*sample.Case
	random *rand.Rand
	feeds  []*graph.Node
}

func (c *chain) between(low, high int) int { return low + c.random.IntN(high-low+1) }
func (c *chain) oneIn(n int) bool          { return c.random.IntN(n) == 0 }

func (c *chain) feed(dims ...int) *graph.Node {
	c.feeds = append(c.feeds, c.Feed(normal(c.random, dims...)))
	return c.feeds[len(c.feeds)-1]
}

func (c *chain) attention() *graph.Node {
	batch, keyHeads, queries, width := c.between(1, 3), c.between(1, 3), c.between(1, 30), c.between(1, 3*c.between(1, 3))
	heads, keys := keyHeads*c.between(1, 2), queries+c.between(0, 20)
	o := &graph.AttentionOptions{Causal: c.oneIn(2)}
	if c.oneIn(3) {
		o.Mask = c.feed([][]int{{keys}, {queries, keys}, {batch, 1, 1, keys}}[c.between(0, 2)]...)
	}
	q := c.feed(batch, heads, queries, width)
	if c.oneIn(2) {
		q = c.feed(batch, queries, heads, width).Transpose(0, 2, 1, 3)
	}
	y := graph.Attention(q, c.feed(batch, keyHeads, keys, width), c.feed(batch, keyHeads, keys, c.between(1, 9)), o)
	if c.oneIn(2) {
		return y.Transpose(0, 2, 1, 3).Reshape(batch, queries, -1)
	}
	return y
}

func (c *chain) perceptron() *graph.Node {
	width, hidden := c.between(2, 9), c.between(8, 40)
	x := c.feed(c.between(1, 3), c.between(5, 40), width)
	h := x.MatMul(c.feed(width, hidden)).Add(c.feed(hidden)).Tanh()
	switch c.between(0, 5) {
	case 0:
		h = h.Softmax(c.between(0, 2))
	case 1:
		h = h.Sub(h.Slice(1, 0, 1)) // every tile would need the first
	case 2:
		h = h.Step(c.between(0, 2), -1)
	case 3:
		h = h.Dropout(c.Graph.Key(1), 0.25)
	}
	return h.MatMul(c.feed(hidden, width)).Add(x)
}

func (c *chain) convolutions() *graph.Node {
	channels := c.between(1, 4)
	x := c.feed(c.between(1, 5), channels, c.between(6, 14), c.between(6, 10))
	for range c.between(2, 3) {
		out, size, groups := c.between(2, 12), 1+2*c.between(0, 1), 1
		if c.oneIn(3) {
			out, groups = channels, channels
		}
		x = x.Conv(c.feed(out, channels/groups, size, size), &graph.ConvOptions{Same: true, Groups: groups}).Tanh()
		if channels = out; c.oneIn(4) {
			x = x.AveragePool([]int{2, 1}, &graph.PoolOptions{Same: true})
		}
	}
	return x
}

func planFor(t rapid.TB, c *sample.Case, target plan.Target) *plan.Plan {
	made, err := planner.Make(context.Background(), new(c.Request(target)))
	if err != nil {
		t.Fatal(err)
	}
	return box.Open((*box.Box[plan.Plan])(made))
}

func tiledSteps(t rapid.TB, c *sample.Case, target plan.Target) (tiled int, temporaries int) {
	p := planFor(t, c, target)
	return len(slices.DeleteFunc(slices.Clone(p.Steps), func(s *plan.Step) bool { return s.Tiling == nil })), p.ArenaBytes
}

func TestTiledStepsAreRight(t *testing.T) {
	suite.Configure(t, 200, 500)
	drawn, tiled := 0, 0
	rapid.Check(t, func(t *rapid.T) {
		c := &chain{Case: sample.New(), random: rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))}
		y := []func() *graph.Node{c.attention, c.attention, c.perceptron, c.convolutions}[c.between(0, 3)]()
		if c.Fetch(y); c.oneIn(2) {
			c.Fetch(graph.Grad(y.Square().Sum(), c.feeds...)...)
		}
		target, emitters := eagerTiles(), kernels.Emitters()
		target.Cached = 8 << c.between(0, 6)
		if err := suite.Check(c.Case, suite.FencedFor(emitters[c.random.IntN(len(emitters))], target)); err != nil {
			t.Fatal(err)
		}
		steps, _ := tiledSteps(t, c.Case, target)
		drawn, tiled = drawn+1, tiled+min(steps, 1)
	})
	if tiled < drawn/4 {
		t.Errorf("only %d of %d cases ran in tiles", tiled, drawn)
	}
}

func TestAttentionTakesLinearMemory(t *testing.T) {
	const heads, width = 4, 32
	for _, length := range []int{700, 1024, 1100, 1300, 1500, 2039, 125 * strconv.IntSize} {
		for layers := range 3 {
			c := sample.New()
			x := c.Graph.Input("x", tensor.Float32, heads, length, width)
			c.Given = []sample.Given{{Node: x, Placement: sample.Placement{Layout: array.RowMajor([]int{heads, length, width})}}}
			y := graph.Attention(x, x, x, nil)
			for range layers {
				y = graph.Attention(y, y.Tanh(), y.Sigmoid(), &graph.AttentionOptions{Causal: true}).LayerNorm(1e-5, -1).GeluTanh()
			}
			for _, output := range []*graph.Node{y, graph.Grad(y.Square().Sum(), x)[0]} {
				c.Outputs = []*graph.Node{output}
				_, bytes := tiledSteps(t, c, kernels.Target(kernels.Emitters()[0]))
				if bytes > 12*(1+layers)*heads*length*width*tensor.Float32.Size() {
					t.Errorf("%d more layers of length %d take %d bytes of temporaries", layers, length, bytes)
				}
			}
		}
	}
}

func TestDropoutRunsInTiles(t *testing.T) {
	const heads, length, width = 4, 2048, 32
	c := &chain{Case: sample.New(), random: rand.New(rand.NewPCG(1, 2))}
	x := c.feed(heads, length, width)
	y := x.MatMul(x.Transpose(0, 2, 1)).Softmax(2).Dropout(c.Graph.Key(1), 0.1).MatMul(x)
	c.Fetch(graph.Grad(y.Square().Sum(), x)...)
	for _, emitter := range kernels.Emitters() {
		most := 12 * heads * length * width * tensor.Float32.Size()
		if emitter != "avx512" { // the others' plans keep the mask for the gradient, at a byte for each score
			most += heads * length * length
		}
		if _, bytes := tiledSteps(t, c.Case, kernels.Target(emitter)); bytes > most {
			t.Errorf("on %s it takes %d bytes of temporaries", emitter, bytes)
		}
	}
}

func TestWorkersShareTiles(t *testing.T) {
	if testing.Short() {
		t.Skip("the naive evaluator is slow at sizes that outgrow the cache")
	}
	c := &chain{Case: sample.New(), random: rand.New(rand.NewPCG(3, 4))}
	c.Fetch(graph.Attention(c.feed(5, 601, 2), c.feed(5, 613, 2), c.feed(5, 613, 2), &graph.AttentionOptions{Causal: true}))
	emitter := kernels.Emitters()[0]
	if tiled, _ := tiledSteps(t, c.Case, kernels.Target(emitter)); tiled == 0 {
		t.Error("no step runs in tiles")
	}
	if err := suite.Check(c.Case, cpu.NewDevice(1, emitter), cpu.NewDevice(5, emitter)); err != nil {
		t.Error(err)
	}
}

// eagerTiles returns a target that tiles tiny graphs.
func eagerTiles() plan.Target {
	target := suite.Eager()
	target.LongestTAD = 1 << 20
	return target
}

// Tiles read their positions from a constant, which is the only kind that a body's step does not pass in.
func TestBodiesRunInTiles(t *testing.T) {
	c := &chain{Case: sample.New(), random: rand.New(rand.NewPCG(5, 6))}
	const length = 24
	x, places := c.feed(1, length, 3), c.Graph.Iota(length)
	last, _ := graph.Scan([]*graph.Node{x}, []*graph.Node{c.Graph.Iota(2)}, func(state, ahead []*graph.Node) (next, y []*graph.Node) {
		seen := places.Sub(ahead[0]).LessEqual(places.Unsqueeze(1))
		return []*graph.Node{graph.Attention(state[0], x, x, &graph.AttentionOptions{Mask: seen})}, nil
	})
	c.Fetch(last...)
	emitter := kernels.Emitters()[0]
	if err := suite.Check(c.Case, cpu.NewDeviceFor(2, emitter, eagerTiles()), suite.FencedFor(emitter, eagerTiles())); err != nil {
		t.Error(err)
	}
}

// A pointer outside every allocation stops the program, if the collector happens to see it.
func TestTilesStartInsideTheirBuffers(t *testing.T) {
	for axis := range 2 {
		c := &chain{Case: sample.New(), random: rand.New(rand.NewPCG(7, 8))}
		x := c.feed(2, 24, 3)
		c.Fetch(graph.Attention(x.Step(axis, -1), x, x, nil))
		for _, s := range planFor(t, c.Case, eagerTiles()).Steps {
			for tile := 1; tile < s.Tiling.Tiles(); tile++ {
				for i, b := range s.Buffers {
					if offset := s.Tiling.Offset(i, tile); offset < 0 || offset >= b.Len() {
						t.Fatalf("tile %d starts at element %d of %d", tile, offset, b.Len())
					}
				}
			}
		}
	}
}

// The gradient of Max looks for the elements that equal it, and would find none in a product that rounded differently.
func TestAComparedProductIsComputedOnce(t *testing.T) {
	for _, compared := range []bool{false, true} {
		c := &chain{Case: sample.New(), random: rand.New(rand.NewPCG(9, 10))}
		a, b := c.feed(3, 25, 3), c.feed(3, 25, 3)
		scores := a.MatMul(b.Transpose(0, 2, 1))
		y := scores.LogSumExp(2)
		if compared {
			y = scores.Max(2)
		}
		for range 60 { // so that the gradient comes much later
			y = y.Sin()
		}
		c.Fetch(graph.Grad(y.Sum(), a, b)...)
		var passes strings.Builder
		p := (*planner.Plan)(box.New(*planFor(t, c.Case, eagerTiles())))
		if err := p.WritePasses(t.Context(), &passes); err != nil || strings.Contains(passes.String(), "== recompute") == compared {
			t.Errorf("where compared is %v the passes are\n%v%v", compared, &passes, err)
		}
	}
}
