package affine

import (
	"cmp"
	"slices"
)

// Index is a position in a flat sequence: Offset, plus each term's coordinate times its stride.
// It may name axes that have been split since it was made; its methods see through that.
type Index struct {
	Offset int
	terms  []Term
}

// Term is one axis's part in an Index.
type Term struct {
	Axis   *Axis
	Stride int
}

// Along returns the index that moves along one axis.
func Along(a *Axis, stride int) Index { return Index{terms: []Term{{a, stride}}} }

// RowMajor returns the index that counts through the axes.
func RowMajor(axes []*Axis) Index {
	var x Index
	stride := 1
	for _, a := range slices.Backward(axes) {
		x.terms = append(x.terms, Term{a, stride})
		stride *= a.Len
	}
	return x.Canonical()
}

func (x Index) Plus(y Index) Index {
	return Index{x.Offset + y.Offset, slices.Concat(x.terms, y.terms)}.Canonical()
}

// Terms returns a term for each axis that x moves along, in a fixed order.
func (x Index) Terms() []Term { return x.Canonical().terms }

// Canonical replaces split axes by their halves, and leaves each axis at most once and in the order of the IDs.
// The methods of such an Index allocate less.
func (x Index) Canonical() Index {
	if x.isCanonical() {
		return x
	}
	terms := make([]Term, 0, len(x.terms)+1)
	var room [16]Term
	for pending := append(room[:0], x.terms...); len(pending) > 0; pending = pending[1:] {
		t := pending[0]
		if a := t.Axis; a.minor != nil {
			pending = append(pending, Term{a.major, t.Stride * a.minor.Len}, Term{a.minor, t.Stride})
		} else if i := slices.IndexFunc(terms, func(other Term) bool { return other.Axis == a }); i >= 0 {
			terms[i].Stride += t.Stride
		} else {
			terms = append(terms, t)
		}
	}
	terms = slices.DeleteFunc(terms, func(t Term) bool { return t.Stride == 0 })
	slices.SortFunc(terms, func(a, b Term) int { return cmp.Compare(a.Axis.id, b.Axis.id) })
	return Index{x.Offset, terms}
}

func (x Index) isCanonical() bool {
	for i, t := range x.terms {
		if t.Axis.minor != nil || t.Stride == 0 || i > 0 && x.terms[i-1].Axis.id >= t.Axis.id {
			return false
		}
	}
	return true
}

func (x Index) Equal(y Index) bool { return x.Offset == y.Offset && slices.Equal(x.Terms(), y.Terms()) }

func (x Index) Stride(a *Axis) int {
	for _, t := range x.Terms() {
		if t.Axis == a {
			return t.Stride
		}
	}
	return 0
}

// VariesAlong reports whether moving along a loop changes x, directly or through a gathered coordinate.
func (x Index) VariesAlong(a *Axis) bool {
	return slices.ContainsFunc(x.Terms(), func(t Term) bool { return t.Axis == a || t.Axis.follows.Stride(a) != 0 })
}

// Gathered reports whether x depends on data.
func (x Index) Gathered() bool {
	return slices.ContainsFunc(x.terms, func(t Term) bool { return t.Axis.gathered })
}

// loops returns an index that moves by one along each loop that x varies along.
func (x Index) loops() Index {
	var all Index
	for _, t := range x.terms {
		if t.Axis.gathered {
			all.terms = append(all.terms, t.Axis.follows.terms...)
		} else {
			all.terms = append(all.terms, Term{t.Axis, 1})
		}
	}
	all = all.Canonical()
	for i := range all.terms {
		all.terms[i].Stride = 1
	}
	return all
}

// through returns where the merged map m sends the canonical index x. That is again an Index only if x never
// carries from one of m's axes into the next, as 0, 1, 2, 3 does in rows of three.
func (x Index) through(m Map) (Index, bool) {
	var room [8]int
	reach := append(room[:0], make([]int, len(m.Dims))...) // the greatest coordinate on each axis of m
	// spread cuts a distance in m's row-major order into steps along its axes, each to be taken that many times.
	spread := func(distance, times int) (mapped int) {
		for j, length := range slices.Backward(m.Dims) {
			digit := distance
			if j > 0 {
				digit, distance = distance%length, distance/length
			}
			reach[j] += digit * times
			mapped += digit * m.Strides[j]
		}
		return mapped
	}

	mapped, lowest := Index{m.Offset, make([]Term, 0, len(x.terms))}, x.Offset
	for _, t := range x.terms {
		last := t.Axis.Len - 1
		stride := spread(abs(t.Stride), last)
		if t.Stride < 0 { // walk a reversed axis from its far end
			lowest += t.Stride * last
			mapped.Offset += stride * last
			stride = -stride
		}
		if stride != 0 {
			mapped.terms = append(mapped.terms, Term{t.Axis, stride})
		}
	}
	mapped.Offset += spread(lowest, 1)
	for j, length := range m.Dims {
		if reach[j] >= length {
			return Index{}, false
		}
	}
	return mapped, true
}
