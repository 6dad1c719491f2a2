package naive

import (
	"fmt"
	"math"
	"math/big"

	"github.com/x448/float16"

	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/tensor"
)

// Element is one number, widened to 64 bits: a float as a float64's bits, and an integer or a Bool as its value.
type Element uint64

// Float returns the element of a floating-point dtype that is nearest to f.
func Float(t tensor.DType, f float64) Element { return Element(math.Float64bits(round(t, f))) }

// Int returns n as an element of any dtype, as Cast would.
func Int(t tensor.DType, n int64) Element { return cast(tensor.Int64, t, Element(n)) }

// Float returns an element of a floating-point dtype.
func (e Element) Float() float64 { return math.Float64frombits(uint64(e)) }

// Text returns an element of dtype t in decimal.
func (e Element) Text(t tensor.DType) string {
	switch {
	case isFloat(t):
		return fmt.Sprint(e.Float())
	case isSigned(t):
		return fmt.Sprint(int64(e))
	}
	return fmt.Sprint(uint64(e))
}

func isFloat(t tensor.DType) bool  { return ir.Floats.Has(t) }
func isSigned(t tensor.DType) bool { return ir.Signed.Has(t) }

func truth(b bool) Element {
	if b {
		return 1
	}
	return 0
}

// wrap keeps the bits of e that an integer dtype has room for.
func wrap(t tensor.DType, e Element) Element {
	spare := 64 - 8*t.Size()
	if isSigned(t) {
		return Element(int64(e) << spare >> spare)
	}
	return e << spare >> spare
}

// less is false if either element is NaN.
func less(t tensor.DType, x, y Element) bool {
	switch {
	case isFloat(t):
		return x.Float() < y.Float()
	case isSigned(t):
		return int64(x) < int64(y)
	}
	return x < y
}

func isNaN(t tensor.DType, x Element) bool { return isFloat(t) && math.IsNaN(x.Float()) }

// format describes a floating-point dtype: its significant bits, and the exponents of its normal numbers.
type format struct{ precision, lowest, highest int }

var formats = [...]format{
	tensor.Float16:  {11, -14, 15},
	tensor.BFloat16: {8, -126, 127},
	tensor.Float32:  {24, -126, 127},
	tensor.Float64:  {53, -1022, 1023},
}

// ulp returns the distance between the numbers of a dtype that are about as large as f.
func ulp(t tensor.DType, f float64) float64 {
	exponent := min(max(math.Ilogb(f), formats[t].lowest), formats[t].highest)
	return math.Ldexp(1, exponent-formats[t].precision+1)
}

func round(t tensor.DType, f float64) float64 {
	if t == tensor.Float64 {
		return f
	}
	if t == tensor.Float32 && math.Abs(f) <= math.MaxFloat32 {
		return float64(float32(f))
	}
	unit := ulp(t, f)
	f = math.RoundToEven(f/unit) * unit
	if math.Abs(f) >= math.Ldexp(2, formats[t].highest) {
		return math.Copysign(math.Inf(1), f)
	}
	return f
}

// working returns the dtype in which floats of dtype t are computed.
func working(t tensor.DType) tensor.DType {
	if t == tensor.Float64 {
		return t
	}
	return tensor.Float32
}

// decode returns the element whose bit pattern in memory is bits.
func decode(t tensor.DType, bits uint64) Element {
	var f float32
	switch t {
	case tensor.Float16:
		f = float16.Frombits(uint16(bits)).Float32()
	case tensor.BFloat16:
		f = math.Float32frombits(uint32(bits) << 16)
	case tensor.Float32:
		f = math.Float32frombits(uint32(bits))
	default:
		return wrap(t, Element(bits))
	}
	return Float(tensor.Float64, float64(f))
}

// encode returns an element's bit pattern, in as many low bits as the dtype has.
func encode(t tensor.DType, e Element) uint64 {
	switch t {
	case tensor.Float16:
		return uint64(float16.Fromfloat32(float32(e.Float())))
	case tensor.BFloat16:
		return uint64(tensor.NewBF16(float32(e.Float())))
	case tensor.Float32:
		return uint64(math.Float32bits(float32(e.Float())))
	default:
		return uint64(e)
	}
}

func cast(from, to tensor.DType, e Element) Element {
	switch {
	case to == tensor.Bool && isFloat(from):
		return truth(e.Float() != 0)
	case to == tensor.Bool:
		return truth(e != 0)
	case isFloat(from) && isFloat(to):
		return Float(to, e.Float())
	case isFloat(from):
		return saturate(to, e.Float())
	case isFloat(to):
		return Float(to, roundInteger(from, e, formats[to].precision))
	}
	return wrap(to, e)
}

// roundInteger rounds once, where going by way of a float64 could round twice.
func roundInteger(t tensor.DType, e Element, precision int) float64 {
	if n := int64(e); 0 <= n && n < 1<<53 || isSigned(t) && -1<<53 < n && n < 0 {
		return float64(n)
	}
	rounded := new(big.Float).SetPrec(uint(precision))
	if isSigned(t) {
		rounded.SetInt64(int64(e))
	} else {
		rounded.SetUint64(uint64(e))
	}
	f, _ := rounded.Float64()
	return f
}

func saturate(t tensor.DType, f float64) Element {
	bits := 8 * t.Size()
	if isSigned(t) {
		bits--
	}
	switch limit := math.Ldexp(1, bits); {
	case f >= limit:
		return 1<<bits - 1
	case f >= 0:
		return Element(f)
	case math.IsNaN(f), !isSigned(t):
		return 0
	case f <= -limit:
		return -(1 << bits)
	}
	return Element(int64(f))
}
