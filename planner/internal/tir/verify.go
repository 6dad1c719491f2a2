package tir

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/planner/internal/affine"
)

// Verify returns the first way in which the program breaks the rules of the kinds.
func (p *Program) Verify() error {
	for id, v := range p.Values {
		if v.ID != id || slices.ContainsFunc(v.Args, func(arg *Value) bool { return arg.ID >= id || p.Values[arg.ID] != arg }) {
			return fmt.Errorf("%v, or one of its operands, is out of place", v)
		}
		if err := v.verify(); err != nil {
			return fmt.Errorf("%v = %s: %w", v, v.definition(), err)
		}
	}
	stored := map[*Value]bool{}
	for _, g := range p.Goals {
		if stored[g.Value] || g.Value.Kind == Leaf || p.Values[g.Value.ID] != g.Value {
			return fmt.Errorf("the goal %v is no value of its own", g.Value)
		}
		stored[g.Value] = g.Result != nil || g.Variable != nil
	}
	return nil
}

func (v *Value) verify() error {
	for _, body := range v.Bodies {
		if err := body.Verify(); err != nil {
			return err
		}
	}
	if v.Bodies != nil || v.Kind == Output {
		return nil
	}
	computes := v.Reduces() || v.Kind == Apply && !slices.Contains([]ir.Op{ir.Cast, ir.Bitcast, ir.Where}, v.Op)
	written := 0
	for i, arg := range v.Args {
		switch {
		case computes && ir.Halves.Has(arg.Type):
			return errors.New("it computes in a half type")
		case v.Kind == Concat:
			if written += arg.Size; v.Maps[i].Size() != arg.Size || v.Maps[i].Repeats() || !arg.isDense() {
				return fmt.Errorf("%v does not fit its place", arg)
			}
		case v.Maps != nil:
			if v.Maps[i].Size() != v.Size || !arg.holds(v.reads(i)) {
				return fmt.Errorf("it reads outside %v", arg)
			}
		case !arg.isDense(), v.Kind != Routine && arg.Size != v.Size:
			return fmt.Errorf("%v has another size or order", arg)
		}
	}
	switch {
	case v.Kind == Concat && written != v.Size:
		return errors.New("its parts do not fill it")
	case v.Kind == Contract && !slices.Equal(v.TADs[0].Dims, v.TADs[1].Dims):
		return errors.New("its TADs differ")
	case v.Kind == Routine && v.Routine.Task.InPlace() && v.Args[len(v.Args)-1].Kind != Copy:
		return errors.New("it would overwrite a value that others may read")
	}
	return nil
}

// reads returns all that v may read of an operand.
func (v *Value) reads(i int) affine.Map {
	switch {
	case v.Reduces():
		return v.Maps[i].Then(v.TADs[i])
	case v.Kind == Gather && i == 0:
		return v.Maps[i].Then(affine.Line(v.Limit, v.Stride))
	}
	return v.Maps[i]
}

func (v *Value) holds(m affine.Map) bool {
	first, last := 0, v.Size-1
	if v.Kind == Leaf {
		first, last = v.Buffer.Reach()
	}
	low, high := m.Reach()
	return m.Size() == 0 || first <= low && high <= last
}
