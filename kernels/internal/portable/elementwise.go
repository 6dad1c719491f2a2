package portable

import (
	"math"
	"unsafe"

	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/numeric/random"
	"github.com/tadpole/tadpole/internal/numeric/scalar"
	"github.com/tadpole/tadpole/tensor"
)

type (
	integer interface {
		int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64
	}
	float  interface{ float32 | float64 }
	number interface{ integer | float }
)

// flatFunc computes n elements of z from those of up to three operands, none of which overlaps z.
type flatFunc func(z, a, b, c unsafe.Pointer, n int)

// family is the code for one dtype.
type family struct {
	elementwise func(ir.Op) flatFunc
	reducer     func(op ir.Op, across bool) reducer
	cast        func(to tensor.DType) flatFunc
}

// families treats a Bool as a Uint8 and a half as its bits, which is right for all that a half may meet.
var families = [...]family{
	tensor.Bool:     integers[uint8](),
	tensor.Int8:     integers[int8](),
	tensor.Int16:    integers[int16](),
	tensor.Int32:    integers[int32](),
	tensor.Int64:    integers[int64](),
	tensor.Uint8:    integers[uint8](),
	tensor.Uint16:   integers[uint16](),
	tensor.Uint32:   integers[uint32](),
	tensor.Uint64:   integers[uint64](),
	tensor.Float16:  integers[uint16](),
	tensor.BFloat16: integers[uint16](),
	tensor.Float32:  floats[float32](),
	tensor.Float64:  floats[float64](),
}

func integers[T integer]() family {
	lowest, highest := limits[T]()
	return family{opsOf(integerOp[T]), reducersOf[T, T](lowest, highest), castFrom[T]}
}

func floats[T float]() family {
	return family{opsOf(floatOp[T]), reducersOf[T, float64](T(math.Inf(-1)), T(math.Inf(1))), castFrom[T]}
}

func limits[T integer]() (lowest, highest T) {
	if signed := ^T(0) < 0; signed {
		lowest = T(1) << (8*unsafe.Sizeof(lowest) - 1)
	}
	return lowest, ^lowest
}

// elementwise returns the loop for an op whose last operand has the dtype t.
func elementwise(op ir.Op, t tensor.DType) flatFunc {
	switch {
	case op == ir.Not && t == tensor.Bool:
		return mapping(func(z, x []uint8) {
			for i := range z {
				z[i] = x[i] ^ 1
			}
		})
	case op == ir.Where:
		return [...]flatFunc{1: where[uint8], 2: where[uint16], 4: where[uint32], 8: where[uint64]}[t.Size()]
	}
	return families[t].elementwise(op)
}

func mapping[To, From any](f func(z []To, x []From)) flatFunc {
	return func(z, x, _, _ unsafe.Pointer, n int) { f(view[To](z, n), view[From](x, n)) }
}

func filling[T any](v T) flatFunc {
	return func(z, _, _, _ unsafe.Pointer, n int) { fill(view[T](z, n), v) }
}

func constant(size int, bits uint64) flatFunc {
	switch size {
	case 1:
		return filling(uint8(bits))
	case 2:
		return filling(uint16(bits))
	case 4:
		return filling(uint32(bits))
	}
	return filling(bits)
}

func opsOf[T number](apply func(op ir.Op, z, x, y []T)) func(ir.Op) flatFunc {
	return func(op ir.Op) flatFunc {
		switch {
		case op.Row().Class == ir.Comparison:
			return func(z, x, y, _ unsafe.Pointer, n int) { compare(op, view[bool](z, n), view[T](x, n), view[T](y, n)) }
		case op.Row().Arity == 1:
			return mapping(func(z, x []T) { apply(op, z, x, x) })
		}
		return func(z, x, y, _ unsafe.Pointer, n int) { apply(op, view[T](z, n), view[T](x, n), view[T](y, n)) }
	}
}

func where[T integer](to, condition, then, otherwise unsafe.Pointer, n int) {
	z, x, y := view[T](to, n), view[T](then, n), view[T](otherwise, n)
	for i, c := range view[uint8](condition, n) {
		z[i] = y[i] ^ (x[i]^y[i])&-T(c)
	}
}

func compare[T number](op ir.Op, z []bool, x, y []T) {
	x, y = x[:len(z)], y[:len(z)]
	switch op {
	case ir.Equal:
		for i := range z {
			z[i] = x[i] == y[i]
		}
	case ir.NotEqual:
		for i := range z {
			z[i] = x[i] != y[i]
		}
	case ir.Less:
		for i := range z {
			z[i] = x[i] < y[i]
		}
	case ir.LessEqual:
		for i := range z {
			z[i] = x[i] <= y[i]
		}
	default:
		panic("portable: no loop for " + op.String())
	}
}

// numberOp has the ops that are spelled alike for integers and floats. Every result goes to memory, so the Go
// compiler cannot fuse a product into a later sum.
func numberOp[T number](op ir.Op, z, x, y []T) {
	x, y = x[:len(z)], y[:len(z)]
	switch op {
	case ir.Neg:
		for i := range z {
			z[i] = -x[i]
		}
	case ir.Add:
		for i := range z {
			z[i] = x[i] + y[i]
		}
	case ir.Sub:
		for i := range z {
			z[i] = x[i] - y[i]
		}
	case ir.Mul:
		for i := range z {
			z[i] = x[i] * y[i]
		}
	case ir.Minimum:
		for i := range z {
			z[i] = min(x[i], y[i])
		}
	case ir.Maximum:
		for i := range z {
			z[i] = max(x[i], y[i])
		}
	default:
		panic("portable: no loop for " + op.String())
	}
}

func integerOp[T integer](op ir.Op, z, x, y []T) {
	x, y = x[:len(z)], y[:len(z)]
	switch op {
	case ir.Abs:
		for i := range z {
			z[i] = max(x[i], 0) - min(x[i], 0)
		}
	case ir.Not:
		for i := range z {
			z[i] = ^x[i]
		}
	case ir.And:
		for i := range z {
			z[i] = x[i] & y[i]
		}
	case ir.Or:
		for i := range z {
			z[i] = x[i] | y[i]
		}
	case ir.Xor:
		for i := range z {
			z[i] = x[i] ^ y[i]
		}
	case ir.ShiftLeft:
		for i := range z {
			z[i] = x[i] << uint64(y[i])
		}
	case ir.ShiftRight:
		for i := range z {
			z[i] = x[i] >> uint64(y[i])
		}
	case ir.Div:
		for i := range z {
			z[i], _ = divide(x[i], y[i])
		}
	case ir.Rem:
		for i := range z {
			_, z[i] = divide(x[i], y[i])
		}
	case ir.FloorDiv:
		for i := range z {
			z[i], _ = divideFloor(x[i], y[i])
		}
	case ir.Mod:
		for i := range z {
			_, z[i] = divideFloor(x[i], y[i])
		}
	case ir.Pow:
		for i := range z {
			z[i] = power(x[i], y[i])
		}
	case ir.Threefry:
		for i := range z {
			z[i] = T(random.Threefry(uint64(x[i]), uint64(y[i])))
		}
	default:
		numberOp(op, z, x, y)
	}
}

func divide[T integer](x, y T) (quotient, remainder T) {
	if y == 0 {
		return 0, 0
	}
	return x / y, x % y
}

func divideFloor[T integer](x, y T) (quotient, remainder T) {
	quotient, remainder = divide(x, y)
	if remainder != 0 && remainder^y < 0 {
		return quotient - 1, remainder + y
	}
	return quotient, remainder
}

func power[T integer](x, y T) T {
	z := T(1)
	for ; y > 0; x, y = x*x, y>>1 {
		if y&1 != 0 {
			z *= x
		}
	}
	return z
}

func floatOp[T float](op ir.Op, z, x, y []T) {
	x, y = x[:len(z)], y[:len(z)]
	switch op {
	case ir.Abs:
		for i := range z {
			z[i] = T(math.Abs(float64(x[i])))
		}
	case ir.Sqrt:
		for i := range z {
			z[i] = T(math.Sqrt(float64(x[i])))
		}
	case ir.Div:
		for i := range z {
			z[i] = x[i] / y[i]
		}
	case ir.FloorDiv:
		for i := range z {
			z[i] = scalar.FloorDiv(x[i], y[i])
		}
	case ir.Mod:
		for i := range z {
			z[i] = scalar.Mod(x[i], y[i])
		}
	case ir.Neg, ir.Add, ir.Sub, ir.Mul, ir.Minimum, ir.Maximum:
		numberOp(op, z, x, y)
	default:
		fromTable(op.Row(), z, x, y)
	}
}

// fromTable calls the op table's function. A Float32 goes through it as a Float64, and is rounded once at the end.
func fromTable[T float](row *ir.Row, z, x, y []T) {
	x, y = x[:len(z)], y[:len(z)]
	if unary := row.Unary; unary != nil {
		for i := range z {
			z[i] = T(unary(float64(x[i])))
		}
		return
	}
	binary := row.Binary
	for i := range z {
		z[i] = T(binary(float64(x[i]), float64(y[i])))
	}
}
