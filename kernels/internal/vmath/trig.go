package vmath

import (
	"math"

	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/numeric/approx"
)

func (c calc) sin(x vec) vec { return c.FlipSign(c.sinAhead(c.abs(x), 0), x) }
func (c calc) cos(x vec) vec { return c.sinAhead(c.abs(x), 1) }

// sinAhead returns the sine of a number that is not negative, plus some quarter turns.
func (c calc) sinAhead(a vec, quarters int) vec {
	n, k := c.nearest(a, c.num(2/math.Pi), quarters)
	r, k := c.variable(c.minus(a, n, c.halfPi)), c.variable(k)
	huge := c.less(c.num(c.sinLimit), a)
	c.IfAny(huge, func() {
		w := c.wide()
		wideR, wideN := w.reduceHuge(c.cast(w.float, a))
		_, hugeK := c.nearest(c.cast(c.float, wideN), c.num(1), quarters)
		c.Set(r, c.where(huge, c.cast(c.float, wideR), r))
		c.Set(k, c.where(huge, hugeK, k))
	})
	z := c.mul(r, r)
	sin, cos := c.FMA(c.mul(r, z), c.poly(z, c.sinTerms), r), c.FMA(z, c.poly(z, c.cosTerms), c.num(1))
	odd := c.equal(c.and(k, c.like(k, 1)), c.like(k, 1))
	return c.FlipSign(c.where(odd, cos, sin), c.left(k, c.width()-2))
}

// reduceHuge writes a Float64 of 2 or more as n pi/2 + r, less whole turns. The argument is an integer m times
// a power of two, and approx.Turns says what part of a turn that power is.
func (c calc) reduceHuge(a vec) (r, n vec) {
	const rowShift = 57
	bits := c.bits(a)
	m := c.fromBits(c.add(c.and(bits, c.like(bits, 1<<rowShift-1)), c.bits(c.num(1<<52))))
	row := c.right(bits, rowShift)
	part := func(column int) vec {
		table := make([]uint64, len(approx.Turns)/4)
		for i := range table {
			table[i] = c.pattern(approx.Turns[4*i+column])
		}
		return c.Lookup(c.float, table, row)
	}
	fraction := func(x vec) vec { return c.sub(x, c.op(ir.Round, x)) }

	first, firstLow := c.twoProduct(m, part(0))
	second, secondLow := c.twoProduct(m, part(1))
	third, low := c.twoProduct(m, part(2))
	low = c.FMA(m, part(3), low)
	// The first product is a multiple of 2^-52, so it is reduced without error.
	turns, second := c.add(fraction(first), fraction(firstLow)), fraction(second)
	n = c.op(ir.Round, c.mul(c.add(c.add(turns, second), c.add(secondLow, third)), c.num(4)))
	turns = c.FNMA(n, c.num(0.25), turns)
	for _, term := range []vec{second, secondLow, third} {
		var lost vec
		turns, lost = c.twoSum(turns, term)
		low = c.add(low, lost)
	}
	low = c.FMA(turns, c.num(4*c.halfPi[1]), c.mul(low, c.num(2*math.Pi)))
	return c.add(c.FMA(turns, c.num(2*math.Pi), low), c.sub(a, a)), n // NaN for an infinity
}

// atan2 folds the angle into the first eighth of a turn.
func (c calc) atan2(y, x vec) vec {
	ay, ax, zero := c.abs(y), c.abs(x), c.num(0)
	steep := c.less(ax, ay)
	slope := c.div(c.where(steep, ax, ay), c.where(steep, ay, ax))
	slope = c.where(c.equal(ax, ay), c.where(c.equal(ax, zero), zero, c.num(1)), slope)
	angle := c.oddPoly(slope, c.atanTerms)
	angle = c.where(steep, c.sub(c.num(math.Pi/2), angle), angle)
	backward := c.less(c.Apply(ir.Bitcast, c.signed, x), c.Const(c.signed, 0))
	return c.FlipSign(c.where(backward, c.sub(c.num(math.Pi), angle), angle), y)
}
