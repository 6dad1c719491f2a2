package naive

import (
	"math"
	"math/bits"

	"github.com/tadpole/tadpole/internal/ir"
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

// product is to multiplication what total is to addition.
type product struct {
	dtype   tensor.DType
	integer Element
	factors int
	slack   float64
	// No partial product, in any order, is above largest or below smallest, or has a significand beyond odd.
	value, largest, smallest, odd float64
}

func newProduct(t tensor.DType) *product {
	return &product{dtype: t, integer: 1, value: 1, largest: 1, smallest: 1, odd: 1}
}

func (p *product) add(x *Value, i int) {
	p.factors, p.slack = p.factors+1, max(p.slack, x.slackAt(i))
	if !isFloat(p.dtype) {
		p.integer *= x.Elements[i]
		return
	}
	p.value *= x.Elements[i].Float()
	if size := math.Abs(x.Elements[i].Float()); size > 0 && size <= math.MaxFloat64 {
		p.largest, p.smallest, p.odd = p.largest*max(size, 1), p.smallest*min(size, 1), p.odd*(size/lowestBit(size))
	}
}

func (p *product) result() (Element, float64) {
	if !isFloat(p.dtype) {
		return wrap(p.dtype, p.integer), p.slack
	}
	f, slack := formats[working(p.dtype)], 0.0
	inRange := p.largest < math.Ldexp(1, f.highest) && p.smallest > math.Ldexp(2, f.lowest)
	switch {
	case p.slack > 0, !inRange && p.factors > 1:
		slack = unknown
	case p.odd >= math.Ldexp(1, f.precision) && math.Abs(p.value) > 0 && !math.IsInf(p.value, 0):
		slack = 2 * float64(p.factors) * ulp(working(p.dtype), p.value)
	}
	return settle(p.dtype, p.value, slack)
}

// extreme is the running maximum or minimum. The first NaN stays.
type extreme struct {
	dtype    tensor.DType
	smallest bool
	seen     bool
	value    Element
	slack    float64
}

func (m *extreme) add(x *Value, i int) {
	e := x.Elements[i]
	beats := m.smallest && less(m.dtype, e, m.value) || !m.smallest && less(m.dtype, m.value, e)
	if !m.seen || !isNaN(m.dtype, m.value) && (beats || isNaN(m.dtype, e)) {
		m.value = e
	}
	m.seen, m.slack = true, max(m.slack, x.slackAt(i))
}

func (m *extreme) result() (Element, float64) {
	switch {
	case !m.seen:
		return truth(m.smallest), 0
	case isNaN(m.dtype, m.value) && m.slack != unknown:
		return m.value, 0
	}
	return m.value, m.slack
}

// An accumulator reduces the elements that it has been given so far.
type accumulator interface {
	add(x *Value, i int)
	result() (Element, float64)
}

func newAccumulator(op ir.Op, t tensor.DType) accumulator {
	switch op {
	case ir.Sum:
		return &total{dtype: t}
	case ir.Prod:
		return newProduct(t)
	default:
		return &extreme{dtype: t, smallest: op == ir.Min}
	}
}
