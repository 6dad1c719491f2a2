package scheduler

import (
	"fmt"
	"math"
	"slices"

	"github.com/tadpole/tadpole/internal/array"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/internal/units"
	"github.com/tadpole/tadpole/tensor"
)

// demand is memory that is about to be allocated, with the largest node in it, which an error names.
type demand struct {
	bytes   int64
	largest part
}

// part is the memory for the value of one node.
type part struct {
	node  *ir.Node
	dims  []int
	bytes int64
}

func partOf(n *ir.Node, dtype tensor.DType, dims []int) part {
	return part{n, dims, int64(array.Count(dims)) * int64(dtype.Size())}
}

// demandOf returns what a loaded plan takes whatever its arguments: temporaries and folded constants, shared or not.
// A GPU also keeps its own copy of every feed, result and constant.
func demandOf(p *plan.Plan, target plan.Target) demand {
	d := demand{bytes: int64(p.ArenaBytes)}
	folded := make(map[*plan.Buffer]bool, len(p.Folded))
	for _, b := range p.Folded {
		folded[b] = true
		d.add(partOf(b.Node, b.Type, b.Dims))
	}
	for _, b := range p.Buffers {
		value := partOf(b.Node, b.Type, b.Dims)
		switch {
		case b.Home == plan.Temporary:
			d.noteLargest(value)
		case target.GPU && b.Home != plan.Variable && !folded[b]:
			d.add(value)
		}
	}
	return d
}

// addSetup adds the temporaries that folding the plan's constants takes, and gives back afterwards.
func (d *demand) addSetup(p *plan.Plan) {
	if p.Setup != nil {
		setup := demandOf(p.Setup, plan.Target{})
		d.grow(setup.bytes)
		d.noteLargest(setup.largest)
	}
}

// addDestinations adds the host storage that the frame's destinations need, and reports whether any lacks
// its result's shape and dtype.
func (d *demand) addDestinations(f *frame, p *plan.Plan, target plan.Target) (unprepared bool) {
	if !target.GPU {
		d.grow(f.handedOn)
	}
	for slot, arg := range f.destinations() {
		a, dims := ir.ArrayOf(arg.Tensor), p.Results[slot]
		if tensor.DType(a.Type) == arg.Node.Type && slices.Equal(a.Dims, dims) {
			continue
		}
		unprepared = true
		if !target.GPU {
			d.add(partOf(arg.Node, arg.Node.Type, dims))
		}
	}
	return unprepared
}

func (d *demand) addVariables(vars []*ir.Node) {
	for _, v := range vars {
		d.add(variablePart(v))
	}
}

func variablePart(v *ir.Node) part {
	dims, _ := ir.StaticShape(v.Shape)
	return partOf(v, v.Type, dims)
}

func (d *demand) add(p part) {
	d.grow(p.bytes)
	d.noteLargest(p)
}

func (d *demand) grow(bytes int64) { d.bytes += min(bytes, math.MaxInt64-d.bytes) }

func (d *demand) noteLargest(p part) {
	if p.node != nil && p.bytes > d.largest.bytes {
		d.largest = p
	}
}

// spare returns what the limit would leave after the variables and d. It is negative if they do not fit.
func (e *engine) spare(d demand) int64 { return max(0, e.limit-e.vars.bytes.Load()) - d.bytes }

// admit refuses a demand that does not fit beside the variables.
func (e *engine) admit(call string, d demand) error {
	if e.spare(d) >= 0 {
		return nil
	}
	var besides, largest string
	if held := e.vars.bytes.Load(); held > 0 {
		besides = " besides " + units.Bytes(held) + " of variables"
	}
	if p := d.largest; p.node != nil {
		largest = fmt.Sprintf("; the largest node is %s, with shape %v and %s", describe(p.node), p.dims, units.Bytes(p.bytes))
	}
	return ir.Errorf(call, ErrMemory, "it needs %s (%d bytes)%s, and the limit is %s%s",
		units.Bytes(d.bytes), d.bytes, besides, units.Bytes(e.limit), largest)
}
