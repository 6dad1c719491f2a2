package planner

import (
	"context"
	"slices"

	"github.com/tadpole/tadpole/internal/array"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/numeric/random"
	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/tensor"
)

func (l *lowering) lowerStructural(n *ir.Node, dims []int) *term {
	switch n.Op {
	case ir.Take, ir.TakeAlong, ir.Shuffle:
		return l.lowerTake(n)
	case ir.ScatterAdd, ir.ScatterAddAlong:
		return l.lowerScatterAdd(n)
	case ir.Swaps:
		return l.lowerSwaps()
	case ir.Perm:
		key, _ := l.operand(0)
		order := l.call(drawOrder, tensor.Int64, dims, key)
		order.bound, order.permutation = dims[0], true
		return order
	case ir.TopK:
		return l.lowerTopK(n, dims)
	case ir.Cumulative:
		return l.lowerCumulative(n, dims)
	case ir.Concat:
		return l.lowerConcat(n, dims)
	default:
		return l.lowerMatMul(n, dims)
	}
}

// around returns the elements before, along and after an axis.
func around(dims []int, axis int) (rows, length, width int) {
	return array.Count(dims[:axis]), dims[axis], array.Count(dims[axis+1:])
}

// asIndex returns indices as one of the two dtypes that kernels and routines take.
func (l *lowering) asIndex(indices *term) *term {
	if indices.dtype == tensor.Int32 {
		return indices
	}
	return l.cast(indices, tensor.Int64)
}

// scattersSlices reports whether a large x lies in memory along the axis being gathered, as in F order, so that
// each element of a slice is in a cache line of its own. Transposing all of it first is then much quicker.
func scattersSlices(x *term, width int) bool { return x.fast == width && width >= 8 && x.size >= 1<<20 }

func (l *lowering) lowerTake(n *ir.Node) *term {
	x, from := l.operand(0)
	indices, indexDims := l.operand(1)
	rows, length, width := around(from, n.Axes[0])
	pick := window{dims: []int{rows, indices.size, width}, strides: []int{0, 1, 0}}
	if n.Op == ir.TakeAlong {
		pick = denseWindow([]int{rows, indexDims[n.Axes[0]], width})
	}
	starts := window{dims: pick.dims, strides: []int{length * width, 0, 1}}
	if scattersSlices(x, width) && pick.size() >= x.size/4 {
		x = l.copyOf(x)
		x.kept = true
	}
	return l.gather(n.Op, x, l.asIndex(indices), starts, pick, width, length)
}

// gather reads x at starts, moved by stride times the index that pick selects. Only a gather made here for a Shuffle
// has that op, which lets it be done in place: the shortcuts may return an earlier gather, whose indices can repeat.
func (l *lowering) gather(op ir.Op, x, indices *term, starts, pick window, stride, limit int) *term {
	if limit == 1 || x.form == literal {
		return l.view(x, starts)
	}
	if x.form == ramp && limit == x.size { // as in OneHot, which takes from a ramp to have its indices checked
		return l.view(l.cast(indices, tensor.Int64), pick)
	}
	return l.shared(term{
		form: gather, op: op, dtype: x.dtype, dims: starts.dims, args: []*term{x, indices},
		window: starts.merged(), pick: pick.merged(), stride: stride, limit: limit, bound: x.bound,
		seams: joinSeams(starts.merged().seams(), pick.merged().seams()),
	})
}

// routineInPlace returns the routine that changes a variable where it lies, if value is a shuffle of it or
// scatters updates into it.
func (l *lowering) routineInPlace(variable, value *term) *term {
	t := term{form: routine, commits: true}
	switch r := value.routine; {
	case l.request.Target.GPU:
		return nil
	case value.form == gather && value.op == ir.Shuffle && value.args[0] == variable:
		length, width := value.limit, value.stride
		t.args = []*term{value.args[1]}
		t.routine = &plan.Routine{Task: plan.Permute, Rows: value.size / length / width, Len: length, Width: width}
	case r != nil && r.Task == plan.ScatterAdd && value.args[2].args[0] == variable:
		t.args, t.routine = slices.Clone(value.args[:2]), r
	default:
		return nil
	}
	for i, arg := range t.args {
		if arg.form == leaf && arg.buffer.Home == plan.Variable {
			t.args[i] = l.copyOf(arg) // the commit may change that variable too
		}
	}
	t.args = append(t.args, variable)
	return l.unique(t)
}

func (l *lowering) lowerScatterAdd(n *ir.Node) *term {
	x, dims := l.operand(0)
	indices, _ := l.operand(1)
	updates, _ := l.operand(2)
	if updates.size == 0 {
		return x
	}
	r := plan.Routine{Along: n.Op == ir.ScatterAddAlong}
	r.Rows, r.Len, r.Width = around(dims, n.Axes[0])
	return l.cast(l.scatterAdd(l.widened(x), l.asIndex(indices), l.widened(updates), r), n.Type)
}

// scatterAdd takes from r the shape of x, and whether each update has its own index.
func (l *lowering) scatterAdd(x, indices, updates *term, r plan.Routine) *term {
	r.Task, r.Count = plan.ScatterAdd, updates.size/r.Rows/r.Width
	dims := []int{r.Rows, r.Len, r.Width}
	if r.Along && r.Count == 1 { // as in the gradient of a loss with integer labels: a select, which fuses
		spread := broadcastWindow([]int{r.Rows, 1, r.Width}, dims)
		places := l.cast(l.view(l.ramp(r.Len), broadcastWindow([]int{r.Len, 1}, dims)), indices.dtype)
		hit := l.binary(ir.Equal, places, l.view(indices, spread))
		return l.where(hit, l.binary(ir.Add, x, l.view(updates, spread)), x)
	}
	start := l.piece(x, denseWindow(dims))
	return l.unique(term{form: routine, dtype: x.dtype, dims: dims, args: []*term{indices, updates, start}, routine: &r})
}

// lowerSwaps turns a swap map into an order, and checks that no two swaps touch one place.
func (l *lowering) lowerSwaps() *term {
	swaps, _ := l.operand(0)
	partner, place := l.cast(swaps, tensor.Int64), l.ramp(swaps.size)
	none := l.like(partner, -1)
	starts := l.binary(ir.NotEqual, partner, none)
	l.failIf(l.binary(ir.And, starts, l.outside(partner, swaps.size)), ir.ErrIndex,
		"an entry of the swap map is outside [-1, %d)", swaps.size)

	vector := plan.Routine{Rows: 1, Len: swaps.size, Width: 1}
	target := l.where(l.binary(ir.Equal, partner, place), none, partner) // ScatterAdd skips -1
	one := l.like(partner, 1)
	touches := l.scatterAdd(l.cast(starts, tensor.Int64), target, one, vector)
	l.failIf(l.binary(ir.Less, one, touches), ir.ErrIndex, "two swaps of the map overlap")

	order := l.scatterAdd(l.where(starts, partner, place), target, l.binary(ir.Sub, place, partner), vector)
	order.bound, order.permutation = swaps.size, true
	return order
}

func (l *lowering) lowerTopK(n *ir.Node, dims []int) *term {
	x, from := l.operand(0)
	rows, length, width := around(from, n.Axes[0])
	count, swapLast := dims[n.Axes[0]], []int{0, 2, 1}
	data := l.view(l.widened(x), denseWindow([]int{rows, length, width}).axes(swapLast))
	best := l.unique(term{
		form: routine, dtype: tensor.Int64, dims: []int{rows, width, count}, args: []*term{data}, bound: length,
		routine: &plan.Routine{Task: plan.TopK, Rows: rows * width, Len: length, Width: 1, Count: count, Smallest: n.Step < 0},
	})
	return l.view(best, denseWindow(best.dims).axes(swapLast))
}

func (l *lowering) lowerCumulative(n *ir.Node, dims []int) *term {
	x, _ := l.operand(0)
	r := &plan.Routine{Task: plan.Cumulative, Combine: n.Combine}
	if r.Rows, r.Len, r.Width = around(dims, n.Axes[0]); r.Len == 1 {
		return x
	}
	x = l.widened(x)
	return l.cast(l.unique(term{form: routine, dtype: x.dtype, dims: dims, args: []*term{x}, routine: r}), n.Type)
}

func (l *lowering) lowerConcat(n *ir.Node, dims []int) *term {
	whole, along := denseWindow(dims), n.Axes[0]
	var pieces []*term
	for i := range n.Args {
		x, partDims := l.operand(i)
		if x.size == array.Count(dims) {
			return x
		}
		if x.size > 0 {
			pieces = append(pieces, l.piece(x, window{partDims, whole.strides, whole.offset}))
		}
		whole.offset += partDims[along] * whole.strides[along]
	}
	return l.unique(term{form: joined, dtype: n.Type, dims: dims, args: pieces})
}

// call returns the result of Go code on the host.
func (l *lowering) call(call *ir.HostCall, dtype tensor.DType, dims []int, args ...*term) *term {
	for i, arg := range args { // the call sees shapes, which a term's buffer does not keep through a reshape
		if shape := l.shapes.Of(l.node.Args[i]); !slices.Equal(arg.dims, shape) || arg.form != leaf && arg.form != routine {
			args[i] = l.copyOf(arg)
			args[i].dims = shape
		}
	}
	t := l.unique(term{form: routine, dtype: dtype, dims: dims, args: args, routine: &plan.Routine{Task: plan.Call, Call: call}})
	if call.Ordered {
		l.goals = append(l.goals, goal{term: t})
	}
	return t
}

var drawOrder = &ir.HostCall{
	Name: "Perm",
	Run: func(ctx context.Context, result *tensor.Tensor, args []*tensor.Tensor) error {
		order, err := tensor.Data[int64](result)
		if err == nil {
			err = random.Perm(ctx, elementBits(ir.ArrayOf(args[0])), order)
		}
		return err
	},
}
