package cpu

import (
	"context"

	"github.com/tadpole/tadpole/internal/device"
	"github.com/tadpole/tadpole/internal/device/cpujob"
	"github.com/tadpole/tadpole/internal/plan"
)

// An executable is a plan's steps, compiled and arranged in regions.
type executable struct {
	session *session
	plan    *plan.Plan
	jobs    []*cpujob.Job // by step; nil for a host call, and shared by steps with the same loops
	regions []region
	// firstPointer is, for each step, where its buffers start in a frame's pointers; the last entry is the total.
	firstPointer []int

	arenaBytes, scratchBytes int
}

// A region is a parallel region: tasks that are independent of one another, with a barrier after them.
// Their chunks are numbered in one sequence, so that workers can take those of several small steps together.
type region struct {
	calls  []*plan.Step // on the caller's goroutine, before the tasks
	tasks  []task
	chunks int
	cycles int64 // a rough cost on one core
	commit bool  // its steps write variables
}

// A task is one part of a step's job, placed in a region.
type task struct {
	cpujob.Part
	step   int
	first  int // the number of its first chunk within the region
	shared int // where in the arena its job's shared memory starts
}

func (s *session) Load(ctx context.Context, p *plan.Plan, order device.Order) (device.Executable, error) {
	jobs, err := s.compile(ctx, p.Steps)
	if err != nil {
		return nil, err
	}
	e := &executable{session: s, plan: p, jobs: jobs, firstPointer: make([]int, 1, len(p.Steps)+1)}
	routineScratch := 0
	for i, step := range p.Steps {
		e.firstPointer = append(e.firstPointer, e.firstPointer[i]+len(step.Buffers))
		step.Placement = plan.Placement{Emitter: "host", Sharing: "the caller", Chunks: 1}
		if job := e.jobs[i]; job != nil {
			step.Placement, e.scratchBytes = job.Placement, max(e.scratchBytes, job.ScratchBytes)
			if step.Routine != nil {
				routineScratch = max(routineScratch, job.ScratchBytes)
			}
		}
	}
	for _, wave := range order.Waves {
		e.addWave(wave)
	}
	p.RoutineBytes = int64(e.arenaBytes-p.ArenaBytes) + int64(routineScratch)*int64(s.workers)
	return e, nil
}

// addWave adds a region for each phase of the wave's steps.
func (e *executable) addWave(wave []int) {
	regions := []region{{}}
	shared := e.plan.ArenaBytes
	for _, id := range wave {
		step, job := e.plan.Steps[id], e.jobs[id]
		if job == nil {
			regions[0].calls = append(regions[0].calls, step)
			continue
		}
		for _, part := range job.Parts {
			for len(regions) <= part.Phase {
				regions = append(regions, region{})
			}
			r := &regions[part.Phase]
			r.tasks = append(r.tasks, task{part, id, r.chunks, shared})
			r.chunks, r.cycles, r.commit = r.chunks+part.Chunks, r.cycles+part.Cycles, step.Commit
		}
		shared += (job.SharedBytes + plan.Alignment - 1) &^ (plan.Alignment - 1)
	}
	e.regions, e.arenaBytes = append(e.regions, regions...), max(e.arenaBytes, shared)
}

func (e *executable) Free() {
	freeJobs(e.jobs)
	// Frames keep the largest arena that they have needed, which may have been this plan's.
	const worthReturning = 1 << 26
	if e.arenaBytes >= worthReturning {
		e.session.dropFrames()
	}
}
