package cpu

import (
	"context"
	"slices"
)

// An undo puts back what a step overwrote in a variable before the commit phase.
type undo struct {
	step    int // that it undoes
	regions []region
}

// addUndos gives each undo step to the first region of the step that it undoes.
func (e *executable) addUndos() {
	undos := map[int]*undo{}
	for _, step := range e.plan.UndoSteps() {
		forward := len(e.regions)
		e.addWave([]int{step.ID})
		undos[step.Undoes.ID] = &undo{step.Undoes.ID, slices.Clone(e.regions[forward:])}
		e.regions = e.regions[:forward]
	}
	for i := range e.regions {
		r := &e.regions[i]
		for _, t := range r.tasks {
			if u := undos[t.step]; u != nil && t.Phase == 0 {
				r.undos = append(r.undos, u)
			}
		}
	}
}

// runOrRollBack runs the plan, and leaves the variables as they were unless it succeeds.
func (f *frame) runOrRollBack() error {
	defer f.rollBack() // also if a host call ends the goroutine
	err := f.runRegions()
	if err == nil {
		f.forgetWrites()
	}
	return err
}

// noteWrites records the early writes of the region that is about to run. One that comes after a failed step
// is skipped, as the step that saves the old values may have been.
func (f *frame) noteWrites() {
	for _, u := range f.region.undos {
		if f.fault.Load() > int64(u.step) {
			f.undos = append(f.undos, u)
		}
	}
}

// rollBack undoes the recorded writes, the latest first, whatever the context says.
func (f *frame) rollBack() {
	if len(f.undos) == 0 {
		return
	}
	f.ctx = context.Background()
	f.fault.Store(noFault)
	for _, u := range slices.Backward(f.undos) {
		for i := range u.regions {
			f.region = &u.regions[i]
			f.runTasks()
		}
	}
	f.forgetWrites()
}

func (f *frame) forgetWrites() {
	clear(f.undos)
	f.undos = f.undos[:0]
}
