package naive

import (
	"errors"
	"slices"

	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/tensor"
)

// control evaluates the results of a control node that are wanted, and returns its own meaningless value.
func (e *evaluator) control(n *ir.Node, args []*Value) (*Value, error) {
	use := e.body.Uses[n]
	var err error
	if n.Op == ir.If {
		err = e.branch(n, use, args[0])
	} else {
		err = e.loop(n, use, args)
	}
	return New(tensor.Bool, nil), err
}

// runBody returns the values of a body's roots, given those of the control node's parameters.
func (e *evaluator) runBody(n *ir.Node, body *ir.Body, params []*Value) ([]*Value, error) {
	inner := evaluator{shapes: e.shapes, body: body, values: map[*ir.Node]*Value{}}
	for _, capture := range n.Captures() {
		inner.values[capture] = e.values[capture]
	}
	for i, param := range n.Control.Params() {
		inner.values[param] = params[i]
	}
	for _, m := range body.Nodes {
		if err := inner.evaluate(m); err != nil {
			return nil, err
		}
	}
	roots := make([]*Value, len(body.Roots))
	for i, root := range body.Roots {
		roots[i] = inner.values[root]
	}
	return roots, nil
}

func isTrue(cond *Value) (bool, error) {
	if cond.Unknown() > 0 {
		return false, errors.New("the condition depends on rounding")
	}
	return cond.Elements[0] != 0, nil
}

func (e *evaluator) branch(n *ir.Node, use *ir.Use, cond *Value) error {
	taken, err := isTrue(cond)
	if err != nil {
		return err
	}
	body := use.Bodies[1]
	if taken {
		body = use.Bodies[0]
	}
	roots, err := e.runBody(n, body, nil)
	for i, root := range roots {
		e.values[use.Yields[i]] = root
	}
	return err
}

func (e *evaluator) loop(n *ir.Node, use *ir.Use, args []*Value) error {
	c := n.Control
	params, stacks := slices.Clone(args[:len(c.Params())]), make([][]*Value, len(use.Yields))
	for trip := 0; ; trip++ {
		if again, err := e.prepareTrip(n, trip, args, params); err != nil {
			return err
		} else if !again {
			break
		}
		roots, err := e.runBody(n, use.Bodies[0], params)
		if err != nil {
			return err
		}
		for k, i := range use.States {
			params[i] = roots[k]
		}
		for k, y := range roots[len(use.States):] {
			stacks[k] = append(stacks[k], inheriting(reshape(y, append([]int{1}, y.Dims...)), y))
		}
	}
	for _, final := range use.Finals {
		e.values[final] = params[final.Step]
	}
	for k, y := range use.Yields {
		if c.Reverse {
			slices.Reverse(stacks[k])
		}
		if e.values[y] = New(y.Type, e.shapes.Of(y)); stacks[k] != nil {
			e.values[y] = inheriting(concat(stacks[k], 0), stacks[k]...)
		}
	}
	return nil
}

// prepareTrip reports whether a loop makes a trip, and gives params a Scan's slices for it.
func (e *evaluator) prepareTrip(n *ir.Node, trip int, args, params []*Value) (bool, error) {
	if n.Op == ir.While {
		cond, err := e.runBody(n, e.body.Uses[n].Bodies[1], params)
		if err != nil {
			return false, err
		}
		return isTrue(cond[0])
	}
	first := len(n.Control.States)
	trips := args[first].Dims[0]
	if trip == trips {
		return false, nil
	}
	if n.Control.Reverse {
		trip = trips - 1 - trip
	}
	for i := first; i < len(params); i++ {
		params[i] = inheriting(reshape(slice(args[i], 0, trip, 1, 1), args[i].Dims[1:]), args[i])
	}
	return true, nil
}
