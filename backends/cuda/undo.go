package cuda

import (
	"context"
	"errors"
	"slices"

	"github.com/tadpole/tadpole/backends/cuda/internal/driver"
	"github.com/tadpole/tadpole/internal/device"
	"github.com/tadpole/tadpole/internal/plan"
)

// runOrRollBack runs the plan and, unless it succeeds, undoes what it wrote to variables before the commit phase.
func (r *runner) runOrRollBack(ctx context.Context, b *device.Bindings) (err error) {
	succeeded := false
	defer func() { // also if a host call ends the goroutine
		if !succeeded {
			err = r.rollBack(err)
		}
	}()
	err = r.runSegments(ctx, b)
	succeeded = err == nil
	return err
}

// rollBack returns the run's error. A segment runs whole even if a check in it fails, so only the driver's errors
// leave it unknown which steps have run.
func (r *runner) rollBack(failure error) error {
	undo := r.plan.UndoSteps()
	first := slices.IndexFunc(undo, func(step *plan.Step) bool { return step.Undoes.ID < r.queued })
	if first < 0 {
		return failure
	}
	r.committed = true // so that an error from the driver loses the device
	if _, unknown := errors.AsType[*driver.Error](failure); unknown {
		return failure
	}
	var err error
	for _, step := range undo[first:] {
		if err = r.issueStep(step, &r.frame.queues[0]); err != nil {
			break
		}
	}
	if err = r.frame.synchronize(err); err != nil {
		return err
	}
	return failure
}
