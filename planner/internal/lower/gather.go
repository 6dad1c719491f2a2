package lower

import (
	"github.com/tadpole/tadpole/internal/array"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/planner/internal/affine"
	"github.com/tadpole/tadpole/planner/internal/tir"
	"github.com/tadpole/tadpole/tensor"
)

const (
	whyScattered = "the slices that a gather takes are scattered in memory, so they are transposed first"
	whyChanged   = "a routine changes its result in place"
)

// around returns how many elements of x lie before, along and after the current node's axis, in the node's order.
func (l *lowering) around(x operand) (rows, length, width int) {
	dims, axis := l.order().Walk(x.Map).Dims, l.order().Place(l.Node.Axes[0])
	return array.Count(dims[:axis]), dims[axis], array.Count(dims[axis+1:])
}

// indices returns x in one of the two dtypes that kernels and routines take as indices.
func (l *lowering) indices(x operand) *tir.Value {
	if v := l.flat(x); v.Type == tensor.Int32 {
		return v
	}
	return l.Cast(l.flat(x), tensor.Int64)
}

func (l *lowering) lowerTake(source, indices operand) *tir.Value {
	n, x := l.Node, l.flatIn(source, l.order())
	rows, length, width := l.around(source)
	pick := affine.Map{Dims: []int{rows, indices.Size(), width}, Strides: []int{0, 1, 0}}
	if n.Op == ir.TakeAlong {
		pick = affine.Dense([]int{rows, indices.Dims[n.Axes[0]], width})
	}
	starts := affine.Map{Dims: pick.Dims, Strides: []int{length * width, 0, 1}}
	// If a large x lies along the gathered axis, as in F order, each element of a slice is in a cache line of its own.
	if l.facts.Of(x).Neighbours == width && width >= 8 && x.Size >= 1<<20 && pick.Size() >= x.Size/4 {
		x = l.Copy(x, whyScattered)
	}
	return l.gather(n.Op, x, l.indices(indices), starts, pick, width, length)
}

// gather reads x at starts, moved by stride times the index that pick selects. Only a gather made here for a Shuffle
// has that op, which lets it be done in place: the shortcuts may return an earlier gather, whose indices can repeat.
func (l *lowering) gather(op ir.Op, x, indices *tir.Value, starts, pick affine.Map, stride, limit int) *tir.Value {
	if limit == 1 || x.Kind == tir.Literal {
		return l.View(x, starts)
	}
	if x.Kind == tir.Iota && limit == x.Size { // as in OneHot, which takes from an Iota to have its indices checked
		return l.View(l.Cast(indices, tensor.Int64), pick)
	}
	return l.Shared(tir.Value{
		Kind: tir.Gather, Op: op, Type: x.Type, Dims: starts.Dims, Args: []*tir.Value{x, indices},
		Maps: []affine.Map{starts.Merged(), pick.Merged()}, Stride: stride, Limit: limit,
	})
}

func (l *lowering) lowerScatter(x, indices, updates operand) *tir.Value {
	n, start := l.Node, l.flatIn(x, l.order())
	if updates.Size() == 0 {
		return start
	}
	r := plan.Routine{Task: plan.ScatterAdd, Along: n.Op == ir.ScatterAddAlong || n.Op == ir.ScatterAlong}
	if n.Op == ir.Scatter || n.Op == ir.ScatterAlong {
		r.Task = scatterTasks[n.Combine]
	}
	r.Rows, r.Len, r.Width = l.around(x)
	values := l.flatIn(updates, l.order())
	if r.Task != plan.Scatter {
		start, values = l.widened(start), l.widened(values)
	}
	return l.scatter(start, l.indices(indices), values, r)
}

var scatterTasks = map[ir.Op]plan.Task{ir.Identity: plan.Scatter, ir.Max: plan.ScatterMax, ir.Min: plan.ScatterMin}

// scatter takes from r the task, the shape of x, and whether each update has its own index.
func (l *lowering) scatter(x, indices, updates *tir.Value, r plan.Routine) *tir.Value {
	r.Count = updates.Size / r.Rows / r.Width
	dims := []int{r.Rows, r.Len, r.Width}
	// As in the gradient of a loss with integer labels: a select, which fuses. But it would rewrite all of a variable.
	if r.Task == plan.ScatterAdd && r.Along && r.Count == 1 && !isVariable(x) && !isScatter(x) {
		spread := affine.Dense([]int{r.Rows, 1, r.Width}).Broadcast(dims)
		places := l.Cast(l.View(l.Iota(r.Len), affine.Dense([]int{r.Len, 1}).Broadcast(dims)), indices.Type)
		hit := l.Binary(ir.Equal, places, l.View(indices, spread))
		return l.Where(hit, l.Binary(ir.Add, x, l.View(updates, spread)), x)
	}
	return l.inPlace(&r, x, indices, updates)
}

func isVariable(v *tir.Value) bool { return v.Kind == tir.Leaf && v.Buffer.Home == plan.Variable }
func isScatter(v *tir.Value) bool  { return v.Kind == tir.Routine && v.Routine.Task.Scatters() }

// inPlace returns what a routine makes of a copy of x. The buffers pass drops the copy where nothing needs x again.
func (l *lowering) inPlace(r *plan.Routine, x *tir.Value, args ...*tir.Value) *tir.Value {
	args = append(args, l.Copy(x, whyChanged))
	return l.Unique(tir.Value{Kind: tir.Routine, Type: x.Type, Dims: []int{r.Rows, r.Len, r.Width}, Args: args, Routine: r})
}

// lowerSwaps turns a swap map into an order, and checks that no two swaps touch one place.
func (l *lowering) lowerSwaps(swaps *tir.Value) *tir.Value {
	partner, place := l.Cast(swaps, tensor.Int64), l.Iota(swaps.Size)
	none := l.Like(partner, -1)
	starts := l.Binary(ir.NotEqual, partner, none)
	l.failIf(l.Binary(ir.And, starts, l.outside(partner, swaps.Size)), ir.ErrIndex,
		"an entry of the swap map is outside [-1, %d)", swaps.Size)

	vector := plan.Routine{Task: plan.ScatterAdd, Rows: 1, Len: swaps.Size, Width: 1}
	target := l.Where(l.Binary(ir.Equal, partner, place), none, partner) // ScatterAdd skips -1
	one := l.Like(partner, 1)
	touches := l.scatter(l.Cast(starts, tensor.Int64), target, one, vector)
	l.failIf(l.Binary(ir.Less, one, touches), ir.ErrIndex, "two swaps of the map overlap")

	return l.permutation(l.scatter(l.Where(starts, partner, place), target, l.Binary(ir.Sub, place, partner), vector))
}

// permutation notes that a routine, which was just made, gives a permutation.
func (l *lowering) permutation(order *tir.Value) *tir.Value {
	order.Limit, l.permutations[order] = order.Size, true
	return order
}
