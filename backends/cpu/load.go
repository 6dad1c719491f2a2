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
	bodies  map[int][]*body // by step
	// drivers is the most steps with bodies that run at once.
	drivers int
	// firstPointer is, for each step, where its buffers start in a frame's pointers; the last entry is the total.
	firstPointer []int

	arenaBytes, scratchBytes int
}

// A region is a parallel region: tasks that are independent of one another, with a barrier after them.
// Their chunks are numbered in one sequence, so that workers can take those of several small steps together.
type region struct {
	calls  []*plan.Step // host calls and steps with bodies: on the caller's goroutine, before the tasks
	tasks  []task
	chunks int
	cycles int64   // a rough cost on one core
	loops  bool    // its tasks are whole loops
	commit bool    // its steps write variables
	undos  []*undo // for those that write variables early
}

// A task is one part of a step's job, placed in a region.
type task struct {
	cpujob.Part
	step   int
	first  int // the number of its first chunk within the region
	shared int // where in the arena its job's shared memory starts
}

func (s *session) Load(ctx context.Context, p *plan.Plan, order device.Order) (device.Executable, error) {
	e, err := s.load(ctx, p, order)
	if err != nil {
		return nil, err
	}
	return e, nil
}

func (s *session) load(ctx context.Context, p *plan.Plan, order device.Order) (*executable, error) {
	jobs, err := s.compile(ctx, p.Steps)
	if err != nil {
		return nil, err
	}
	e := &executable{session: s, plan: p, jobs: jobs, firstPointer: make([]int, 1, len(p.Steps)+1)}
	e.bodies = map[int][]*body{}
	routineScratch, bodyBytes := 0, int64(0)
	for i, step := range p.Steps {
		e.firstPointer = append(e.firstPointer, e.firstPointer[i]+len(step.Buffers))
		step.Placement = plan.Placement{Emitter: "host", Sharing: "the caller", Chunks: 1}
		bytes, err := e.loadBodies(ctx, step, order.Bodies[i])
		if err != nil {
			e.Free()
			return nil, err
		}
		bodyBytes = max(bodyBytes, bytes)
		if job := e.jobs[i]; job != nil {
			step.Placement, e.scratchBytes = job.Placement, max(e.scratchBytes, job.ScratchBytes)
			if step.Routine != nil || step.Tiling != nil {
				routineScratch = max(routineScratch, job.ScratchBytes)
			}
		}
	}
	for _, wave := range order.Waves {
		e.addWave(wave)
	}
	e.addUndos()
	p.RoutineBytes = int64(e.arenaBytes-p.ArenaBytes) + int64(routineScratch)*int64(s.workers) + bodyBytes*int64(e.drivers)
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
	if len(e.bodies) > 0 {
		e.drivers = max(e.drivers, 1)
	}
	if loops, ok := e.sideBySide(regions[0].calls); ok {
		for _, step := range regions[0].calls {
			step.Placement.Sharing = "one worker"
		}
		regions[0].calls = nil
		regions, e.drivers = append(regions, loops), max(e.drivers, loops.chunks)
	}
	e.regions, e.arenaBytes = append(e.regions, regions...), max(e.arenaBytes, shared)
}

func (e *executable) Free() {
	freeJobs(e.jobs)
	for _, bodies := range e.bodies {
		for _, b := range bodies {
			b.Free()
		}
	}
	// Frames keep the largest arena that they have needed, which may have been this plan's.
	const worthReturning = 1 << 26
	if e.arenaBytes >= worthReturning {
		e.session.dropFrames()
	}
}
