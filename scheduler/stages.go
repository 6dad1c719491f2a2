package scheduler

import (
	"context"
	"encoding/binary"
	"slices"
	"sync"

	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/tensor"
)

// staged is a program whose lengths depend on data, cut for one choice of outputs; see the note in package ir.
type staged struct {
	stages []ir.Stage
	// programs has one for each stage, and then the one that finishes the run.
	programs  []*Program
	variables []*ir.Node
}

// stagedPrograms holds them by program and outputs. A nil one needs no stages.
type stagedPrograms struct {
	mu    sync.RWMutex
	byKey map[string]*staged
}

// stagesFor returns nil if the frame's outputs can be computed by one plan.
func (p *Program) stagesFor(f *frame) (*staged, error) {
	e, cache := p.engine, &p.engine.staged
	if !e.graph.HasMeasures() {
		return nil, nil
	}
	if err := e.checkArgs(f); err != nil {
		return nil, err
	}
	f.key = binary.AppendVarint(f.key[:0], p.id)
	for _, arg := range f.destinations() {
		f.key = binary.AppendUvarint(f.key, uint64(arg.Node.ID))
	}
	cache.mu.RLock()
	s, known := cache.byKey[string(f.key)]
	cache.mu.RUnlock()
	if known {
		return s, nil
	}
	s, err := p.cut(f)
	if err != nil {
		return nil, err
	}
	cache.mu.Lock()
	defer cache.mu.Unlock()
	if len(cache.byKey) == 0 || len(cache.byKey) >= maxPlans {
		cache.byKey = map[string]*staged{}
	}
	cache.byKey[string(f.key)] = s
	return s, nil
}

func (p *Program) cut(f *frame) (*staged, error) {
	fetched := ir.Func{Updates: p.fn.Updates}
	for _, arg := range f.destinations() {
		fetched.Outputs = append(fetched.Outputs, arg.Node)
	}
	stages, given, err := ir.Stages(fetched)
	if len(stages) == 0 {
		return nil, err
	}
	s := &staged{stages: stages, variables: slices.DeleteFunc(ir.Needed(fetched), func(n *ir.Node) bool { return n.Op != ir.Var })}
	add := func(fn ir.Func) {
		s.programs = append(s.programs, &Program{engine: p.engine, id: p.engine.programs.Add(1), fn: fn})
	}
	for _, stage := range stages {
		add(stage.Func)
	}
	add(ir.Func{Outputs: p.fn.Outputs, Updates: p.fn.Updates, Given: given})
	return s, nil
}

// inStages reports false if the frame needs no stages. Otherwise it runs them, adds their results to the frame's feeds,
// and calls finish with the program for the rest. All see the variables as they were at one moment.
func (p *Program) inStages(ctx context.Context, f *frame, finish func(last *Program) error) (bool, error) {
	e := p.engine
	s, err := p.stagesFor(f)
	if s == nil {
		return err != nil, err
	}
	if len(s.variables) > 0 {
		if err := e.initialise(ctx, f.call, s.variables); err != nil {
			return true, err
		}
		if err := e.lockVariables(ctx, p.access()); err != nil {
			return true, err
		}
		defer e.unlockVariables(p.access())
	}
	for i, stage := range s.stages {
		if err := s.programs[i].runStage(ctx, f, stage); err != nil {
			return true, err
		}
	}
	f.isStage = true
	return true, finish(s.programs[len(s.stages)])
}

// runStage runs a stage on the feeds of the whole run, and adds its results to them.
func (p *Program) runStage(ctx context.Context, whole *frame, stage ir.Stage) error {
	f := &frame{call: whole.call, isStage: true, handedOn: whole.handedOn}
	f.args = slices.DeleteFunc(slices.Clone(whole.args), func(arg ir.Arg) bool { return arg.Into })
	results := make([]*tensor.Tensor, len(stage.Outputs))
	for i, output := range stage.Outputs {
		results[i] = f.fetch(output)
	}
	err := p.run(ctx, f)
	if f.loaded != nil {
		f.loaded.release()
	}
	if err != nil {
		return err
	}
	for i, n := range stage.Gives {
		whole.args = append(whole.args, ir.Arg{Node: n, Tensor: results[i]})
		whole.handedOn += partOf(n, n.Type, ir.ArrayOf(results[i]).Dims).bytes
	}
	return nil
}
