package graph_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/graphir"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/tensor"
)

// A draw is one random use of an op: a graph, and inputs to differentiate by.
type draw struct {
	*rand.Rand
	g      *graph.Graph
	inputs []node
	values [][]float64
	feeds  []graph.Arg
}

func newDraw(seed uint64) *draw { return &draw{Rand: rand.New(rand.NewPCG(seed, 4)), g: graph.New()} }

func (d *draw) length() int { return 1 + d.IntN(4) }

func (d *draw) shape(leastRank int) []int {
	dims := make([]int, leastRank+d.IntN(4-leastRank))
	for axis := range dims {
		dims[axis] = d.length()
	}
	return dims
}

// stretched returns a shape that broadcasts to dims.
func (d *draw) stretched(dims []int) []int {
	dims = slices.Clone(dims[d.IntN(len(dims)+1)*d.IntN(2):])
	for axis := range dims {
		if d.IntN(3) == 0 {
			dims[axis] = 1
		}
	}
	return dims
}

func (d *draw) axis(dims []int) int { return d.IntN(len(dims)) }

func (d *draw) axes(rank int) []int { return d.Perm(rank)[:d.IntN(rank+1)] }

func count(dims []int) int {
	n := 1
	for _, length := range dims {
		n *= length
	}
	return n
}

func (d *draw) numbers(low, high float64, dims []int) ([]float64, *tensor.Tensor) {
	values := make([]float64, count(dims))
	for i := range values {
		values[i] = low + (high-low)*d.Float64()
	}
	return values, tensor.Of(values).Reshape(dims...)
}

// within returns a new input. Of its axes that cannot stretch, some are fixed, some share a name with others
// of their length, and some have a name to themselves.
func (d *draw) within(low, high float64, dims []int) node {
	name := fmt.Sprint("x", len(d.inputs))
	var declared []any
	for axis, length := range dims {
		choices := []any{length, fmt.Sprint("n", length), fmt.Sprint(name, "_", axis)}
		if length == 1 {
			choices = choices[:1]
		}
		declared = append(declared, choices[d.IntN(len(choices))])
	}
	x := d.g.Input(name, f64, declared...)
	values, feed := d.numbers(low, high, dims)
	d.inputs, d.values, d.feeds = append(d.inputs, x), append(d.values, values), append(d.feeds, x.From(feed))
	return x
}

func (d *draw) signed(dims ...int) node   { return d.within(-2, 2, dims) }
func (d *draw) positive(dims ...int) node { return d.within(0.4, 2, dims) }

func (d *draw) indices(limit int, dims ...int) node {
	indices := make([]int32, count(dims))
	for i := range indices {
		indices[i] = d.Int32N(int32(limit))
	}
	return d.g.Const(tensor.Of(indices).Reshape(dims...))
}

// scalarOf mixes the nodes into a scalar that is linear in none, so that every rule gets a dy that varies.
func (d *draw) scalarOf(nodes ...node) node {
	total := d.g.Scalar(0)
	for i, n := range nodes {
		phase := d.g.Key(d.Uint64()).Split(fmt.Sprint(i)).Uniform(f64, n.Shape())
		total = total.Add(n.Mul(d.g.Scalar(0.25)).Add(phase).Sin().Sum())
	}
	return total
}

// checkGradients holds the gradients of y to central differences, element by element, and returns them.
func (d *draw) checkGradients(t *testing.T, y node) []node {
	t.Helper()
	const h, tolerance = 1e-6, 2e-7
	rt := start(t, d.g)
	value := func(n node) *tensor.Tensor {
		result, err := rt.Eval(t.Context(), n, d.feeds...)
		if err != nil {
			t.Fatal(err)
		}
		return result
	}
	grads := graph.Grad(y, d.inputs...)
	for i, x := range d.values {
		if got, want := fmt.Sprint(grads[i].Shape()), fmt.Sprint(d.inputs[i].Shape()); got != want {
			t.Fatalf("the gradient of %v is %v", d.inputs[i], grads[i])
		}
		got := elements[float64](t, value(grads[i]))
		for j, centre := range x {
			x[j] = centre + h
			above := elements[float64](t, value(y))[0]
			x[j] = centre - h
			below := elements[float64](t, value(y))[0]
			x[j] = centre
			if want := (above - below) / (2 * h); !agrees(got[j], want, tolerance) {
				t.Fatalf("the gradient of element %d of %v is %v, want %v\n%v", j, d.inputs[i], got[j], want, d.g)
			}
		}
	}
	return grads
}

func TestFirstAndSecondDerivativesMatchFiniteDifferences(t *testing.T) {
	seeds := uint64(12)
	if testing.Short() {
		seeds = 1
	}
	for name, use := range differentiable() {
		t.Run(name, func(t *testing.T) {
			for seed := range seeds {
				d := newDraw(seed)
				grads := d.checkGradients(t, d.scalarOf(use(d)))
				d.checkGradients(t, d.scalarOf(grads...))
			}
		})
	}
}

func TestEveryDifferentiablePrimitiveIsDrawn(t *testing.T) {
	// These three have no gradient to check: one makes integers, and Grad refuses the others.
	drawn := map[ir.Op]bool{ir.TopK: true, ir.Bitcast: true, ir.Host: true}
	for _, op := range []ir.Op{ir.If, ir.Scan, ir.While, ir.Final, ir.Yield} { // which are held to their unrolled forms
		drawn[op] = true
	}
	for _, use := range differentiable() {
		for seed := range uint64(4) {
			for _, n := range graphir.Graph(use(newDraw(seed)).Graph()).Nodes() {
				drawn[n.Op] = drawn[n.Op] || n.Type == f64
			}
		}
	}
	for op := range ir.NumOps {
		row := op.Row()
		makesFloats := row.Types.Has(f64) && !slices.Contains([]ir.Class{ir.Leaf, ir.Comparison, ir.IndexReduction}, row.Class)
		if makesFloats && !drawn[op] && op != ir.Cast { // see TestGradientsKeepTheirOperandsDType
			t.Errorf("no case has %v", op)
		}
	}
}

func differentiable() map[string]func(*draw) node {
	cases := structuralCases()
	maps.Copy(cases, windowCases())
	for name, op := range edgeUnary {
		cases[name] = func(d *draw) node { return op(d.signed(d.shape(0)...)) }
	}
	for name, op := range map[string]func(node) node{"Sqrt": node.Sqrt, "Log": node.Log, "Log1p": node.Log1p, "Rsqrt": node.Rsqrt, "Silu": node.Silu} {
		cases[name] = func(d *draw) node { return op(d.positive(d.shape(0)...)) }
	}

	type source = func(*draw, ...int) node
	binary := func(left, right source, ops map[string]func(x, y node) node) {
		for name, op := range ops {
			cases[name] = func(d *draw) node {
				dims := d.shape(0)
				return op(left(d, d.stretched(dims)...), right(d, d.stretched(dims)...))
			}
		}
	}
	signed, positive := (*draw).signed, (*draw).positive
	negative := func(d *draw, dims ...int) node { return d.within(-2, -0.4, dims) }
	fixed := func(d *draw, dims ...int) node {
		_, values := d.numbers(0.5, 4, dims)
		return d.g.Const(values)
	}
	binary(signed, signed, map[string]func(x, y node) node{
		"Add": node.Add, "Sub": node.Sub, "Mul": node.Mul, "Minimum": node.Minimum, "Maximum": node.Maximum,
		"AbsMinimum": node.AbsMinimum, "AbsMaximum": node.AbsMaximum,
		"Where": func(x, y node) node { return x.Less(y).Where(x.Square(), y) },
		"Sign":  func(x, y node) node { return x.Sign().Mul(y) },
		"Clip to nodes": func(x, y node) node {
			return x.Clip(y.Abs().Neg(), y.Abs())
		},
	})
	binary(signed, positive, map[string]func(x, y node) node{
		"Div": node.Div, "DivOrZero": node.DivOrZero, "Rem": node.Rem, "Mod": node.Mod, "FloorDiv": node.FloorDiv,
	})
	binary(signed, negative, map[string]func(x, y node) node{
		"Atan2": node.Atan2, "Rem by a negative": node.Rem, "Mod by a negative": node.Mod,
	})
	binary(positive, signed, map[string]func(x, y node) node{"Pow": node.Pow})
	binary(fixed, positive, map[string]func(x, y node) node{"IGamma": node.IGamma, "IGammac": node.IGammac})

	for name, op := range map[string]func(node, ...int) node{
		"Sum": node.Sum, "Prod": node.Prod, "Max": node.Max, "Min": node.Min, "Mean": node.Mean,
		"Variance": node.Variance, "LogSumExp": node.LogSumExp, "Std": node.Std, "Norm": node.Norm,
		"Quantile":  func(x node, axes ...int) node { return x.Quantile(0.3, axes...) },
		"LayerNorm": func(x node, axes ...int) node { return x.LayerNorm(0.1, axes...) },
	} {
		cases[name] = func(d *draw) node {
			x := d.within(-1.3, 1.3, d.shape(0))
			return op(x, d.axes(x.Rank())...)
		}
	}
	return cases
}

func resized(dims []int, axis int, lengths ...int) []int {
	return slices.Concat(dims[:axis], lengths, dims[axis+1:])
}

func structuralCases() map[string]func(*draw) node {
	cases := map[string]func(*draw) node{
		"Reshape":   func(d *draw) node { return d.signed(2, d.length(), 3).Reshape(3, -1, 2) },
		"Squeeze":   func(d *draw) node { return d.signed(d.shape(0)...).Unsqueeze(0).Squeeze().Unsqueeze(-1) },
		"Named":     func(d *draw) node { return d.signed(d.shape(0)...).Named("again") },
		"Dropout":   func(d *draw) node { return d.signed(d.shape(0)...).Dropout(d.g.Key(1), 0.4) },
		"Transpose": func(d *draw) node { return d.signed(d.length(), d.length(), d.length()).Transpose(d.Perm(3)...) },
		"BroadcastTo": func(d *draw) node {
			dims := d.shape(1)
			return d.signed(d.stretched(dims)...).BroadcastTo(dims)
		},
		"Along": func(d *draw) node {
			dims := d.shape(1)
			axes := d.axes(len(dims))
			var lengths []int
			for _, axis := range axes {
				lengths = append(lengths, dims[axis])
			}
			x := d.signed(dims...)
			return d.signed(lengths...).Along(x, axes...).Mul(x)
		},
		"Shuffle": func(d *draw) node {
			a, b := d.length(), d.length()
			return d.signed(a, 2, b).Shuffle(constant(d.g, d.Perm(a*b)), 2, 0)
		},
		"Prod with zeros": func(d *draw) node {
			x := d.signed(6, 3)
			for i := range d.values[0] {
				d.values[0][i] *= float64(d.IntN(2))
			}
			return x.Prod(1)
		},
		"MatMul": func(d *draw) node {
			batch, k := d.shape(1)[1:], d.length()
			return d.signed(append(d.stretched(batch), d.length(), k)...).MatMul(d.signed(append(d.stretched(batch), k, d.length())...))
		},
		"Einsum": func(d *draw) node {
			b, i, j := d.length(), d.length(), d.length()
			return graph.Einsum("bii,...ij,bj->j...", d.signed(b, i, i), d.signed(2, i, j), d.signed(b, j))
		},
		"MatMul of vectors": func(d *draw) node {
			m, k := d.length(), d.length()
			return d.signed(m).MatMul(d.signed(2, m, k)).MatMul(d.signed(k)).MatMul(d.signed(2))
		},
		"CrossEntropy": func(d *draw) node {
			dims := d.shape(1)
			last := len(dims) - 1
			return d.signed(dims...).CrossEntropy(d.indices(dims[last], dims[:last]...))
		},
		"MeanSquaredError": func(d *draw) node {
			dims := d.shape(0)
			return d.signed(dims...).MeanSquaredError(d.signed(dims...))
		},
		"WithGradient": func(d *draw) node {
			dims := d.shape(0)
			a, b := d.signed(dims...), d.signed(dims...)
			rule := func(y, dy node) []node { return []node{dy.Mul(b), dy.Mul(a)} }
			return a.Mul(b).StopGradient().WithGradient(rule, a, b)
		},
	}
	for name, op := range map[string]func(d *draw, x node, dims []int, axis int) node{
		"Softmax":    func(_ *draw, x node, _ []int, axis int) node { return x.Softmax(axis) },
		"LogSoftmax": func(_ *draw, x node, _ []int, axis int) node { return x.LogSoftmax(axis) },
		"Step": func(d *draw, x node, _ []int, axis int) node {
			return x.Step(axis, []int{-3, -2, -1, 1, 2, 3}[d.IntN(6)])
		},
		"Slice": func(d *draw, x node, dims []int, axis int) node {
			first := d.IntN(dims[axis])
			return x.Slice(axis, first, x.Dim(axis).Sub(d.IntN(dims[axis]-first+1)))
		},
		"many selections": func(d *draw, x node, dims []int, _ int) node {
			var parts []node
			for range 12 {
				axis := d.axis(dims)
				first := d.IntN(dims[axis])
				stop := first + d.IntN(dims[axis]-first+1)
				part := []node{
					x.Slice(axis, first, stop), x.Slice(axis, first, first+1), x.Slice(axis, first, x.Dim(axis)),
					x.Unsqueeze(0).Slice(axis+1, first, stop), x.Step(axis, -1), x.Take(d.indices(dims[axis], 2), axis),
				}[d.IntN(6)]
				parts = append(parts, part.Reshape(-1))
			}
			return graph.Concat(0, parts...)
		},
		"Concat": func(d *draw, x node, dims []int, axis int) node {
			return graph.Concat(axis, x, d.signed(resized(dims, axis, d.IntN(3))...), x)
		},
		"Stack":             func(d *draw, x node, dims []int, axis int) node { return graph.Stack(axis, x, d.signed(dims...), x) },
		"Pad":               func(d *draw, x node, _ []int, axis int) node { return x.Pad(axis, d.IntN(3), x.Dim(axis), d.signed()) },
		"CumSum":            func(_ *draw, x node, _ []int, axis int) node { return x.CumSum(axis) },
		"CumProd":           func(_ *draw, x node, _ []int, axis int) node { return x.CumProd(axis) },
		"CumMax and CumMin": func(_ *draw, x node, _ []int, axis int) node { return x.CumMax(axis).Mul(x.CumMin(axis)) },
		"Sort":              func(_ *draw, x node, _ []int, axis int) node { return x.Sort(axis) },
		"Roll":              func(d *draw, x node, _ []int, axis int) node { return x.Roll(axis, d.IntN(11)-5) },
		"Tile":              func(d *draw, x node, _ []int, _ int) node { return x.Tile(d.length(), 2) },
		"Triu":              func(d *draw, x node, _ []int, _ int) node { return x.Unsqueeze(0).Triu(d.IntN(3) - 1) },
		"Split": func(d *draw, x node, dims []int, axis int) node {
			parts := x.Split(axis, d.IntN(dims[axis]), -1)
			return graph.Concat(axis, parts[1].Square(), parts[0])
		},
		"SegmentSum":     func(d *draw, x node, dims []int, axis int) node { return x.SegmentSum(d.indices(3, dims[:axis]...), 3) },
		"Shuffle by key": func(d *draw, x node, _ []int, axis int) node { return x.Shuffle(d.g.Key(2).Perm(x.Dim(axis)), axis) },
		"Take": func(d *draw, x node, dims []int, axis int) node {
			return x.Take(d.indices(dims[axis], d.shape(1)[1:]...), axis)
		},
		"TakeAlong": func(d *draw, x node, dims []int, axis int) node {
			return x.TakeAlong(d.indices(dims[axis], resized(dims, axis, d.length())...), axis)
		},
		"ScatterAdd": func(d *draw, x node, dims []int, axis int) node {
			n := d.length()
			return x.ScatterAdd(d.indices(dims[axis], n), d.signed(resized(dims, axis, n)...), axis)
		},
		"ScatterAddAlong": func(d *draw, x node, dims []int, axis int) node {
			shape := resized(dims, axis, d.length())
			return x.ScatterAddAlong(d.indices(dims[axis], shape...), d.signed(shape...), axis)
		},
		"Scatter, ScatterMax and ScatterMin": func(d *draw, x node, dims []int, axis int) node {
			taken := d.shape(1)[1:]
			for _, scatter := range []func(x, indices, updates node, axis int) node{node.Scatter, node.ScatterMax, node.ScatterMin} {
				x = scatter(x, d.indices(dims[axis], taken...), d.signed(slices.Concat(dims[:axis], taken, dims[axis+1:])...), axis)
			}
			return x
		},
		"their Along forms": func(d *draw, x node, dims []int, axis int) node {
			shape := resized(dims, axis, d.length())
			for _, scatter := range []func(x, indices, updates node, axis int) node{
				node.ScatterAlong, node.ScatterMaxAlong, node.ScatterMinAlong,
			} {
				x = scatter(x, d.indices(dims[axis], shape...), d.signed(shape...), axis)
			}
			return x
		},
		"TopK and BottomK": func(d *draw, x node, dims []int, axis int) node {
			top, _ := x.TopK(1+d.IntN(dims[axis]), axis)
			bottom, _ := x.BottomK(1, axis)
			return top.Mul(bottom)
		},
	} {
		cases[name] = func(d *draw) node {
			dims := d.shape(1)
			axis := d.axis(dims)
			return op(d, d.signed(dims...), dims, axis)
		}
	}
	return cases
}
