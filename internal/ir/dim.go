package ir

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strconv"
)

// Dim is the length of an axis: a number, or an expression over named dims. The zero Dim is 0.
//
// Expressions are kept as sums of products in one canonical order, so that n*4*64 equals 256*n and
// divides by n. Arithmetic that overflows or divides by zero gives a Dim with an Err.
type Dim struct {
	size int
	expr *polynomial
}

var (
	errDimOverflow = errors.New("a length overflows")
	errDimDivision = errors.New("a length is divided by zero")
	errDimForeign  = errors.New("a length has a dim of another graph")
	errDimTooLong  = errors.New("the expression for a length is over " + strconv.Itoa(maxDimText) + " characters")
)

// Fixed returns the Dim whose value is n.
func Fixed(n int) Dim { return Dim{size: n} }

// FixedShape returns lengths as Dims.
func FixedShape(lengths []int) []Dim {
	shape := make([]Dim, len(lengths))
	for axis, n := range lengths {
		shape[axis] = Fixed(n)
	}
	return shape
}

// StaticShape returns the lengths in shape, if all are known while building.
func StaticShape(shape []Dim) ([]int, bool) {
	lengths := make([]int, len(shape))
	for axis, d := range shape {
		if d.expr != nil {
			return nil, false
		}
		lengths[axis] = d.size
	}
	return lengths, true
}

// BadDim returns a Dim that carries err to the node that uses it.
func BadDim(err error) Dim { return Dim{expr: &polynomial{text: "?", err: err}} }

// Product returns the number of elements in a shape.
func Product(shape []Dim) Dim {
	product := Fixed(1)
	for _, d := range shape {
		product = product.Mul(d)
	}
	return product
}

// Static returns the value, if it is known while building.
func (d Dim) Static() (int, bool) { return d.size, d.expr == nil }

// Is reports whether d is known to be n while building.
func (d Dim) Is(n int) bool { return d == Fixed(n) }

// Name returns the name, if d is just a named dim.
func (d Dim) Name() (string, bool) {
	if s := d.symbol(); s != nil {
		return s.name, true
	}
	return "", false
}

// Err returns why d has no value.
func (d Dim) Err() error {
	if d.expr == nil {
		return nil
	}
	return d.expr.err
}

// String returns d in the syntax of a Go expression, made of integers, names, + - *, min(a,b), max(a,b)
// and div(a,b), which floors. A name that is no identifier is quoted.
func (d Dim) String() string {
	if d.expr == nil {
		return strconv.Itoa(d.size)
	}
	return d.expr.text
}

// Equal reports whether d and e are the same expression.
func (d Dim) Equal(e Dim) bool {
	return d == e || d.expr != nil && e.expr != nil && d.expr.text == e.expr.text
}

// SameShape reports whether two shapes are the same expressions.
func SameShape(a, b []Dim) bool { return slices.EqualFunc(a, b, Dim.Equal) }

// Operation returns the last step in computing d: Add, Mul, FloorDiv, Minimum or Maximum, and its operands.
// It reports false for a number, a named dim or an error.
func (d Dim) Operation() (op Op, a, b Dim, ok bool) {
	if d.expr == nil || d.expr.err != nil || d.symbol() != nil {
		return 0, a, b, false
	}
	terms := slices.Clone(d.expr.terms)
	product := func(factors []*factor) Dim { return sumOf([]term{{1, factors}}) }
	switch t, last := terms[0], len(terms)-1; {
	case last > 0:
		return Add, sumOf(terms[:last]), sumOf(terms[last:]), true
	case t.coefficient != 1:
		return Mul, product(t.factors), Fixed(t.coefficient), true
	case len(t.factors) > 1:
		return Mul, product(t.factors[:1]), product(t.factors[1:]), true
	default:
		f := t.factors[0]
		return map[string]Op{"div": FloorDiv, "min": Minimum, "max": Maximum}[f.function], f.a, f.b, true
	}
}

// errWith returns why d and e cannot be in one expression, where names are told apart by their text.
func (d Dim) errWith(e Dim) error {
	if a, b := d.symbols(), e.symbols(); len(a) > 0 && len(b) > 0 && a[0].graph != b[0].graph {
		return errDimForeign
	}
	return cmp.Or(d.Err(), e.Err())
}

// Add returns d + e.
func (d Dim) Add(e Dim) Dim {
	if err := d.errWith(e); err != nil {
		return BadDim(err)
	}
	if d.expr != nil || e.expr != nil {
		return sumOf(slices.Concat(d.terms(), e.terms()))
	}
	if sum := d.size + e.size; (sum > d.size) == (e.size > 0) {
		return Fixed(sum)
	}
	return BadDim(errDimOverflow)
}

// Sub returns d - e.
func (d Dim) Sub(e Dim) Dim { return d.Add(e.Mul(Fixed(-1))) }

// Mul returns d * e.
func (d Dim) Mul(e Dim) Dim {
	switch err := d.errWith(e); {
	case err != nil:
		return BadDim(err)
	case d.Is(1), e.Is(0):
		return e
	case e.Is(1), d.Is(0):
		return d
	case d.expr == nil && e.expr == nil:
		product := d.size * e.size
		if product/e.size != d.size || d.size == math.MinInt {
			return BadDim(errDimOverflow)
		}
		return Fixed(product)
	case len(d.terms())*len(e.terms()) > maxDimText:
		return BadDim(errDimTooLong)
	}
	var terms []term
	for _, a := range d.terms() {
		for _, b := range e.terms() {
			coefficient := Fixed(a.coefficient).Mul(Fixed(b.coefficient))
			if coefficient.Err() != nil {
				return coefficient
			}
			factors := slices.Concat(a.factors, b.factors)
			slices.SortFunc(factors, compareFactors)
			terms = append(terms, term{coefficient.size, factors})
		}
	}
	return sumOf(terms)
}

// Div returns d / e, rounded down.
func (d Dim) Div(e Dim) Dim {
	switch err := d.errWith(e); {
	case err != nil:
		return BadDim(err)
	case e.Is(0):
		return BadDim(errDimDivision)
	case e.Is(1), e.Is(-1):
		return d.Mul(e)
	case d.expr == nil && e.expr == nil:
		quotient := d.size / e.size
		if d.size%e.size != 0 && (d.size < 0) != (e.size < 0) {
			quotient--
		}
		return Fixed(quotient)
	case d.Equal(e):
		return Fixed(1)
	}
	if quotient, ok := d.divideExactly(e); ok {
		return quotient
	}
	return opaque("div", Dim.Div, d, e)
}

// Min returns the lesser of d and e.
func (d Dim) Min(e Dim) Dim { return d.extreme(e, "min", Dim.Min, d, e) }

// Max returns the greater of d and e.
func (d Dim) Max(e Dim) Dim { return d.extreme(e, "max", Dim.Max, e, d) }

func (d Dim) extreme(e Dim, name string, apply func(a, b Dim) Dim, ifLess, ifGreater Dim) Dim {
	switch err := d.errWith(e); {
	case err != nil:
		return BadDim(err)
	case d.atMost(e):
		return ifLess
	case e.atMost(d):
		return ifGreater
	case d.String() > e.String():
		return opaque(name, apply, e, d)
	}
	return opaque(name, apply, d, e)
}

// atMost reports whether d <= e whatever lengths the names stand for.
func (d Dim) atMost(e Dim) bool {
	if d.expr == nil && e.expr == nil {
		return d.size <= e.size
	}
	gap := e.Sub(d)
	for _, t := range gap.terms() {
		if t.coefficient < 0 || slices.ContainsFunc(t.factors, func(f *factor) bool { return f.symbol == nil }) {
			return false
		}
	}
	return gap.Err() == nil
}

// divideExactly divides by a single term that every term of d contains, or finds the single term by
// which e multiplies to d.
func (d Dim) divideExactly(e Dim) (Dim, bool) {
	var quotients []term
	for _, t := range d.terms() {
		quotient, ok := t.divide(e.terms()[0])
		if !ok {
			continue
		}
		if single := sumOf([]term{quotient}); single.Mul(e).Equal(d) {
			return single, true
		}
		quotients = append(quotients, quotient)
	}
	whole := sumOf(quotients)
	return whole, whole.Mul(e).Equal(d)
}

// eval returns d with each name replaced by its length.
func (d Dim) eval(lengths map[*symbol]int) Dim {
	if d.expr == nil || d.expr.err != nil {
		return d
	}
	var sum Dim
	for _, t := range d.expr.terms {
		product := Fixed(t.coefficient)
		for _, f := range t.factors {
			product = product.Mul(f.eval(lengths))
		}
		sum = sum.Add(product)
	}
	return sum
}

func (d Dim) terms() []term {
	if d.expr == nil {
		return []term{{coefficient: d.size}}
	}
	return d.expr.terms
}

func (d Dim) symbols() []*symbol {
	if d.expr == nil {
		return nil
	}
	return d.expr.symbols
}

// symbol returns the named dim that d is, or nil.
func (d Dim) symbol() *symbol {
	if d.expr == nil || len(d.expr.terms) != 1 {
		return nil
	}
	if t := d.expr.terms[0]; t.coefficient == 1 && len(t.factors) == 1 {
		return t.factors[0].symbol
	}
	return nil
}
