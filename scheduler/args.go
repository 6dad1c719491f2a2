package scheduler

import (
	"context"
	"slices"

	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/tensor"
)

// checkArgs makes the checks that each run needs anew, and sorts the arguments.
// Those that depend only on the plan's key are made once, by request.
func (e *engine) checkArgs(f *frame) error {
	f.feedCount = 0
	for _, arg := range f.args {
		if err := e.checkNode(f.call, arg.Node); err != nil {
			return err
		}
		if err := checkTensor(f.call, arg, f.isStage); err != nil {
			return err
		}
		if !arg.Into {
			f.feedCount++
		}
	}
	slices.SortFunc(f.args, compareArgs)
	return f.checkOverlap()
}

func compareArgs(a, b ir.Arg) int {
	switch {
	case a.Into == b.Into:
		return a.Node.ID - b.Node.ID
	case a.Into:
		return 1
	}
	return -1
}

func checkTensor(call string, arg ir.Arg, isStage bool) error {
	switch a := ir.ArrayOf(arg.Tensor); {
	case a == nil:
		return ir.Errorf(call, ir.ErrFeed, "%s is nil", role(arg))
	case a.Err != nil:
		return ir.Errorf(call, ir.ErrFeed, "%s: %w", role(arg), a.Err)
	case arg.Into:
		if a.SelfOverlaps() {
			return ir.Errorf(call, ir.ErrFeed, "%s overlaps itself: it has shape %v and strides %v", role(arg), a.Dims, a.Strides)
		}
	case arg.Node.Op != ir.Input && !isStage:
		return ir.Errorf(call, ir.ErrFeed, "%s is not an Input, so it takes no feed", describe(arg.Node))
	case a.Type == 0:
		return ir.Errorf(call, ir.ErrFeed, "%s is a zero Tensor, which holds nothing", role(arg))
	case tensor.DType(a.Type) != arg.Node.Type:
		return ir.Errorf(call, ir.ErrDType, "%s is %v%v", role(arg), tensor.DType(a.Type), a.Dims)
	case arg.Node.IsLength():
		if _, ok := ir.FedLength(a); !ok {
			return ir.Errorf(call, ir.ErrFeed, "%s must be a scalar length of at least 0, not %v", role(arg), arg.Tensor)
		}
	}
	return nil
}

func role(arg ir.Arg) string {
	if arg.Into {
		return "the destination of " + describe(arg.Node)
	}
	return "the feed of " + describe(arg.Node)
}

// prepareDestinations gives storage to the destinations that do not have their result's shape and dtype.
func (e *engine) prepareDestinations(ctx context.Context, f *frame) error {
	l := f.loaded
	need := l.need
	if !need.addDestinations(f, l.plan, e.target) {
		return nil
	}
	if err := e.admit(f.call, need); err != nil {
		return err
	}
	var allocated int64
	for slot, arg := range f.destinations() {
		dtype, a := arg.Node.Type, ir.ArrayOf(arg.Tensor)
		allocated += int64(a.Prepare(ctx, uint8(dtype), dtype.Size(), l.plan.Results[slot]))
	}
	if allocated > 0 {
		resultPacer.note(allocated)
	}
	// A feed may be a view of an earlier result, in storage that has just been put back to use.
	return f.checkOverlap()
}
