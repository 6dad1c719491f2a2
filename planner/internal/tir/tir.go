// Package tir is the tensor IR: what lowering makes of a graph's nodes, and what folding and fusion read.
//
// Every [Value] is a flat sequence of elements in row-major order, of a known length. A reshape is therefore no
// value at all, and every other view, broadcasts too, is one index map.
package tir

import (
	"slices"

	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/planner/internal/affine"
	"github.com/tadpole/tadpole/tensor"
)

// Kind is the sort of thing that a Value is.
type Kind uint8

// The kinds. Each comment names the fields that the kind reads.
const (
	Leaf     Kind = iota // the contents of Buffer, which exists before the run
	Literal              // the number Bits throughout
	Iota                 // 0, 1, 2, ...
	View                 // Args[0] through Maps[0]
	Apply                // the elementwise Op of Args, which have the value's size
	Copy                 // Args[0] in a buffer of its own, for the reason Why
	Gather               // Args[0] through Maps[0], moved by Stride times the index that Maps[1] finds in Args[1]
	Reduce               // Op over the elements TADs[0] of Args[0], from each start that Maps[0] gives
	Contract             // as Reduce, the sum of the products of two Args, cast to Type; their TADs have the same dims
	Concat               // a buffer into which each Args[i] is written through Maps[i]; together they fill it once
	Routine              // Routine of Args; if it works in place, the last is a Copy that nothing else reads
	Check                // fails the run with Fault if Args[0] is true anywhere
	Output               // the buffer Outputs[Bits] of Args[0], a routine that runs Bodies
)

func (k Kind) String() string {
	return [...]string{
		"leaf", "literal", "iota", "view", "apply", "copy", "gather", "reduce", "contract", "concat", "routine", "check", "output",
	}[k]
}

// FewestLanes is how many TADs it takes to fill a vector.
const FewestLanes = 16

// Value is one operation and its result.
type Value struct {
	// ID is the value's place in its Program.
	ID   int
	Kind Kind
	// Op is also Shuffle on a Gather whose indices are a permutation.
	Op   ir.Op
	Type tensor.DType
	// Dims are the axes of a loop that computes the value alone, and Size their product.
	Dims []int
	Size int
	Args []*Value
	// Users counts the places where the value is an operand.
	Users int
	// Maps and TADs have one entry for each operand.
	Maps, TADs []affine.Map
	// Node is the node on whose behalf the value was made. Phase may name the part of its algorithm, for plans to show.
	Node  *ir.Node
	Phase string

	Bits   uint64
	Buffer *plan.Buffer
	// Limit is the length of a Gather's axis. An index outside it reads any one element.
	// Of a Routine that gives positions, it exceeds them all.
	Stride, Limit int
	// Packed says that a Contract's second operand was laid out for vectors along the last of Dims.
	Packed bool
	// BlocksOf, unless 0, says that a reduction's results are those of the blocks of so many long TADs.
	BlocksOf int
	Routine  *plan.Routine
	// Bodies are the programs of the Routine's Control, and Outputs describes the buffers that it writes.
	Bodies  []*Program
	Outputs []plan.Buffer
	Fault   error
	Why     string
}

// Bytes returns the size of a buffer that holds v.
func (v *Value) Bytes() int { return v.Size * v.Type.Size() }

// Free reports whether a loop gets v's elements from its operand without computing anything.
func (v *Value) Free() bool { return v.Kind <= View }

// Reduces reports whether v has TADs.
func (v *Value) Reduces() bool { return v.Kind == Reduce || v.Kind == Contract }

// IsProduct reports whether v is a contraction that wants a loop blocked for it alone: a convolution, or one that
// reads each element of both operands several times. A matrix times a vector is planned as any other reduction is.
func (v *Value) IsProduct() bool {
	return v.Kind == Contract && (v.Packed || v.Maps[0].Repeats() && v.Maps[1].Repeats())
}

// Base returns the value under any views of v.
func (v *Value) Base() *Value {
	for v.Kind == View {
		v = v.Args[0]
	}
	return v
}

// Footprint returns the number of distinct elements behind v, at most.
func (v *Value) Footprint() int {
	if v.Kind == Literal {
		return 0
	}
	return min(v.Size, v.Base().Size)
}

// Main returns the place of the first operand with the most elements behind it, whose memory order matters most.
func (v *Value) Main() int {
	main := 0
	for i, arg := range v.Args {
		if arg.Footprint() > v.Args[main].Footprint() {
			main = i
		}
	}
	return main
}

// Goal is a value that must be computed, and where it goes. A check or an ordered call goes nowhere.
type Goal struct {
	Value *Value
	// Result receives an output. Unless it is dense, the value is a Concat, whose map has the result's strides.
	Result *plan.Buffer
	// Variable is the buffer of the variable that an update replaces.
	Variable *plan.Buffer
}

// Program is values, each after its operands, and the goals among them.
type Program struct {
	Values []*Value
	Goals  []Goal
}

// Prune drops the values that no goal needs, and numbers the rest afresh.
func (p *Program) Prune() {
	needed := make([]bool, len(p.Values))
	for _, g := range p.Goals {
		needed[g.Value.ID] = true
	}
	for _, v := range slices.Backward(p.Values) {
		for _, arg := range v.Args {
			needed[arg.ID] = needed[arg.ID] || needed[v.ID]
		}
	}
	p.Values = slices.DeleteFunc(p.Values, func(v *Value) bool { return !needed[v.ID] })
	for id, v := range p.Values {
		v.ID, v.Users = id, 0
		for _, arg := range v.Args {
			arg.Users++
		}
	}
}
