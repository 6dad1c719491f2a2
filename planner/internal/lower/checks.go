package lower

import (
	"math"
	"slices"
	"unsafe"

	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/loop"
	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/planner/internal/tir"
	"github.com/tadpole/tadpole/tensor"
)

// checkOperands adds the steps that look for bad indices, orders, divisors and exponents. They read the
// whole operand and fuse into nothing, so whether a run fails does not depend on how it was planned.
func (l *lowering) checkOperands(n *ir.Node, args []operand) {
	switch n.Op {
	case ir.Div, ir.Rem, ir.FloorDiv, ir.Mod:
		if y := args[1].value; ir.Integers.Has(y.Type) && (y.Kind != tir.Literal || y.Bits == 0) {
			y = l.flat(args[1])
			l.failIf(l.Binary(ir.Equal, y, l.Like(y, 0)), ir.ErrValue, "integer division by zero")
		}
	case ir.Pow:
		if y := args[1].value; ir.Signed.Has(y.Type) && (y.Kind != tir.Literal || y.Bits > loop.Extreme(y.Type, true)) {
			y = l.flat(args[1])
			l.failIf(l.Binary(ir.Less, y, l.Like(y, 0)), ir.ErrValue, "an integer has a negative exponent")
		}
	case ir.Take, ir.TakeAlong, ir.ScatterAdd, ir.ScatterAddAlong, ir.Scatter, ir.ScatterAlong:
		if limit := args[0].Dims[n.Axes[0]]; !l.inRange(args[1], limit) {
			l.failIf(l.outside(l.indices(args[1]), limit), ir.ErrIndex, "an index is outside [0, %d)", limit)
		}
	case ir.Shuffle:
		if order := l.flat(args[1]); order.Size > 0 && order.Kind != tir.Iota && !l.permutations[order] {
			l.checkOrder(l.indices(args[1]))
		}
	}
}

// inRange reports whether indices are known to lie in [0, limit), whatever the data.
func (l *lowering) inRange(indices operand, limit int) bool {
	bound := l.facts.Of(indices.value).Bound
	return 0 < bound && bound <= limit
}

// outside is true where an index is negative or at least limit.
func (l *lowering) outside(indices *tir.Value, limit int) *tir.Value {
	dtype := tensor.Uint64
	if indices.Type == tensor.Int32 && limit <= math.MaxInt32 {
		dtype = tensor.Uint32
	}
	unsigned := l.Cast(indices, dtype)
	return l.Binary(ir.LessEqual, l.Like(unsigned, limit), unsigned)
}

func (l *lowering) checkOrder(order *tir.Value) {
	r := &plan.Routine{Task: plan.CheckOrder, Rows: 1, Len: order.Size, Width: 1}
	l.addCheck(tir.Value{Kind: tir.Routine, Args: []*tir.Value{order}, Routine: r}, ir.ErrIndex,
		"the order is no permutation: it must hold each index in [0, %d) once", order.Size)
}

func (l *lowering) failIf(bad *tir.Value, sentinel error, format string, args ...any) {
	if bad.Size > 0 {
		l.addCheck(tir.Value{Kind: tir.Check, Dims: bad.Dims, Args: []*tir.Value{bad}}, sentinel, format, args...)
	}
}

// addCheck makes a check a goal, unless an equal one is.
func (l *lowering) addCheck(check tir.Value, sentinel error, format string, args ...any) {
	check.Bits = uint64(l.program) // a check inside a body does not stand for one outside
	if v := l.Shared(check); v.Fault == nil {
		v.Fault = l.shapes.Errorf(l.Node, sentinel, format, args...)
		l.Goals = append(l.Goals, tir.Goal{Value: v})
	}
}

// userValues returns the nodes that the user's own calls gave. It leaves out those inside a composite op,
// which may compute a NaN on purpose and then not select it.
func userValues(f ir.Func, nodes []*ir.Node) map[*ir.Node]bool {
	given := make(map[*ir.Node]bool, len(nodes))
	for _, n := range f.Outputs {
		given[n] = true
	}
	for _, update := range f.Updates {
		given[update.Value] = true
	}
	for _, n := range slices.Backward(nodes) {
		site := n.Site()
		given[n] = given[n] || site.Called == "" || site.Called == n.Op.String()
		for _, arg := range n.Args {
			given[arg] = given[arg] || arg.Site() != site || given[n] && n.Op.Row().Class == ir.View
		}
	}
	return given
}

// keepInfinities are the ops, besides views, through which a mask's infinities reach its Softmax or Max.
var keepInfinities = []ir.Op{
	ir.Identity, ir.Cast, ir.Where, ir.Neg, ir.Add, ir.Sub, ir.Mul, ir.Div, ir.Minimum, ir.Maximum,
	ir.Min, ir.Max, ir.Take, ir.TakeAlong, ir.Shuffle, ir.Concat,
}

// maskedValues returns the nodes that may hold an infinity on purpose, because a constant brought it in.
func maskedValues(nodes []*ir.Node) map[*ir.Node]bool {
	masked := map[*ir.Node]bool{}
	for _, n := range nodes {
		switch {
		case !ir.Floats.Has(n.Type):
		case n.Op == ir.Const:
			masked[n] = holdsInfinity(n.Value)
		case n.Op.Row().Class == ir.View || slices.Contains(keepInfinities, n.Op):
			masked[n] = slices.ContainsFunc(n.Args, func(arg *ir.Node) bool { return masked[arg] })
		}
	}
	return masked
}

func holdsInfinity(floats *tensor.Tensor) bool {
	switch floats.DType() {
	case tensor.Float16:
		return holdsMagnitude[uint16](floats, 0x7C00)
	case tensor.BFloat16:
		return holdsMagnitude[uint16](floats, 0x7F80)
	case tensor.Float32:
		return holdsMagnitude[uint32](floats, 0x7F80_0000)
	default:
		return holdsMagnitude[uint64](floats, 0x7FF<<52)
	}
}

// holdsMagnitude reports whether a dense tensor has an element with these bits, whatever its sign bit.
func holdsMagnitude[Bits uint16 | uint32 | uint64](floats *tensor.Tensor, bits Bits) bool {
	a := ir.ArrayOf(floats)
	return slices.ContainsFunc(unsafe.Slice((*Bits)(a.Data), a.Len()), func(v Bits) bool { return v<<1 == bits<<1 })
}

// checkFinite fails the run if n holds a NaN or, unless it is masked, an infinity. Constants may hold them.
func (l *lowering) checkFinite(n *ir.Node, masked bool) {
	if !ir.Floats.Has(n.Type) || n.Op == ir.Const || n.Op.Row().Class == ir.View {
		return
	}
	x := l.computable(l.operand(n), l.order()).value
	if masked {
		l.failIf(l.Binary(ir.NotEqual, x, x), ir.ErrNotFinite, "the result holds NaN")
		return
	}
	infinity := l.Literal(x.Type, loop.Extreme(x.Type, true), x.Dims)
	finite := l.Binary(ir.Less, l.Apply(ir.Abs, x.Type, x), infinity)
	l.failIf(l.Apply(ir.Not, tensor.Bool, finite), ir.ErrNotFinite, "the result holds NaN or an infinity")
}
