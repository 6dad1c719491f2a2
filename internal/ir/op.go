package ir

import (
	"math"

	"github.com/tadpole/tadpole/internal/numeric/scalar"
	"github.com/tadpole/tadpole/tensor"
)

// Op is a primitive operation. Everything else that graph offers is composed of these.
// Files store an op's name, never its number.
type Op uint8

// The primitives. Each comment names the Node fields that the op reads.
const (
	Input    Op = iota // fed by each run; if it has Dims, it is a Length, whose value is that of the named dim Dims[0]
	Const              // Value, dense
	Var                // Args[0] is its initial value, which no run reads
	Iota               // the Int64 vector 0, 1, ... of length Shape[0]
	DimValue           // Dims[0] as an Int64 scalar

	Identity // marks a place for a name or a gradient rule
	Cast     // to Type; integers wrap, floats truncate and saturate to integers, non-zero is true
	Bitcast  // to a Type of the same size, neither being Bool
	Neg
	Abs
	Not // logical on Bool, bitwise on integers; so are And, Or and Xor
	Sqrt
	Floor
	Ceil
	Round // halves go to even
	Trunc
	Exp
	Log
	Tanh
	Sigmoid
	Erf
	Sin
	Cos

	Add
	Sub
	Mul
	Div
	Rem      // has the dividend's sign
	FloorDiv // on floats as NumPy's floor_divide
	Mod      // has the divisor's sign
	Pow
	Atan2
	Minimum // keeps NaN; between zeros of both signs the result is either, as for Maximum, Min and Max
	Maximum
	IGamma // Args[0] is the shape parameter; NaN outside the domain
	IGammac
	And
	Or
	Xor
	ShiftLeft
	ShiftRight // arithmetic on signed types
	Threefry   // Threefry-2x32-20 of a key and a counter; word 0 of each is its low half
	Equal
	NotEqual
	Less
	LessEqual
	Where // condition, then, else

	Reshape   // to Shape
	Transpose // axis i of the result is axis Axes[i]
	Broadcast // to Shape, by NumPy's rule
	Slice     // Shape[Axes[0]] elements along Axes[0], from Dims[0], Step apart
	Unfold    // the Windows along Axes, which ascend: each of those axes numbers windows, and their taps are new last axes

	Sum // reductions drop Axes, which ascend; no Axes reduces nothing
	Prod
	Max // of an empty TAD an error, but false for Bool
	Min // of an empty TAD an error, but true for Bool
	ArgMax
	ArgMin
	FirstIndex // -1 for none, and so for an empty TAD; likewise LastIndex
	LastIndex

	Take            // x, indices: the indices' shape replaces axis Axes[0]
	TakeAlong       // x, indices: of equal shapes but for axis Axes[0]
	Shuffle         // x, order: Take by a vector that must be a permutation of axis Axes[0]
	ScatterAdd      // x, indices, updates: x plus the updates, each where Take would have read it
	ScatterAddAlong // likewise for TakeAlong
	Scatter         // as ScatterAdd, by Combine: Max, Min, or Identity, with which the last update replaces the element
	ScatterAlong    // likewise for TakeAlong
	Swaps           // the Int64 order that a swap map describes
	Perm            // a uniform Int64 permutation of length Shape[0], from a Uint64 scalar key
	TopK            // Int64 positions of the Shape[Axes[0]] largest along Axes[0], in order; the smallest if Step < 0
	Cumulative      // position i along Axes[0] holds the reduction Combine of positions 0 to i
	Concat          // along Axes[0]
	MatMul          // operands of rank 2 or more, whose leading axes broadcast
	Host            // Call

	// A convolution's input is [N, in, spatial...], its kernel [out, in/groups, spatial...] and its output
	// [N, out, spatial...]. Each op makes one of the three from the other two, by Window and with no pads.
	// Where Shape or the input is longer than the windows reach, the rest is zero or is not read.

	Conv          // input, kernel
	ConvTranspose // output, kernel, to Shape: y[i*stride + t*dilation] += x[i] * w[t]
	ConvKernel    // input, output, to Shape: Conv's gradient by its kernel
	Fold          // to Shape: adds each element where an Unfold with the same Axes and Window would have read it

	// A Control says how the bodies of these are found.

	Param // what a loop's body is given, of Type and Shape
	If    // the condition and the captures
	Scan  // the first states, the sequences and the captures
	While // the first states and the captures
	Final // the last value of state number Step of a Scan or a While
	Yield // of an If, the one of two Picks whose branch it took; of a Scan, the values of its one pick along a new axis 0

	Measure // gives the named dim Dims[0] the value of an Int64 scalar; no plan computes it

	NumOps
)

// Class groups ops that the stages treat alike.
type Class uint8

// The classes.
const (
	Leaf        Class = iota
	Elementwise       // operands broadcast by NumPy's rule
	Comparison        // elementwise, with a Bool result
	View
	Reduction
	IndexReduction
	Structural // has a shape rule and a lowering of its own
)

// Variadic is the arity of an op that takes any number of operands.
const Variadic = -1

// Row is what the op table knows of an op.
type Row struct {
	Name  string
	Class Class
	Arity int
	// Types is what the data operands may be; indices and conditions have their own rules.
	Types Types
	// Cost is the rough number of vector instructions for each element.
	Cost int
	// Unary or Binary computes an op from floats to floats. Untyped numbers are folded by it,
	// and the portable emitter calls it where it has no loop of its own.
	Unary  func(x float64) float64
	Binary func(x, y float64) float64
}

func row(name string, class Class, arity int, types Types, cost int) Row {
	return Row{Name: name, Class: class, Arity: arity, Types: types, Cost: cost}
}

func unary(name string, types Types, cost int, f func(x float64) float64) Row {
	return Row{Name: name, Class: Elementwise, Arity: 1, Types: types, Cost: cost, Unary: f}
}

func binary(name string, types Types, cost int, f func(x, y float64) float64) Row {
	return Row{Name: name, Class: Elementwise, Arity: 2, Types: types, Cost: cost, Binary: f}
}

const bits = Integers | Bools

var table = [NumOps]Row{
	Input:    row("Input", Leaf, 0, AllTypes, 0),
	Const:    row("Const", Leaf, 0, AllTypes, 0),
	Var:      row("Var", Leaf, 1, AllTypes, 0),
	Iota:     row("Iota", Leaf, 0, AllTypes, 1),
	DimValue: row("DimValue", Leaf, 0, AllTypes, 0),

	Identity: row("Identity", Elementwise, 1, AllTypes, 0),
	Cast:     row("Cast", Elementwise, 1, AllTypes, 1),
	Bitcast:  row("Bitcast", Elementwise, 1, Numbers, 0),
	Neg:      unary("Neg", Numbers, 1, func(x float64) float64 { return -x }),
	Abs:      unary("Abs", Numbers, 1, math.Abs),
	Not:      row("Not", Elementwise, 1, bits, 1),
	Sqrt:     unary("Sqrt", Floats, 8, math.Sqrt),
	Floor:    unary("Floor", Floats, 1, math.Floor),
	Ceil:     unary("Ceil", Floats, 1, math.Ceil),
	Round:    unary("Round", Floats, 1, math.RoundToEven),
	Trunc:    unary("Trunc", Floats, 1, math.Trunc),
	Exp:      unary("Exp", Floats, 16, scalar.Exp),
	Log:      unary("Log", Floats, 24, scalar.Log),
	Tanh:     unary("Tanh", Floats, 20, math.Tanh),
	Sigmoid:  unary("Sigmoid", Floats, 24, scalar.Sigmoid),
	Erf:      unary("Erf", Floats, 28, math.Erf),
	Sin:      unary("Sin", Floats, 24, scalar.Sin),
	Cos:      unary("Cos", Floats, 24, scalar.Cos),

	Add:        binary("Add", Numbers, 1, func(x, y float64) float64 { return x + y }),
	Sub:        binary("Sub", Numbers, 1, func(x, y float64) float64 { return x - y }),
	Mul:        binary("Mul", Numbers, 1, func(x, y float64) float64 { return x * y }),
	Div:        binary("Div", Numbers, 6, func(x, y float64) float64 { return x / y }),
	Rem:        binary("Rem", Numbers, 40, scalar.Rem),
	FloorDiv:   binary("FloorDiv", Numbers, 40, scalar.FloorDiv[float64]),
	Mod:        binary("Mod", Numbers, 40, scalar.Mod[float64]),
	Pow:        binary("Pow", Numbers, 80, scalar.Pow),
	Atan2:      binary("Atan2", Floats, 40, scalar.Atan2),
	Minimum:    binary("Minimum", AllTypes, 2, func(x, y float64) float64 { return min(x, y) }),
	Maximum:    binary("Maximum", AllTypes, 2, func(x, y float64) float64 { return max(x, y) }),
	IGamma:     binary("IGamma", Floats, 1000, scalar.IGamma),
	IGammac:    binary("IGammac", Floats, 1000, scalar.IGammac),
	And:        row("And", Elementwise, 2, bits, 1),
	Or:         row("Or", Elementwise, 2, bits, 1),
	Xor:        row("Xor", Elementwise, 2, bits, 1),
	ShiftLeft:  row("ShiftLeft", Elementwise, 2, Integers, 1),
	ShiftRight: row("ShiftRight", Elementwise, 2, Integers, 1),
	Threefry:   row("Threefry", Elementwise, 2, 1<<tensor.Uint64, 120),
	Equal:      row("Equal", Comparison, 2, AllTypes, 1),
	NotEqual:   row("NotEqual", Comparison, 2, AllTypes, 1),
	Less:       row("Less", Comparison, 2, AllTypes, 1),
	LessEqual:  row("LessEqual", Comparison, 2, AllTypes, 1),
	Where:      row("Where", Elementwise, 3, AllTypes, 1),

	Reshape:   row("Reshape", View, 1, AllTypes, 0),
	Transpose: row("Transpose", View, 1, AllTypes, 0),
	Broadcast: row("Broadcast", View, 1, AllTypes, 0),
	Slice:     row("Slice", View, 1, AllTypes, 0),
	Unfold:    row("Unfold", View, 1, AllTypes, 0),

	Sum:        row("Sum", Reduction, 1, Numbers, 1),
	Prod:       row("Prod", Reduction, 1, Numbers, 1),
	Max:        row("Max", Reduction, 1, AllTypes, 2),
	Min:        row("Min", Reduction, 1, AllTypes, 2),
	ArgMax:     row("ArgMax", IndexReduction, 1, AllTypes, 4),
	ArgMin:     row("ArgMin", IndexReduction, 1, AllTypes, 4),
	FirstIndex: row("FirstIndex", IndexReduction, 1, Bools, 4),
	LastIndex:  row("LastIndex", IndexReduction, 1, Bools, 4),

	Take:            row("Take", Structural, 2, AllTypes, 4),
	TakeAlong:       row("TakeAlong", Structural, 2, AllTypes, 8),
	Shuffle:         row("Shuffle", Structural, 2, AllTypes, 4),
	ScatterAdd:      row("ScatterAdd", Structural, 3, Numbers, 8),
	ScatterAddAlong: row("ScatterAddAlong", Structural, 3, Numbers, 8),
	Scatter:         row("Scatter", Structural, 3, AllTypes, 8),
	ScatterAlong:    row("ScatterAlong", Structural, 3, AllTypes, 8),
	Swaps:           row("Swaps", Structural, 1, Signed, 8),
	Perm:            row("Perm", Structural, 1, 1<<tensor.Uint64, 120),
	TopK:            row("TopK", Structural, 1, AllTypes, 16),
	Cumulative:      row("Cumulative", Structural, 1, Numbers, 4),
	Concat:          row("Concat", Structural, Variadic, AllTypes, 0),
	MatMul:          row("MatMul", Structural, 2, Numbers, 1),
	Host:            row("Host", Structural, Variadic, AllTypes, 0),

	Conv:          row("Conv", Structural, 2, Numbers, 1),
	ConvTranspose: row("ConvTranspose", Structural, 2, Numbers, 1),
	ConvKernel:    row("ConvKernel", Structural, 2, Numbers, 1),
	Fold:          row("Fold", Structural, 1, Numbers, 1),

	Param: row("Param", Leaf, 0, AllTypes, 0),
	If:    row("If", Structural, Variadic, AllTypes, 0),
	Scan:  row("Scan", Structural, Variadic, AllTypes, 0),
	While: row("While", Structural, Variadic, AllTypes, 0),
	Final: row("Final", Structural, 1, AllTypes, 0),
	Yield: row("Yield", Structural, 1, AllTypes, 0),

	Measure: row("Measure", Structural, 1, 1<<tensor.Int64, 0),
}

// Row returns the op's row of the table.
func (op Op) Row() *Row { return &table[op] }

func (op Op) String() string { return table[op].Name }

// OpNamed returns the op whose String is name.
func OpNamed(name string) (Op, bool) {
	for op := range NumOps {
		if table[op].Name == name {
			return op, true
		}
	}
	return 0, false
}
