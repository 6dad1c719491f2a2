// Package vmath composes the ops that no instruction set has from those that they all have.
//
// docs/accuracy.md gives the errors. Every function is built from exactly rounded operations, so its errors
// do not depend on the instruction set.
package vmath

import (
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/kernels/internal/simd"
	"github.com/tadpole/tadpole/tensor"
)

type vec = simd.Vec

// function is an op's code, for some dtypes.
type function struct {
	types  ir.Types
	unary  func(c calc, x vec) vec
	binary func(c calc, x, y vec) vec
}

const floats ir.Types = 1<<tensor.Float32 | 1<<tensor.Float64

var functions = [ir.NumOps][]function{
	ir.Exp:      {{types: floats, unary: calc.exp}},
	ir.Log:      {{types: floats, unary: calc.log}},
	ir.Tanh:     {{types: floats, unary: calc.tanh}},
	ir.Sigmoid:  {{types: floats, unary: calc.sigmoid}},
	ir.Erf:      {{types: floats, unary: calc.erf}},
	ir.Sin:      {{types: floats, unary: calc.sin}},
	ir.Cos:      {{types: floats, unary: calc.cos}},
	ir.Atan2:    {{types: floats, binary: calc.atan2}},
	ir.Pow:      {{types: floats, binary: calc.pow}, {types: ir.Integers, binary: calc.integerPow}},
	ir.Div:      {{types: ir.Integers, binary: calc.integerDiv}},
	ir.Rem:      {{types: floats, binary: calc.rem}, {types: ir.Integers, binary: calc.integerRem}},
	ir.FloorDiv: {{types: floats, binary: calc.floorDiv}, {types: ir.Integers, binary: calc.integerFloorDiv}},
	ir.Mod:      {{types: floats, binary: calc.mod}, {types: ir.Integers, binary: calc.integerMod}},
	ir.Threefry: {{types: 1 << tensor.Uint64, binary: calc.threefry}},
}

func find(op ir.Op, t tensor.DType) *function {
	for i, f := range functions[op] {
		if f.types.Has(t) {
			return &functions[op][i]
		}
	}
	return nil
}

// Has reports whether Apply takes op on operands of dtype t.
func Has(op ir.Op, t tensor.DType) bool { return find(op, t) != nil }

// Interleaving returns how many vectors of a dtype Apply can take at once before their chains run out of registers.
func Interleaving(isa simd.ISA, t tensor.DType) int {
	return max(isa.Registers()/(2*max(t.Size(), 4)), 1)
}

// Apply emits an op that Has accepts, once for each list of operands, and leaves those as they were.
// The functions are long chains, so several at once run faster than one after another.
func Apply(b *simd.Builder, op ir.Op, operands ...[]simd.Vec) []simd.Vec {
	t, results := operands[0][0].Type(), make([]simd.Vec, len(operands))
	f, c := find(op, t), calc{b, formats[t]}
	b.Interleave(len(operands), func(i int) {
		if args := operands[i]; f.unary != nil {
			results[i] = f.unary(c, args[0])
		} else {
			results[i] = f.binary(c, args[0], args[1])
		}
	})
	return results
}
