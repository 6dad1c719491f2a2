package scheduler

import (
	"context"
	"math"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/tadpole/tadpole/internal/device"
	"github.com/tadpole/tadpole/internal/ir"
)

// access is how a call holds the variables' lock, as a weight on its semaphore: readers are shared, writers exclusive.
type access int64

const (
	shared    access = 1
	exclusive access = math.MaxInt64
)

// variableSet holds the variables that have values. A variable keeps its memory until the runtime is closed.
type variableSet struct {
	// lock guards the values. Unlike a RWMutex, it lets a waiter's context end the wait.
	lock  *semaphore.Weighted
	bytes atomic.Int64

	mu     sync.Mutex
	memory map[*ir.Node]device.Memory
}

func (s *variableSet) init() {
	s.lock = semaphore.NewWeighted(int64(exclusive))
	s.memory = map[*ir.Node]device.Memory{}
}

// find returns nil for a variable that has no value yet.
func (s *variableSet) find(v *ir.Node) device.Memory {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.memory[v]
}

// missing returns those of vars that have no value yet.
func (s *variableSet) missing(vars []*ir.Node) (missing []*ir.Node) {
	for _, v := range vars {
		if s.find(v) == nil {
			missing = append(missing, v)
		}
	}
	return missing
}

// memoryOf returns the memory of each variable: what it has, or else what fresh has for it.
func (s *variableSet) memoryOf(vars []*ir.Node, fresh map[*ir.Node]device.Memory) []device.Memory {
	memory := make([]device.Memory, len(vars))
	for i, v := range vars {
		if memory[i] = s.find(v); memory[i] == nil {
			memory[i] = fresh[v]
		}
	}
	return memory
}

func (s *variableSet) add(fresh map[*ir.Node]device.Memory) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for v, memory := range fresh {
		s.memory[v] = memory
		s.bytes.Add(variablePart(v).bytes)
	}
}

// clear frees every variable. No call may be in progress.
func (s *variableSet) clear() {
	free(s.memory)
	s.memory = nil
}

func free(vars map[*ir.Node]device.Memory) {
	for _, memory := range vars {
		memory.Free()
	}
}

func (e *engine) lockVariables(ctx context.Context, a access) error {
	if err := e.vars.lock.Acquire(ctx, int64(a)); err != nil {
		return err
	}
	// The call that had the lock may have lost the device halfway through an update.
	err := e.failed()
	if err != nil {
		e.unlockVariables(a)
	}
	return err
}

func (e *engine) unlockVariables(a access) { e.vars.lock.Release(int64(a)) }

// variablesOf returns the memory of a plan's variables, which it initialises if need be.
func (e *engine) variablesOf(ctx context.Context, call string, l *loaded) ([]device.Memory, error) {
	vars := l.plan.Variables
	if len(vars) == 0 {
		return nil, nil
	}
	if memory := l.variables.Load(); memory != nil {
		return *memory, nil
	}
	if err := e.initialise(ctx, call, vars); err != nil {
		return nil, err
	}
	memory := e.vars.memoryOf(vars, nil)
	l.variables.Store(&memory)
	return memory, nil
}

// create allocates variables, and keeps them if fill gives them values. The caller holds their lock exclusively.
// need is what they take, with what fill will allocate.
func (e *engine) create(
	ctx context.Context, call string, vars []*ir.Node, need demand, fill func(fresh map[*ir.Node]device.Memory) error,
) (err error) {
	if err := e.admit(call, need); err != nil {
		return err
	}
	if len(vars) > 0 {
		e.plans.makeRoom(0, e.spare(need), 0)
	}
	fresh := make(map[*ir.Node]device.Memory, len(vars))
	defer func() {
		if err != nil {
			free(fresh)
		}
	}()
	for _, v := range vars {
		memory, err := e.session.Alloc(ctx, int(variablePart(v).bytes))
		if err != nil {
			return ir.Errorf(call, e.noteLoss(err), "allocating %s", describe(v))
		}
		fresh[v] = memory
	}
	if err := fill(fresh); err != nil {
		return err
	}
	e.vars.add(fresh)
	return nil
}
