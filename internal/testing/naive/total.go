package naive

import (
	"math"
	"math/bits"

	"github.com/tadpole/tadpole/tensor"
)

// total is a sum, with what it takes to tell how much the order of its terms matters.
type total struct {
	dtype   tensor.DType
	integer Element
	sum     float64

	terms int
	// magnitude adds up the finite terms without their signs, and slack adds up their slack.
	magnitude, slack float64
	// grain is the largest power of two that divides every finite term, or 0 while all are zero.
	grain float64
	// rounded says that some term was a product, which an FMA would take with more bits.
	rounded bool
}

func (t *total) add(x *Value, i int) {
	t.slack += x.slackAt(i)
	if !isFloat(t.dtype) {
		t.integer += x.Elements[i]
		return
	}
	t.rounded = t.rounded || x.roundedProducts
	if x.roundedProducts && math.IsInf(x.Elements[i].Float(), 0) {
		t.slack = unknown // inside an FMA it may not overflow
	}
	t.addFloat(x.Elements[i].Float())
}

func (t *total) addProduct(x *Value, i int, y *Value, j int) {
	if !isFloat(t.dtype) {
		t.slack += x.slackAt(i) + y.slackAt(j)
		t.integer += x.Elements[i] * y.Elements[j]
		return
	}
	a, b := x.rangeAt(i), y.rangeAt(j)
	if a.slack+b.slack > 0 {
		t.slack += a.slack*math.Abs(b.at) + b.slack*math.Abs(a.at) + a.slack*b.slack
	}
	p := float64(a.at * b.at)
	if math.IsInf(p, 0) && !math.IsInf(a.at, 0) && !math.IsInf(b.at, 0) {
		t.slack = unknown
	}
	t.rounded = t.rounded || t.dtype == tensor.Float64 && !isProduct(p, a.at, b.at)
	t.addFloat(p)
}

func (t *total) addFloat(f float64) {
	t.sum += f
	t.terms++
	if size := math.Abs(f); size > 0 && size <= math.MaxFloat64 {
		t.magnitude += size
		if grain := lowestBit(size); t.grain == 0 || grain < t.grain {
			t.grain = grain
		}
	}
}

func (t *total) result() (Element, float64) {
	if !isFloat(t.dtype) {
		return wrap(t.dtype, t.integer), t.slack
	}
	f := formats[working(t.dtype)]
	slack := t.slack
	// While every partial sum is a small enough multiple of the grain, no order rounds at all.
	exact := t.magnitude < t.grain*float64(uint64(1)<<f.precision) && t.grain >= ulp(working(t.dtype), 0)
	switch {
	case math.IsNaN(slack), slack == unknown, t.magnitude+slack >= math.Ldexp(1, f.highest) && t.terms > 1:
		slack = unknown // whether a partial sum overflows depends on the order
	case math.IsNaN(t.sum), math.IsInf(t.sum, 0):
		slack = 0
	case t.rounded, slack > 0, !exact && t.magnitude > 0:
		slack += 2 * float64(t.terms) * ulp(working(t.dtype), t.magnitude+slack)
	}
	return settle(t.dtype, t.sum, slack)
}

// lowestBit returns the largest power of two that divides a positive finite f.
func lowestBit(f float64) float64 {
	const fraction = 1<<52 - 1
	pattern := math.Float64bits(f)
	if pattern&fraction == 0 {
		return f
	}
	return f - math.Float64frombits(pattern&^(1<<bits.TrailingZeros64(pattern)))
}

func product(x *Value) (Element, float64) {
	if !isFloat(x.Type) {
		p := Element(1)
		for _, e := range x.Elements {
			p *= e
		}
		return wrap(x.Type, p), x.mostSlack()
	}
	// No partial product is above largest or below smallest, or has a significand beyond odd.
	p, largest, smallest, odd := 1.0, 1.0, 1.0, 1.0
	for _, e := range x.Elements {
		p *= e.Float()
		if size := math.Abs(e.Float()); size > 0 && size <= math.MaxFloat64 {
			largest, smallest, odd = largest*max(size, 1), smallest*min(size, 1), odd*(size/lowestBit(size))
		}
	}
	f, slack := formats[working(x.Type)], 0.0
	inRange := largest < math.Ldexp(1, f.highest) && smallest > math.Ldexp(2, f.lowest)
	switch {
	case x.mostSlack() > 0, !inRange && len(x.Elements) > 1:
		slack = unknown
	case odd >= math.Ldexp(1, f.precision) && math.Abs(p) > 0 && !math.IsInf(p, 0):
		slack = 2 * float64(len(x.Elements)) * ulp(working(x.Type), p)
	}
	return settle(x.Type, p, slack)
}
