package vmath

import (
	"math"

	"github.com/tadpole/tadpole/internal/numeric/approx"
	"github.com/tadpole/tadpole/tensor"
)

// format is a floating-point type, and the constants that suit its precision.
type format struct {
	float, signed, unsigned tensor.DType
	// fraction is the number of bits below the exponent, whose bias is bias.
	fraction, bias int

	expTerms, preciseExpTerms, exp2Terms, logTerms     []float64
	tanhTerms, erfTerms, sinTerms, cosTerms, atanTerms []float64
	ln2, halfPi                                        []float64
	// From these arguments on, tanh and erf round to 1.
	tanhLimit, erfLimit float64
	// Up to sinLimit, halfPi has enough bits to reduce an argument.
	sinLimit float64
}

var formats = [...]*format{
	tensor.Float32: {
		float: tensor.Float32, signed: tensor.Int32, unsigned: tensor.Uint32, fraction: 23, bias: 127,
		expTerms: approx.Exp32, preciseExpTerms: approx.ExpWide32, exp2Terms: approx.Exp2For32, logTerms: approx.Log32,
		tanhTerms: approx.Tanh32, erfTerms: approx.Erf32, sinTerms: approx.Sin32, cosTerms: approx.Cos32,
		atanTerms: approx.Atan32, ln2: approx.Ln2For32, halfPi: approx.HalfPi32,
		tanhLimit: 10, erfLimit: 4, sinLimit: 1 << 17,
	},
	tensor.Float64: {
		float: tensor.Float64, signed: tensor.Int64, unsigned: tensor.Uint64, fraction: 52, bias: 1023,
		expTerms: approx.Exp64, preciseExpTerms: approx.Exp64, exp2Terms: approx.Exp2For64, logTerms: approx.Log64,
		tanhTerms: approx.Tanh64, erfTerms: approx.Erf64, sinTerms: approx.Sin64, cosTerms: approx.Cos64,
		atanTerms: approx.Atan64, ln2: approx.Ln2For64, halfPi: approx.HalfPi64,
		tanhLimit: 20, erfLimit: 6, sinLimit: 1 << 40,
	},
}

func (f *format) pattern(v float64) uint64 {
	if f.float == tensor.Float32 {
		return uint64(math.Float32bits(float32(v)))
	}
	return math.Float64bits(v)
}

func (f *format) width() int { return 8 * f.float.Size() }

func (f *format) smallestNormal() float64 { return math.Ldexp(1, 1-f.bias) }
