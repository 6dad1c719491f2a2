// Package kernels compiles the loops of a plan's steps.
//
// Each step is one small loop IR, and has four emitters: plain Go over tiles, x86-64 and arm64
// machine code made at run time, and CUDA C. Backends call this package; programs have no need to.
package kernels

import (
	"slices"
	"strings"

	"github.com/tadpole/tadpole/internal/device/cpujob"
	"github.com/tadpole/tadpole/internal/loop"
	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/kernels/internal/grid"
	"github.com/tadpole/tadpole/kernels/internal/simd"
	"github.com/tadpole/tadpole/kernels/internal/vector"
)

// Emitters returns the CPU emitters that work on this machine, fastest first. It serves backends/cpu.
func Emitters() []cpujob.Emitter {
	var emitters []cpujob.Emitter
	for _, isa := range simd.Available() {
		emitters = append(emitters, cpujob.Emitter(isa.Name()))
	}
	return append(emitters, cpujob.Portable)
}

// Target returns what the planner needs to know of an emitter. It serves backends/cpu.
func Target(emitter cpujob.Emitter) plan.Target {
	isa := isaOf(emitter)
	if isa == (simd.ISA{}) {
		return plan.CPU(1, 0)
	}
	target := plan.CPU(isa.Lanes(), vector.PanelVectors(isa))
	target.ByteFactor = isa.ByteFactor()
	return target
}

// isaOf returns an emitter's instruction set, or none.
func isaOf(emitter cpujob.Emitter) simd.ISA {
	if emitter != cpujob.Portable { // which must not wake the code generators
		for _, isa := range simd.Available() {
			if emitter == cpujob.Fastest || emitter == cpujob.Emitter(isa.Name()) {
				return isa
			}
		}
	}
	return simd.ISA{}
}

// CPU compiles a step that is no host call. What the emitter cannot do falls to the portable one, and the
// job's placement says why. It serves backends/cpu, and any goroutines may call it at once.
// The tuning changes its speed, and never its results.
func CPU(step *plan.Step, emitter cpujob.Emitter, tuning cpujob.Tuning) *cpujob.Job {
	if step.Routine != nil {
		return routineJob(step, emitter)
	}
	job := &cpujob.Job{}
	var tasks []task
	var emitters, sharing []string
	for _, k := range step.Kernels {
		t, used, refusal := compile(k, step.Buffers, emitter, tuning)
		if refusal != nil {
			job.Placement.Note = refusal.Error()
		}
		tasks, emitters, sharing = append(tasks, t), append(emitters, string(used)), append(sharing, t.Grid().String())
		job.Parts = append(job.Parts, cpujob.Part{Chunks: t.Grid().Chunks(), Cycles: t.Cycles(), Run: t.Run})
		job.ScratchBytes = max(job.ScratchBytes, t.ScratchBytes())
		job.Placement.Chunks += t.Grid().Chunks()
		job.Placement.Tiles = append(job.Placement.Tiles, t.Grid().Tile)
	}
	slices.Sort(emitters)
	job.Placement.Emitter = strings.Join(slices.Compact(emitters), "+")
	job.Placement.Sharing = strings.Join(sharing, ", ")
	job.Placement.Source = func() string {
		var listings []string
		for _, t := range tasks {
			listings = append(listings, t.Source())
		}
		return strings.Join(listings, "\n")
	}
	if step.Tiling != nil {
		tile(job, step)
	}
	job.Free = func() {
		for _, t := range tasks {
			t.Free()
		}
	}
	return job
}

// A task is a compiled kernel.
type task interface {
	Grid() grid.Grid
	Cycles() int64
	ScratchBytes() int
	Run(w *cpujob.Worker, chunk int) (fault bool)
	Source() string
	Free()
}

func compile(k *loop.Kernel, buffers []*plan.Buffer, emitter cpujob.Emitter, tuning cpujob.Tuning,
) (t task, used cpujob.Emitter, refusal error) {
	if emitter == cpujob.Portable {
		return newPortableTask(k), cpujob.Portable, nil
	}
	refusal = simd.Unavailable()
	for _, isa := range simd.Available() {
		if used = cpujob.Emitter(isa.Name()); emitter == used || emitter == cpujob.Fastest {
			if t, refusal = vector.Compile(k, buffers, isa, tuning); refusal == nil {
				return t, used, nil
			}
			break
		}
	}
	return newPortableTask(k), cpujob.Portable, refusal
}
