package scheduler

import (
	"context"
	"fmt"
	"slices"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/device"
	"github.com/tadpole/tadpole/internal/graphir"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/tensor"
)

// Get returns a copy of the variable's value. It waits for a run that is making updates.
func (r *Runtime) Get(v *graph.Node) (*tensor.Tensor, error) {
	values, err := r.engine().Read(context.Background(), []*ir.Node{graphir.Node(v)})
	if err != nil {
		return nil, err
	}
	return values[0], nil
}

// Set gives the variable a copy of value, which has the variable's dtype and shape and any layout.
// It waits for the runs that are using variables. A variable that is set first is never initialised.
func (r *Runtime) Set(v *graph.Node, value *tensor.Tensor) error {
	return r.engine().Replace(context.Background(), []*ir.Node{graphir.Node(v)}, []*tensor.Tensor{value})
}

// Graph implements variables.Store.
func (e *engine) Graph() *ir.Graph { return e.graph }

// Read implements variables.Store.
func (e *engine) Read(ctx context.Context, vars []*ir.Node) ([]*tensor.Tensor, error) {
	const call = "Get"
	if err := e.enter(ctx); err != nil {
		return nil, err
	}
	defer e.leave()
	if err := e.checkVariables(call, vars); err != nil {
		return nil, err
	}
	if err := e.initialise(ctx, call, vars); err != nil {
		return nil, err
	}
	values := make([]*tensor.Tensor, len(vars))
	for i, v := range vars {
		values[i] = newTensor(v.Type, variablePart(v).dims)
	}

	if err := e.lockVariables(ctx, shared); err != nil {
		return nil, err
	}
	defer e.unlockVariables(shared)
	for i, memory := range e.vars.memoryOf(vars, nil) {
		if err := memory.Read(ir.ArrayOf(values[i])); err != nil {
			return nil, e.noteLoss(err)
		}
	}
	return values, nil
}

// Replace implements variables.Store. All that can fail on a sound device comes before the first write.
func (e *engine) Replace(ctx context.Context, vars []*ir.Node, values []*tensor.Tensor) error {
	const call = "Set"
	if err := e.enter(ctx); err != nil {
		return err
	}
	defer e.leave()
	if err := e.checkVariables(call, vars); err != nil {
		return err
	}
	for i, v := range vars {
		if err := checkValue(call, v, values[i]); err != nil {
			return err
		}
	}

	if err := e.lockVariables(ctx, exclusive); err != nil {
		return err
	}
	defer e.unlockVariables(exclusive)
	var need demand
	missing := e.vars.missing(vars)
	need.addVariables(missing)
	return e.create(ctx, call, missing, need, func(fresh map[*ir.Node]device.Memory) error {
		for i, memory := range e.vars.memoryOf(vars, fresh) {
			// Stopping part way would leave some variables old and some new.
			if err := memory.Write(context.WithoutCancel(ctx), ir.ArrayOf(values[i])); err != nil {
				return e.noteLoss(fmt.Errorf("%w while writing %s: %w", ErrDeviceLost, describe(vars[i]), err))
			}
		}
		return nil
	})
}

func (e *engine) checkVariables(call string, vars []*ir.Node) error {
	for _, v := range vars {
		if err := e.checkNode(call, v); err != nil {
			return err
		}
		if v.Op != ir.Var {
			return ir.Errorf(call, ir.ErrNode, "%s is not a variable", describe(v))
		}
	}
	return nil
}

func checkValue(call string, v *ir.Node, value *tensor.Tensor) error {
	a := ir.ArrayOf(value)
	switch {
	case a != nil && a.Err != nil:
		return ir.Errorf(call, ir.ErrValue, "the value for %s: %w", describe(v), a.Err)
	case a == nil || a.Type == 0:
		return ir.Errorf(call, ir.ErrValue, "the value for %s is nil, or a zero Tensor", describe(v))
	case value.DType() != v.Type:
		return ir.Errorf(call, ir.ErrDType, "the value for %s is %v%v", describe(v), value.DType(), a.Dims)
	case !slices.Equal(a.Dims, variablePart(v).dims):
		return ir.Errorf(call, ir.ErrShape, "the value for %s is %v%v", describe(v), value.DType(), a.Dims)
	}
	return nil
}
