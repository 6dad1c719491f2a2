// Package nn has the layers and losses of neural networks. A layer is a plain struct of variables with an Apply method,
// which only builds more graph:
//
//	hidden, output := nn.NewLinear(g, key, "fc1", 784, 256, nil), nn.NewLinear(g, key, "fc2", 256, 10, nil)
//	loss := nn.CrossEntropy(output.Apply(hidden.Apply(x).Relu()), labels, nil)
//
// Call it from the goroutine that builds the graph. Nil options mean the defaults, and options are copied.
//
// # Variables
//
// They have PyTorch's names, layouts and first values' distributions, so checkpoint.Restore loads a state dict as it is.
// The layer "blocks.0.fc" has the variable "blocks.0.fc.weight", within the current scope, and one with no name has "weight".
// Each variable splits the key by its full name, so one key serves a whole model and no two layers start alike.
// To share a variable between layers, assign one's field to the other's.
//
// # Dtypes
//
// Variables are Float32, unless the options give a DType. A layer returns the dtype of its operand, and casts its variables
// to that. So Float32 variables compute in BFloat16 if the operand is BFloat16, and still get Float32 gradients.
// Normalisations and losses work on halves in Float32, and round once.
//
// # Errors
//
// As in package graph, a mistake sticks to the nodes: one in making a layer comes out of what Apply returns.
package nn

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/graphir"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/tensor"
)

// A builder makes the variables of one layer.
type builder struct {
	g     *graph.Graph
	name  string
	dtype tensor.DType
	// failed, once the layer's arguments have been refused, takes the place of every variable.
	failed *graph.Node
}

func newBuilder(g *graph.Graph, name string, dtype tensor.DType) *builder {
	b := &builder{g: g, name: name, dtype: cmp.Or(dtype, tensor.Float32)}
	b.require(ir.Floats.Has(b.dtype), graph.ErrDType, "its variables must be floats, not %v", b.dtype)
	return b
}

func (b *builder) require(ok bool, sentinel error, format string, args ...any) {
	if !ok && b.failed == nil {
		b.failed = graphir.WrapNode(graphir.Graph(b.g).Fail(nil, sentinel, "layer %q: "+format, append([]any{b.name}, args...)...))
	}
}

func (b *builder) nameOf(member string) string {
	if b.name == "" {
		return member
	}
	return b.name + "." + member
}

// variable makes a variable of the layer's dtype.
func (b *builder) variable(member string, init *graph.Node) *graph.Node {
	return b.g.Var(b.nameOf(member), cmp.Or(b.failed, init.Cast(b.dtype)))
}

// keyFor returns a key that no other variable of the graph gets. Key.Split alone would ignore the scope.
func (b *builder) keyFor(key graph.Key, member string) graph.Key {
	if g := graphir.Graph(b.g); g != nil && g.Scope != "" {
		return key.Split(g.Scope + "/" + b.nameOf(member))
	}
	return key.Split(b.nameOf(member))
}

// uniform makes a variable whose values lie within 1/sqrt(fanIn) of 0.
func (b *builder) uniform(key graph.Key, member string, fanIn int, dims ...int) *graph.Node {
	var width float64
	if fanIn > 0 {
		width = 2 / math.Sqrt(float64(fanIn))
	}
	unit := b.keyFor(key, member).Uniform(working(b.dtype), dims)
	return b.variable(member, unit.Sub(b.g.Scalar(0.5)).Mul(b.g.Scalar(width)))
}

// working returns the dtype in which to compute values of dtype t.
func working(t tensor.DType) tensor.DType {
	if ir.Halves.Has(t) {
		return tensor.Float32
	}
	return t
}

func widened(x *graph.Node) *graph.Node { return x.Cast(working(x.DType())) }

// within calls apply in a scope that is named after the layer of a weight, so that errors and plans name the layer.
func within(weight *graph.Node, apply func() *graph.Node) *graph.Node {
	layer, named := strings.CutSuffix(weight.Name(), "weight")
	layer = strings.TrimSuffix(layer, "in_proj_")
	if g := graphir.Graph(weight.Graph()); g != nil && named && layer != "" {
		defer func(outer string) { g.Scope = outer }(g.Scope)
		g.Scope = layer[:len(layer)-1]
	}
	return apply()
}

// onFloats is within for a layer whose operand x must hold floats.
func onFloats(x, weight *graph.Node, apply func() *graph.Node) *graph.Node {
	return within(weight, func() *graph.Node {
		if !ir.Floats.Has(x.DType()) || !ir.Floats.Has(weight.DType()) {
			return refuse(list(x, weight), graph.ErrDType, "it takes floats; use Cast")
		}
		return apply()
	})
}

// plusBias adds a bias, unless it is nil, along some axes of y.
func plusBias(y, bias *graph.Node, axes ...int) *graph.Node {
	if bias == nil || y.Err() != nil {
		return y
	}
	return y.Add(bias.Cast(y.DType()).Along(y, axes...))
}

// lastAxes returns -n to -1.
func lastAxes(n int) []int {
	axes := make([]int, n)
	for i := range axes {
		axes[i] = i - n
	}
	return axes
}

// isAmong returns where the integers x equal one of values.
func isAmong(x *graph.Node, values []int) *graph.Node {
	g := x.Graph()
	found := g.Zeros(tensor.Bool, x.Shape())
	for _, v := range values {
		found = found.Or(x.Cast(tensor.Int64).Equal(g.Int(int64(v))))
	}
	return found
}

var refuse = graphir.Refuse

func list(nodes ...*graph.Node) []*graph.Node { return nodes }

// present returns the nodes that are not nil.
func present(nodes ...*graph.Node) []*graph.Node {
	return slices.DeleteFunc(nodes, func(n *graph.Node) bool { return n == nil })
}
