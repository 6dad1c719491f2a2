package vmath

import (
	"math"

	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/numeric/approx"
	"github.com/tadpole/tadpole/tensor"
)

// split writes a positive normal x as 2^n (1 + f), with 1 + f within a factor of sqrt(2) of 1.
func (c calc) split(x vec) (n, f vec) {
	low, shifter := c.pattern(math.Sqrt2/2), math.Ldexp(1, c.fraction)
	moved := c.add(c.bits(x), c.Const(c.unsigned, c.pattern(1)-low))
	m := c.add(c.and(moved, c.like(moved, 1<<c.fraction-1)), c.like(moved, low))
	n = c.fromBits(c.or(c.right(moved, c.fraction), c.bits(c.num(shifter))))
	return c.sub(n, c.num(shifter+float64(c.bias))), c.sub(c.fromBits(m), c.num(1))
}

// splitAny is split for any x. Where the logarithm is not finite, n is that logarithm.
func (c calc) splitAny(x vec) (n, f vec) {
	// Adding the lowest exponent turns an infinity negative, so one signed comparison finds all rare cases.
	lowest := c.Const(c.signed, 1<<c.fraction)
	rare := c.less(c.add(c.Apply(ir.Bitcast, c.signed, x), lowest), c.like(lowest, 2<<c.fraction))
	n, f = c.split(x)
	n, f = c.variable(n), c.variable(f)
	c.IfAny(rare, func() {
		lifted, fraction := c.split(c.mul(x, c.num(math.Ldexp(1, c.fraction))))
		exponent := c.where(c.less(x, c.num(c.smallestNormal())), c.sub(lifted, c.num(float64(c.fraction))), x)
		exponent = c.where(c.equal(x, c.num(0)), c.num(math.Inf(-1)), exponent)
		exponent = c.where(c.less(x, c.num(0)), c.num(math.NaN()), exponent)
		c.Set(n, c.where(rare, exponent, n))
		c.Set(f, c.where(rare, fraction, f))
	})
	return n, f
}

// logOf returns n ln 2 + log(1 + f). With s = f/(2+f), the logarithm is 2 atanh s, and 2s is f - sf.
func (c calc) logOf(n, f vec, terms []float64) vec {
	s := c.div(f, c.add(f, c.num(2)))
	z := c.mul(s, s)
	return c.FMA(n, c.num(math.Ln2), c.FNMA(s, c.FNMA(z, c.poly(z, terms), f), f))
}

func (c calc) log(x vec) vec {
	n, f := c.splitAny(x)
	return c.logOf(n, f, c.logTerms)
}

// pow has the special cases of C's pow.
func (c calc) pow(x, y vec) vec {
	a, one := c.abs(x), c.num(1)
	n, f := c.splitAny(a)
	var z vec
	if c.float == tensor.Float32 {
		z = c.powSingle(n, f, y)
	} else {
		z = c.powDouble(n, f, y)
	}
	z = c.where(c.or(c.equal(a, one), c.equal(y, c.num(0))), one, z)
	negative := c.less(c.Apply(ir.Bitcast, c.signed, x), c.Const(c.signed, 0))
	return c.except(z, negative, func() vec {
		whole, half := c.equal(c.op(ir.Trunc, y), y), c.mul(y, c.num(0.5))
		odd := c.and(whole, c.notEqual(c.op(ir.Trunc, half), half))
		defined := c.or(whole, c.or(c.equal(a, c.num(0)), c.equal(a, c.num(math.Inf(1)))))
		return c.where(defined, c.where(odd, c.neg(z), z), c.num(math.NaN()))
	})
}

// powSingle returns (2^n (1 + f))^y for Float32, working in Float64 with short polynomials.
func (c calc) powSingle(n, f, y vec) vec {
	w := c.wide()
	x := w.mul(w.logOf(c.cast(w.float, n), c.cast(w.float, f), approx.LogWide32), c.cast(w.float, y))
	x = w.atMost(w.atLeast(x, -200), 200)
	steps, k := w.nearest(x, w.num(math.Log2E), w.bias)
	r := w.minus(x, steps, w.ln2[:1])
	return c.cast(c.float, w.mul(w.FMA(w.poly(r, approx.ExpWide32), r, w.num(1)), w.powerOfTwo(k)))
}

// powDouble returns (2^n (1 + f))^y for Float64. The logarithm is kept in two parts, since y multiplies its error.
func (c calc) powDouble(n, f, y vec) vec {
	log, logLow := c.preciseLog(n, f)
	x, low := c.twoProduct(y, log)
	clamped := c.clampExp(x)
	low = c.where(c.equal(clamped, x), c.FMA(y, logLow, low), c.num(0))

	steps, k := c.nearest(clamped, c.num(math.Log2E), 2*c.bias)
	r, low := c.minus(clamped, steps, c.ln2[:1]), c.minus(low, steps, c.ln2[1:])
	// Rounding just once, at the end, makes a result that can be exact so.
	head, lost := c.orderedSum(c.num(1), r)
	tail := c.mul(c.mul(r, r), c.poly(r, approx.ExpTail64))
	return c.scale(c.add(head, c.add(tail, c.FMA(low, c.add(head, tail), lost))), k)
}

// preciseLog is logOf to about 65 bits. The terms 2s and 2s^3/3 keep their rounding errors.
func (c calc) preciseLog(n, f vec) (log, low vec) {
	d, dLow := c.orderedSum(c.num(2), f)
	inverse := c.div(c.num(1), d)
	s := c.mul(f, inverse)
	sLow := c.mul(c.FNMA(s, dLow, c.FNMA(s, d, f)), inverse)

	z, zLow := c.twoProduct(s, s)
	cube, cubeLow := c.twoProduct(z, s)
	factor, factorLow := c.orderedSum(c.num(2.0/3), c.FMA(z, c.poly(z, approx.LogTail64), c.num(approx.TwoThirdsLow)))
	tail, low := c.twoProduct(cube, factor)
	low = c.FMA(c.FMA(zLow, s, cubeLow), factor, c.FMA(cube, factorLow, low))
	low = c.FMA(c.add(sLow, sLow), c.poly(z, []float64{1, 1, 1}), low)

	fraction, lost := c.orderedSum(c.add(s, s), tail)
	whole, wholeLow := c.twoProduct(n, c.num(c.ln2[0]))
	log, lostToo := c.orderedSum(whole, fraction)
	return log, c.add(c.add(low, lost), c.add(c.FMA(n, c.num(c.ln2[1]), wholeLow), lostToo))
}
