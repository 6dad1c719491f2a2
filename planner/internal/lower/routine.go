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

func (l *lowering) lowerTopK(x operand, dims []int) *tir.Value {
	rows, length, width := l.around(x)
	count := dims[l.Node.Axes[0]]
	data := l.View(l.widened(l.flat(x)), affine.Dense([]int{rows, length, width}).Move(1, 2))
	best := l.Unique(tir.Value{
		Kind: tir.Routine, Type: tensor.Int64, Dims: []int{rows, width, count}, Args: []*tir.Value{data}, Limit: length,
		Routine: &plan.Routine{Task: plan.TopK, Rows: rows * width, Len: length, Width: 1, Count: count, Smallest: l.Node.Step < 0},
	})
	return l.View(best, affine.Dense(best.Dims).Move(1, 2))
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
