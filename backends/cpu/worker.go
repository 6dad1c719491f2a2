package cpu

import (
	"time"
	"unsafe"

	"github.com/tadpole/tadpole/internal/device/cpujob"
)

// A worker is the state of one goroutine that runs chunks: the caller of Run, or one of the pool's helpers.
type worker struct {
	cpujob.Worker
	scratch block
	// id is 0 for the caller. It picks the worker's queue in the pool, and its track in a profile.
	id int
	// task is the one whose chunk it ran last, and since is when it started on that task.
	task  *task
	since time.Duration
}

// enter readies the worker for the frame's current region. It must then leave.
func (w *worker) enter(f *frame) {
	w.Context, w.Scratch = f.ctx, w.scratch.reserve(f.ctx, f.executable.scratchBytes)
}

// runChunks runs the region's chunks from first up to end. It returns false if the context has ended.
func (w *worker) runChunks(f *frame, first, end int) bool {
	for chunk := first; chunk < end; chunk++ {
		if t := w.task; t == nil || chunk < t.first || chunk >= t.first+t.Chunks {
			w.switchTo(f, f.region.taskOf(chunk))
		}
		step := int64(w.task.step)
		switch {
		case f.fault.Load() <= step:
		case f.region.loops:
			f.runLoop(w.task)
		case w.task.Run(&w.Worker, chunk-w.task.first):
			f.noteFault(step)
		}
		w.Fresh = false
		if f.region.chunks > 1 && f.ctx.Err() != nil {
			return false
		}
	}
	return true
}

// switchTo records the time spent on the last task, and points the worker at the memory of t, which may be nil.
func (w *worker) switchTo(f *frame, t *task) {
	if w.task != nil {
		f.recordSpan(w.task.step, w.id, w.since)
	}
	w.task = t
	if t != nil {
		w.Buffers, w.Shared = f.buffers(t.step), unsafe.Add(f.arena.data, t.shared)
		w.Fresh, w.since = true, f.now()
	}
}

// leave drops the worker's pointers into the run, so that an idle helper keeps none of its memory alive.
func (w *worker) leave(f *frame) {
	w.switchTo(f, nil)
	w.Worker = cpujob.Worker{}
}

// taskOf finds by bisection the task that a chunk belongs to.
func (r *region) taskOf(chunk int) *task {
	low, high := 0, len(r.tasks)
	for high-low > 1 {
		if middle := (low + high) / 2; r.tasks[middle].first <= chunk {
			low = middle
		} else {
			high = middle
		}
	}
	return &r.tasks[low]
}
