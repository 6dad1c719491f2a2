package lower

import (
	"context"
	"slices"

	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/numeric/random"
	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/planner/internal/affine"
	"github.com/tadpole/tadpole/planner/internal/tir"
	"github.com/tadpole/tadpole/tensor"
)

// takesAllInOrder reports whether n is a sort whose positions nothing else reads. A CPU sorts the elements themselves
// in less time than their positions, and then has nothing to gather. Halves would lose their NaNs' bits as Float32.
func (l *lowering) takesAllInOrder(n *ir.Node) bool {
	x, positions := n.Args[0], n.Args[1]
	if l.target.GPU || n.Op != ir.TakeAlong || ir.Halves.Has(n.Type) || positions.Op != ir.TopK {
		return false
	}
	readers := l.readers[positions]
	return positions.Args[0] == x && positions.Axes[0] == n.Axes[0] && slices.Equal(l.shapes.Of(n), l.shapes.Of(x)) &&
		readers.count == 1 && !readers.goal
}

// lowerRanking returns the positions that the node topK gives, or for the task Sort the elements there.
func (l *lowering) lowerRanking(task plan.Task, topK *ir.Node, x operand, dims []int) *tir.Value {
	rows, length, width := l.around(x)
	count := dims[topK.Axes[0]]
	data := l.View(l.widened(l.flatIn(x, l.order())), affine.Dense([]int{rows, length, width}).Move(1, 2))
	v := tir.Value{
		Kind: tir.Routine, Type: data.Type, Dims: []int{rows, width, count}, Args: []*tir.Value{data},
		Routine: &plan.Routine{Task: task, Rows: rows * width, Len: length, Width: 1, Count: count, Smallest: topK.Step < 0},
	}
	if task == plan.TopK {
		v.Type, v.Limit = tensor.Int64, length
	}
	return l.View(l.Unique(v), affine.Dense(v.Dims).Move(1, 2))
}

func (l *lowering) lowerCumulative(x operand) *tir.Value {
	r := &plan.Routine{Task: plan.Cumulative, Combine: l.Node.Combine}
	if r.Rows, r.Len, r.Width = l.around(x); r.Len == 1 {
		return l.flat(x)
	}
	data := l.widened(l.flat(x))
	return l.Unique(tir.Value{Kind: tir.Routine, Type: data.Type, Dims: x.Dims, Args: []*tir.Value{data}, Routine: r})
}

// call returns the result of Go code on the host.
func (l *lowering) call(call *ir.HostCall, operands []operand, dims []int) *tir.Value {
	args := make([]*tir.Value, len(operands))
	for i, x := range operands {
		args[i] = l.flat(x)
		// The call sees shapes, which a value's buffer does not keep through a reshape.
		if kind := args[i].Kind; !slices.Equal(args[i].Dims, x.Dims) || kind != tir.Leaf && kind != tir.Routine {
			args[i] = l.Copy(args[i], "a call on the host reads its result")
			args[i].Dims = x.Dims
		}
		l.onHost[args[i]] = true
	}
	v := l.Unique(tir.Value{
		Kind: tir.Routine, Type: l.Node.Type, Dims: dims, Args: args, Routine: &plan.Routine{Task: plan.Call, Call: call},
	})
	if l.onHost[v] = true; call.Ordered {
		l.Goals = append(l.Goals, tir.Goal{Value: v})
	}
	return v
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
