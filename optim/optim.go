// Package optim turns gradients into updates of variables. It only builds more graph, so that one program
// runs the forward pass, the backward pass and the optimiser, fused and in place.
//
//	grads := graph.Grad(loss, vars...)
//	updates := optim.Adam{Rate: g.Scalar(1e-3)}.Updates(vars, grads)
//	step, err := rt.Compile(graph.Func{Updates: updates})
//
// The formulas and defaults are PyTorch's. Call it from the goroutine that builds the graph.
//
// # Settings
//
// A setting is a scalar node: a number from [graph.Graph.Scalar], a schedule, an input or a variable, of any
// floating-point dtype. Rate is required, and any other setting that is nil has its default. A number out of
// range is an error; a value that is only known at run time is not checked.
//
// # State
//
// An optimiser keeps its state in ordinary variables, such as "adam/w/mean" for the variable "w", within the
// current scope. Each call of Updates makes new ones, so a second call for the same variable needs a
// [graph.Graph.Scope] of its own. Float16 and BFloat16 variables have Float32 state, and are rounded once a step.
//
// # Errors
//
// As in package graph, a mistake sticks to the result, and comes out when a Func that holds it is compiled.
package optim

import (
	"cmp"
	"math"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/graphir"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/tensor"
)

// A builder collects the updates of one call of Updates, and keeps its first mistake.
type builder struct {
	g       *graph.Graph
	vars    []*graph.Node
	grads   []*graph.Node
	updates []graph.Update
	failed  *graph.Node
	// byRows, unless nil, says whether to change only the rows of v that a sparse gradient names.
	byRows func(s sparse, v *graph.Node) bool
}

// build checks the variables and gradients, and calls optimise within the named scope.
func build(scope string, vars, grads []*graph.Node, optimise func(*builder)) []graph.Update {
	b := &builder{vars: vars, grads: grads, failed: checkGradients(vars, grads)}
	if b.failed == nil && len(vars) > 0 {
		b.g = vars[0].Graph()
		b.g.Scope(scope, func() { optimise(b) })
	}
	if b.failed != nil {
		return []graph.Update{graph.Assign(b.failed, b.failed)}
	}
	return b.updates
}

func checkGradients(vars, grads []*graph.Node) (failed *graph.Node) {
	if len(vars) != len(grads) {
		return graphir.Refuse(nil, graph.ErrNode, "there are %d variables and %d gradients", len(vars), len(grads))
	}
	listed := map[*graph.Node]bool{}
	for i, v := range vars {
		switch pair := []*graph.Node{v, grads[i]}; {
		case v.Err() != nil || grads[i].Err() != nil || grads[i].Graph() != v.Graph():
			return graphir.Refuse(pair, graph.ErrNode, "variable %d or its gradient is unusable", i)
		case graphir.Node(v).Op != ir.Var:
			return graphir.Refuse(pair, graph.ErrNode, "%s is not a variable", graphir.Node(v).Label())
		case listed[v]:
			return graphir.Refuse(pair, graph.ErrNode, "variable %q is listed twice", v.Name())
		case !ir.Floats.Has(v.DType()) || grads[i].DType() != v.DType():
			return graphir.Refuse(pair, graph.ErrDType, "variable %q and its gradient must be floats of one dtype", v.Name())
		case !ir.MayEqual(graphir.Node(v).Shape, graphir.Node(grads[i]).Shape):
			return graphir.Refuse(pair, graph.ErrShape, "variable %q and its gradient must have one shape", v.Name())
		}
		listed[v] = true
	}
	return nil
}

// A span is the numbers from 0 up to a limit that is left out.
type span struct {
	limit float64
	text  string
}

var (
	nonNegative = span{math.Inf(1), "finite and at least 0"}
	fraction    = span{1, "at least 0 and below 1"}
)

func (s span) has(v float64) bool { return v >= 0 && v < s.limit }

// setting returns a setting as a Float64 scalar, or nil if it is nil. Arithmetic on settings is done in Float64,
// since 1 - 0.999 has only four right digits in Float32.
func (b *builder) setting(name string, given *graph.Node, valid span) *graph.Node {
	operands := []*graph.Node{given}
	var failed *graph.Node
	switch number, known := literal(given); {
	case given == nil:
		return nil
	case given.Err() != nil || given.Graph() != b.g:
		failed = graphir.Refuse([]*graph.Node{b.vars[0], given}, graph.ErrNode, "%s is unusable", name)
	case given.Rank() != 0:
		failed = graphir.Refuse(operands, graph.ErrShape, "%s must be a scalar", name)
	case given.DType() != 0 && !ir.Floats.Has(given.DType()):
		failed = graphir.Refuse(operands, graph.ErrDType, "%s must be a float", name)
	case known && !valid.has(number):
		failed = graphir.Refuse(nil, graph.ErrValue, "%s is %v, but must be %s", name, number, valid.text)
	default:
		return given.Cast(tensor.Float64)
	}
	b.refuse(failed)
	return failed
}

func (b *builder) settingOr(name string, given *graph.Node, valid span, fallback float64) *graph.Node {
	return b.setting(name, cmp.Or(given, b.g.Scalar(fallback)), valid)
}

func (b *builder) rate(given *graph.Node) *graph.Node {
	if given == nil {
		b.refuse(graphir.Refuse(nil, graph.ErrNode, "Rate is required"))
	}
	return b.setting("Rate", given, nonNegative)
}

func (b *builder) refuse(failed *graph.Node) { b.failed = cmp.Or(b.failed, failed) }

// complement returns 1 - x.
func (b *builder) complement(x *graph.Node) *graph.Node { return b.g.Scalar(1).Sub(x) }

// track makes a variable that starts as zeros and becomes next(itself) on each run. It returns that new value.
func (b *builder) track(name string, zeros *graph.Node, next func(old *graph.Node) *graph.Node) *graph.Node {
	state := b.g.Var(name, zeros)
	value := next(state)
	b.updates = append(b.updates, graph.Assign(state, value))
	return value
}

// A parameter is a variable and its gradient, in the dtype that the optimiser computes in.
// Unless rows is nil, they and the state are only those rows.
type parameter struct {
	*builder
	variable    *graph.Node
	name        string
	rows        *graph.Node
	value, grad *graph.Node
}

// assignEach gives every variable the value that next returns for it.
func (b *builder) assignEach(next func(p parameter) *graph.Node) {
	for i, v := range b.vars {
		p := parameter{builder: b, variable: v, name: v.Name(), grad: b.grads[i]}
		if b.byRows != nil {
			if s := sparseForm(p.grad); s.rows != nil && b.byRows(s, v) {
				p.rows, p.grad = s.rows, s.values
			}
		}
		t := working(v.DType())
		p.value, p.grad = p.read(v).Cast(t), p.grad.Cast(t)
		p.write(v, next(p).Cast(v.DType()))
	}
}

func working(t tensor.DType) tensor.DType {
	if ir.Halves.Has(t) {
		return tensor.Float32
	}
	return t
}

// state is track for state of the parameter's shape.
func (p parameter) state(name string, next func(old *graph.Node) *graph.Node) *graph.Node {
	state := p.g.Var(p.name+"/"+name, p.g.Zeros(p.value.DType(), p.variable.Shape()))
	value := next(p.read(state))
	p.write(state, value)
	return value
}

// average returns the moving average of x, of whose old value each run keeps the share decay.
func (p parameter) average(name string, x, decay *graph.Node) *graph.Node {
	return p.state(name, func(old *graph.Node) *graph.Node {
		return scaled(old, decay).Add(scaled(x, p.complement(decay)))
	})
}

// velocity returns x plus momentum times what it returned on the run before.
func (p parameter) velocity(x, momentum *graph.Node) *graph.Node {
	return p.state("velocity", func(old *graph.Node) *graph.Node { return scaled(old, momentum).Add(x) })
}

// penalised returns the gradient with that of an L2 penalty, unless weightDecay is nil.
func (p parameter) penalised(weightDecay *graph.Node) *graph.Node {
	if weightDecay == nil {
		return p.grad
	}
	return p.grad.Add(scaled(p.value, weightDecay))
}

func scaled(x, factor *graph.Node) *graph.Node { return x.Mul(factor.Cast(x.DType())) }

// overRoot returns x / (sqrt(square) + epsilon).
func overRoot(x, square, epsilon *graph.Node) *graph.Node {
	return x.Div(square.Sqrt().Add(epsilon.Cast(x.DType())))
}

// literal returns the value of an untyped number.
func literal(x *graph.Node) (value float64, known bool) {
	switch n := graphir.Node(x); {
	case x.Err() != nil || n.Op != ir.Const || n.Untyped == nil:
		return 0, false
	case n.Untyped.Int != nil:
		value, _ = n.Untyped.Int.Float64()
		return value, true
	default:
		return n.Untyped.Float, true
	}
}
