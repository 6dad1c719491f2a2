package kernels

import (
	"github.com/tadpole/tadpole/internal/device/cpujob"
	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/kernels/internal/grid"
	"github.com/tadpole/tadpole/kernels/internal/routine"
)

// routineJob gives each phase of a routine a part, so that one ends before the next begins.
func routineJob(step *plan.Step, emitter cpujob.Emitter) *cpujob.Job {
	program, refusal := routine.Compile(step.Routine, step.Buffers, isaOf(emitter))
	job := &cpujob.Job{SharedBytes: program.SharedBytes(), ScratchBytes: program.ScratchBytes(), Free: program.Free}
	if refusal != nil {
		job.Placement.Note = refusal.Error()
	}
	var elements int64
	for i := range step.Buffers {
		elements += int64(step.Touched(i))
	}
	for phase, chunks := range program.Phases() {
		job.Parts = append(job.Parts, cpujob.Part{
			Phase: phase, Chunks: chunks, Cycles: 2 * elements,
			Run: func(w *cpujob.Worker, chunk int) bool {
				return program.Run(w.Context, phase, chunk, w.Buffers, w.Shared, w.Scratch)
			},
		})
		job.Placement.Chunks = max(job.Placement.Chunks, chunks)
	}
	job.Placement.Emitter, job.Placement.Sharing = program.Emitter(), grid.Describe(job.Placement.Chunks)
	return job
}
