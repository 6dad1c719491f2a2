package cpu

import (
	"context"
	"runtime"
	"time"
)

// A deadlineContext reports its deadline on time even while workers hold every core. A plain context would be
// late: Go runs its timer only when a goroutine yields, and preempts a busy one only every 10 to 20 ms.
type deadlineContext struct {
	context.Context
	deadline time.Time
}

// wrap returns the context that workers should poll in place of ctx. It reuses d, so as not to allocate.
func (d *deadlineContext) wrap(ctx context.Context) context.Context {
	deadline, timed := ctx.Deadline()
	if !timed {
		return ctx
	}
	d.Context, d.deadline = ctx, deadline
	return d
}

// Err yields once the deadline has passed, which lets the timer run.
func (d *deadlineContext) Err() error {
	if time.Until(d.deadline) <= 0 && d.Context.Err() == nil {
		runtime.Gosched()
	}
	return d.Context.Err()
}
