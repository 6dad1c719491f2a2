package scheduler

import (
	"slices"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/array"
	"github.com/tadpole/tadpole/internal/device"
	"github.com/tadpole/tadpole/internal/graphir"
	"github.com/tadpole/tadpole/internal/ir"
)

// maxFastPathArgs keeps the comparison of every pair of extents cheap.
const maxFastPathArgs = 16

// A fastPath records arguments that have passed every check for a plan. A later run whose arguments differ
// only in their addresses skips the checks and the cache lookup, and only makes sure that they do not overlap.
type fastPath struct {
	args           []knownArg // in the order that the caller gave
	feeds, results int
	variables      []device.Memory
}

type knownArg struct {
	node   *ir.Node
	into   bool
	layout array.Layout
	// length is the value fed to a Length, or else -1.
	length int
	// slot is the argument's place among the plan's feeds or results, or -1 for a feed that it does not need.
	slot int
	// first and last are the offsets of the lowest and the highest byte from the data pointer. They may wrap.
	first, last uintptr
}

// recordFastPath gives the plan of a bound frame a fast path for args, unless it has one.
func (f *frame) recordFastPath(args []graph.Arg) {
	l, b := f.loaded, &f.bindings
	if len(args) > maxFastPathArgs || l.fastPath.Load() != nil ||
		slices.ContainsFunc(f.args, func(arg ir.Arg) bool { return ir.ArrayOf(arg.Tensor).Len() == 0 }) {
		return
	}
	s := &fastPath{feeds: len(b.Feeds), results: len(b.Results), variables: b.Variables}
	for i := range args {
		arg := graphir.Arg(&args[i])
		a := ir.ArrayOf(arg.Tensor)
		slot := slices.Index(b.Results, a)
		if !arg.Into {
			slot = slices.IndexFunc(l.feeds, func(at int) bool { return f.args[at].Node == arg.Node })
		}
		first, last := a.Extent()
		s.args = append(s.args, knownArg{
			arg.Node, arg.Into, a.Clone(), fedLength(arg, a), slot, first - uintptr(a.Data), last - uintptr(a.Data),
		})
	}
	l.fastPath.Store(s)
}

// tryFastPath binds the frame to l, if l is a plan whose fast path fits the frame's arguments.
func (f *frame) tryFastPath(l *loaded) bool {
	if l == nil {
		return false
	}
	s := l.fastPath.Load()
	if s == nil || !s.fits(f.args) || !l.retain() {
		return false
	}
	b := &f.bindings
	f.loaded, b.Variables = l, s.variables
	b.Feeds, b.Results = slices.Grow(b.Feeds, s.feeds)[:s.feeds], slices.Grow(b.Results, s.results)[:s.results]
	for i := range s.args {
		switch known, a := &s.args[i], ir.ArrayOf(f.args[i].Tensor); {
		case known.into:
			b.Results[known.slot] = a
		case known.slot >= 0:
			b.Feeds[known.slot] = a
		}
	}
	return true
}

func (s *fastPath) fits(args []ir.Arg) bool {
	if len(args) != len(s.args) {
		return false
	}
	var starts [maxFastPathArgs]uintptr
	for i, arg := range args {
		known, a := &s.args[i], ir.ArrayOf(arg.Tensor)
		if arg.Node != known.node || arg.Into != known.into || a == nil || a.Err != nil || a.Type != uint8(known.node.Type) ||
			!slices.Equal(a.Dims, known.layout.Dims) || !slices.Equal(a.Strides, known.layout.Strides) ||
			fedLength(&arg, a) != known.length {
			return false
		}
		starts[i] = uintptr(a.Data)
		first, last := starts[i]+known.first, starts[i]+known.last
		for j := range i {
			other := &s.args[j]
			if (known.into || other.into) && first <= starts[j]+other.last && starts[j]+other.first <= last {
				return false
			}
		}
	}
	return true
}

func fedLength(arg *ir.Arg, a *array.Array) int {
	if !arg.Into && arg.Node.IsLength() {
		if length, ok := ir.FedLength(a); ok {
			return length
		}
	}
	return -1
}
