// Package loop is the loop IR: what the planner makes of fused nodes, and what every emitter compiles.
//
// A Kernel says what to compute, not in what order. Its axes have fixed lengths and fall in three levels:
//
//	for each point of the Outer axes:        one TAD; TADs are independent
//	    for each pass:
//	        for each point of the Inner axes:    the TAD's elements
//	            for each point of the Deep axis:     a reduction that feeds a reduction
//
// A broadcast has only Outer axes. A row sum or a matrix product adds Inner ones, softmax passes over
// them three times, and nearest centroid has points Outer, centroids Inner and features Deep.
//
// The planner keeps these rules, and emitters rely on them:
//   - No axis is empty or of length 1, and a kernel may have no axes at all.
//   - A kernel with a Deep axis has just one, makes one pass, and stores only at the Outer level.
//   - A Store writes each address once, and varies along every axis of its level and those above.
//   - A Store may overwrite what Loads read at the same Address, so a point's loads precede its stores.
//     No other address is both read and written.
//   - Float16 and BFloat16 appear only in Literal, Load, Store, Cast, Bitcast and Where.
//   - Nothing traps: an integer division by zero or a negative integer power gives any value.
//     Check values report such mistakes, in kernels of their own.
package loop

import (
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/tensor"
)

// Level is how deep in the nest an axis or a value lies.
type Level uint8

// The levels, outermost first.
const (
	Outer Level = iota
	Inner
	Deep
)

// Axis is one loop.
type Axis struct {
	Len   int
	Level Level
}

// AxisSet has bit i set for axis i.
type AxisSet uint64

// Has reports whether the axis is in the set.
func (s AxisSet) Has(axis int) bool { return axis >= 0 && s>>axis&1 != 0 }

// Kernel is one loop nest.
type Kernel struct {
	// Axes are sorted by level. Within a level the last is the one that memory favours as innermost.
	Axes []Axis
	// Values come after their operands, and Values[i].ID is i.
	Values []*Value

	Kind    Kind
	Vectors Vectors
	// Lane is the axis that vector lanes run along, or -1 if there are no axes.
	Lane int
	// Row is an axis worth taking several steps of at once, because that reuses loaded values
	// or turns a strided load into a transposed block; or -1.
	Row int
	// Contraction is set if, and only if, the kind is MatMul.
	Contraction *Contraction
}

// Form is the sort of thing that a Value is.
type Form uint8

// The forms.
const (
	Literal Form = iota // the number whose bit pattern, zero-extended, is Bits
	Index               // At itself, as an Int64
	Load                // the element of Buffer at At, moved by Gathers
	Apply               // the elementwise Op of Args
	Reduce              // Op over all the axes of level Over, of Args[0]
	Store               // writes Args[0] to Buffer at At
	Check               // sets the run's error word if the Bool Args[0] is true anywhere
)

// Value is one scalar computed at each point of the axes it varies along.
//
// A Reduce is Sum, Prod, Max, Min, ArgMax or ArgMin. The last two give the row-major position among the
// axes of their level, which is below 2^31; the first of equals wins, and so does the first NaN.
// A Bool in memory is one byte, 0 or 1.
type Value struct {
	ID   int
	Form Form
	Op   ir.Op
	Type tensor.DType
	Args []*Value

	Bits    uint64
	Buffer  int // indexes the step's list of buffers
	At      Address
	Gathers []Gather // one for each of a Load's Args
	Over    Level

	// Varies holds the axes that the value depends on, and Level the deepest of their levels.
	// A Reduce over Deep counts as Inner whatever it varies along.
	Varies AxisSet
	Level  Level
}

// Address counts elements: Offset, plus each axis's coordinate times its stride.
type Address struct {
	Offset  int
	Strides []int // one for each of the kernel's axes
}

// Gather moves a Load by an Int32 or Int64 index times Stride.
// An index outside [0, Limit) must be replaced by any one inside.
type Gather struct{ Stride, Limit int }

// AxesAt returns the half-open range of the axes at a level.
func (k *Kernel) AxesAt(level Level) (first, end int) {
	for _, axis := range k.Axes {
		if axis.Level < level {
			first++
		}
		if axis.Level <= level {
			end++
		}
	}
	return first, end
}

// Points returns the product of the lengths at a level: for Outer the TAD count, for Inner the TAD length.
func (k *Kernel) Points(level Level) int {
	n := 1
	for _, axis := range k.Axes {
		if axis.Level == level {
			n *= axis.Len
		}
	}
	return n
}

// Add appends v, whose operands are already in the kernel, and fills in its ID, Varies and Level.
func (k *Kernel) Add(v *Value) *Value {
	v.ID, v.Varies, v.Level = len(k.Values), 0, Outer
	for _, arg := range v.Args {
		v.Varies |= arg.Varies
		v.Level = max(v.Level, arg.Level)
	}
	for axis, stride := range v.At.Strides {
		if stride != 0 {
			v.Varies |= 1 << axis
			v.Level = max(v.Level, k.Axes[axis].Level)
		}
	}
	if v.Form == Reduce {
		first, _ := k.AxesAt(v.Over)
		v.Varies &= 1<<first - 1
		v.Level = v.Over - 1
	}
	k.Values = append(k.Values, v)
	return v
}
