package ir

import (
	"cmp"
	"errors"
	"go/token"
	"slices"
	"strconv"
	"strings"
)

// A polynomial is a Dim that is no plain number: a sum of terms in canonical order, or else an error.
type polynomial struct {
	terms   []term
	symbols []*symbol
	text    string
	err     error
}

// A term is a coefficient times sorted factors.
type term struct {
	coefficient int
	factors     []*factor
}

// A factor is a named dim, or a function of two Dims that does not simplify.
type factor struct {
	text     string
	symbol   *symbol
	function string
	apply    func(a, b Dim) Dim
	a, b     Dim
}

// A symbol is a named dim of one graph.
type symbol struct {
	name  string
	graph *Graph
	input *Node // the first Input with an axis of this name
}

// maxDimText bounds an expression, whose size could otherwise double with each operation.
const maxDimText = 4096

func (s *symbol) dim() Dim {
	text := s.name
	if !token.IsIdentifier(text) {
		text = strconv.Quote(text)
	}
	return sumOf([]term{{1, []*factor{{text: text, symbol: s}}}})
}

// opaque returns a function of two Dims as one factor, for when it does not simplify.
func opaque(name string, apply func(a, b Dim) Dim, a, b Dim) Dim {
	text := name + "(" + a.String() + "," + b.String() + ")"
	return sumOf([]term{{1, []*factor{{text: text, function: name, apply: apply, a: a, b: b}}}})
}

func (t term) divide(by term) (term, bool) {
	factors := slices.Clone(t.factors)
	for _, f := range by.factors {
		at, found := slices.BinarySearchFunc(factors, f, compareFactors)
		if !found {
			return term{}, false
		}
		factors = slices.Delete(factors, at, at+1)
	}
	return term{t.coefficient / by.coefficient, factors}, t.coefficient%by.coefficient == 0
}

func (f *factor) eval(lengths map[*symbol]int) Dim {
	if f.symbol == nil {
		return f.apply(f.a.eval(lengths), f.b.eval(lengths))
	}
	if length, bound := lengths[f.symbol]; bound {
		return Fixed(length)
	}
	return BadDim(errors.New("no feed gives the length of " + f.text))
}

func compareFactors(a, b *factor) int { return strings.Compare(a.text, b.text) }

// compareTerms puts higher degrees first, and so the constant last.
func compareTerms(a, b term) int {
	return cmp.Or(len(b.factors)-len(a.factors), slices.CompareFunc(a.factors, b.factors, compareFactors))
}

// sumOf brings terms, which it keeps, into canonical form.
func sumOf(terms []term) Dim {
	slices.SortFunc(terms, compareTerms)
	merged := terms[:0]
	for _, t := range terms {
		last := len(merged) - 1
		if last < 0 || compareTerms(merged[last], t) != 0 {
			merged = append(merged, t)
			continue
		}
		sum := Fixed(merged[last].coefficient).Add(Fixed(t.coefficient))
		if sum.Err() != nil {
			return sum
		}
		merged[last].coefficient = sum.size
	}
	merged = slices.DeleteFunc(merged, func(t term) bool { return t.coefficient == 0 })
	switch {
	case len(merged) == 0:
		return Fixed(0)
	case len(merged[0].factors) == 0:
		return Fixed(merged[0].coefficient)
	}
	p := &polynomial{terms: merged, text: termsText(merged)}
	if len(p.text) > maxDimText {
		return BadDim(errDimTooLong)
	}
	for _, t := range merged {
		for _, f := range t.factors {
			for _, s := range slices.Concat([]*symbol{f.symbol}, f.a.symbols(), f.b.symbols()) {
				if s != nil && !slices.Contains(p.symbols, s) {
					p.symbols = append(p.symbols, s)
				}
			}
		}
	}
	return Dim{expr: p}
}

func termsText(terms []term) string {
	var text strings.Builder
	for i, t := range terms {
		magnitude, negative := strings.CutPrefix(strconv.Itoa(t.coefficient), "-")
		if negative {
			text.WriteByte('-')
		} else if i > 0 {
			text.WriteByte('+')
		}
		var parts []string
		if magnitude != "1" || len(t.factors) == 0 {
			parts = append(parts, magnitude)
		}
		for _, f := range t.factors {
			parts = append(parts, f.text)
		}
		text.WriteString(strings.Join(parts, "*"))
	}
	return text.String()
}
