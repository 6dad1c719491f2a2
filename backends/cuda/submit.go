package cuda

import (
	"github.com/tadpole/tadpole/backends/cuda/internal/driver"
	"github.com/tadpole/tadpole/internal/device/cudajob"
	"github.com/tadpole/tadpole/internal/plan"
)

// fixedParams counts the parameters that follow a kernel's buffers: scratch, the error word and the step's ID.
const fixedParams = 3

// submit queues a segment: command by command the first time, and from then on as one graph.
func (r *runner) submit(segment int) error {
	gpu, main := r.gpu.context, r.frame.main()
	if !r.warm || r.timer != nil || len(r.segments[segment].commands) == 0 {
		return r.issue(segment)
	}
	if r.graphs[segment] == 0 {
		graph, err := retryOnNoMemory(r.gpu, func() (driver.Graph, error) {
			return gpu.Capture(main, func() error { return r.issue(segment) })
		})
		r.committed = false // a capture runs nothing
		if err != nil {
			return err
		}
		r.graphs[segment] = graph
	}
	r.committed = r.segments[segment].commits
	return gpu.Replay(main, r.graphs[segment])
}

// issue queues a segment's commands, between the copies from and to the staging buffer.
func (r *runner) issue(segment int) error {
	gpu, f, l := r.gpu.context, r.frame, &r.layout
	if segment == 0 && l.feedsEnd > l.resultsEnd {
		to, from := r.address(place{offset: l.resultsEnd}), f.staging.at.Add(l.resultsEnd)
		err := gpu.Upload(f.main(), to, from, l.feedsEnd-l.resultsEnd)
		if err != nil {
			return err
		}
	}
	for _, c := range r.segments[segment].commands {
		var err error
		switch q := &f.queues[c.stream]; c.kind {
		case runStep:
			err = r.issueStep(r.plan.Steps[c.target], q)
		case recordEvent:
			err = gpu.Record(q.stream, f.events[c.target])
		case waitEvent:
			err = gpu.Follow(q.stream, f.events[c.target])
		}
		if err != nil {
			return err
		}
	}
	switch {
	case segment == len(r.segments)-1 && l.resultsEnd > plan.Alignment:
		return gpu.Download(f.main(), f.staging.at, r.errorWord(), l.resultsEnd)
	case r.checks:
		return gpu.Download(f.main(), f.staging.at, r.errorWord(), errorWordBytes)
	}
	return nil
}

func (r *runner) issueStep(step *plan.Step, q *queue) error {
	t := &r.tasks[step.ID]
	if err := r.timer.start(step.ID, t.stream, q.stream); err != nil {
		return err
	}
	r.committed = r.committed || step.Commit
	var scratch driver.Pointer
	if t.job.Scratch > 0 {
		scratch = r.address(r.layout.scratch[step.ID])
	}
	matrix := func(m cudajob.Matrix) driver.Pointer {
		if m.Buffer == cudajob.InScratch {
			return scratch.Add(m.Offset)
		}
		return r.addresses[step.Buffers[m.Buffer].ID].Add(m.Offset)
	}
	for i := range t.job.Launches {
		var err error
		if l := &t.job.Launches[i]; l.Gemm != nil {
			err = q.blas.Multiply(l.Gemm, matrix(l.Gemm.A), matrix(l.Gemm.B), matrix(l.Gemm.C))
		} else {
			for j, buffer := range l.Buffers {
				r.params.Values[j] = uint64(r.addresses[step.Buffers[buffer].ID])
			}
			copy(r.params.Values[len(l.Buffers):], []uint64{uint64(scratch), uint64(r.errorWord()), uint64(step.ID)})
			err = r.gpu.context.Launch(q.stream, t.kernels[i], l.Grid, l.Block, r.params)
		}
		if err != nil {
			return err
		}
	}
	return r.timer.mark(q.stream)
}
