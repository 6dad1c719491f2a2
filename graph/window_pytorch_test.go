package graph_test

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/tensor"
)

// A torchCall is a line of testdata/windows.jsonl.
type torchCall struct {
	Op       string
	Operands [][]int
	Options  json.RawMessage
	Shape    []int
	// Sums holds the digest of the result, and then that of the gradient by each operand.
	Sums [][]float64
}

func decoded[T any](t *testing.T, text []byte) *T {
	value := new(T)
	if err := json.Unmarshal(text, value); err != nil {
		t.Fatal(err)
	}
	return value
}

func (c *torchCall) apply(t *testing.T, xs []node) node {
	lists := decoded[struct{ Size, Pads []int }](t, c.Options)
	switch c.Op {
	case "Conv":
		return xs[0].Conv(xs[1], decoded[graph.ConvOptions](t, c.Options))
	case "ConvTranspose":
		return xs[0].ConvTranspose(xs[1], decoded[graph.ConvOptions](t, c.Options))
	case "MaxPool":
		return xs[0].MaxPool(lists.Size, decoded[graph.PoolOptions](t, c.Options))
	case "AveragePool":
		return xs[0].AveragePool(lists.Size, decoded[graph.PoolOptions](t, c.Options))
	case "Resize":
		return xs[0].Resize(decoded[graph.ResizeOptions](t, c.Options), lists.Size)
	}
	pads := map[string]func(node, int, any, any) node{"PadReflect": node.PadReflect, "PadEdge": node.PadEdge, "PadWrap": node.PadWrap}
	return pads[c.Op](xs[0], -1, lists.Pads[0], lists.Pads[1])
}

// torchNumbers and torchDigest are numbers and digest of testdata/windows.py.
func torchNumbers(k int, dims []int) *tensor.Tensor {
	values := make([]float64, count(dims))
	for i := range int64(len(values)) {
		values[i] = float64((i*i*7+i*13+int64(k)*29)%101%9-4) / 2
	}
	return tensor.Of(values, dims...)
}

func torchDigest(values []float64) []float64 {
	sums := make([]float64, 3)
	for k := range sums {
		for i, v := range values {
			sums[k] += v * math.Sin(float64((i+1)*(k+1)))
		}
	}
	return sums
}

func TestWindowsAndTheirGradientsArePyTorchs(t *testing.T) {
	text, err := os.ReadFile("testdata/windows.jsonl")
	if len(text) == 0 {
		t.Fatal("there are no cases", err)
	}
	for number, line := range slices.Collect(strings.Lines(string(text))) {
		c := decoded[torchCall](t, []byte(line))
		t.Run(fmt.Sprint(c.Op, " on line ", number+1), func(t *testing.T) {
			g := graph.New()
			var xs []node
			var feeds []graph.Arg
			for k, dims := range c.Operands {
				declared := []any{dims}
				if k == 0 && number%2 == 1 {
					declared = []any{"n", dims[1], "depth", "height", "width"}[:len(dims)]
				}
				xs = append(xs, g.Input(fmt.Sprint(k), f64, declared...))
				feeds = append(feeds, xs[k].From(torchNumbers(k, dims)))
			}
			y := c.apply(t, xs)
			if got := eval(t, y, feeds...).Shape(); !slices.Equal(got, c.Shape) {
				t.Fatalf("the shape is %v, want %v", got, c.Shape)
			}
			grads := graph.Grad(y.Mul(g.Const(torchNumbers(2, c.Shape))).Sum(), xs...)
			for i, n := range append([]node{y}, grads...) {
				near(t, torchDigest(floats(t, n, feeds...)), c.Sums[i], 1e-10)
			}
		})
	}
}
