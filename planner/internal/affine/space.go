package affine

import (
	"slices"

	"github.com/tadpole/tadpole/internal/loop"
)

// Axis is a coordinate that indices depend on: a loop of a nest, or a number that a gather reads from data.
type Axis struct {
	Len   int
	Level loop.Level
	// Whole forbids a split.
	Whole bool

	id       int
	gathered bool
	// follows moves along each loop that a gathered coordinate varies along.
	follows Index
	// major and minor replace the axis once it is split.
	major, minor *Axis
}

// Space is the axes of one loop nest. Splitting one in two changes neither the points nor their order,
// so a Space splits its axes whenever that lets an index pass through a map.
type Space struct {
	// Axes are the loops, outermost first.
	Axes []*Axis
	made int
}

func (s *Space) newAxis(length int, level loop.Level) *Axis {
	s.made++
	return &Axis{id: s.made, Len: length, Level: level}
}

// Walk adds a loop for each of m's axes, and returns the index that m gives them.
func (s *Space) Walk(m Map, level loop.Level) Index {
	x := Index{Offset: m.Offset}
	for i, length := range m.Dims {
		if length > 1 {
			a := s.newAxis(length, level)
			s.Axes, x.terms = append(s.Axes, a), append(x.terms, Term{a, m.Strides[i]})
		}
	}
	return x.Canonical()
}

// Gather returns a new coordinate in [0, limit), whose value is read from data at an index.
func (s *Space) Gather(at Index, limit int) *Axis {
	a := s.newAxis(limit, loop.Outer)
	a.gathered, a.follows, a.Whole = true, at.loops(), true
	return a
}

// At returns the loops of a level.
func (s *Space) At(level loop.Level) []*Axis {
	return slices.DeleteFunc(slices.Clone(s.Axes), func(a *Axis) bool { return a.Level != level })
}

// Has reports whether a level has loops.
func (s *Space) Has(level loop.Level) bool {
	return slices.ContainsFunc(s.Axes, func(a *Axis) bool { return a.Level == level })
}

// Points returns the product of the axes' lengths.
func Points(axes []*Axis) int {
	count := 1
	for _, a := range axes {
		count *= a.Len
	}
	return count
}

// Through returns where the merged map m sends x. It fails if no split of the axes makes that an Index.
func (s *Space) Through(x Index, m Map) (Index, bool) {
	for {
		x = x.Canonical()
		if mapped, ok := x.through(m); ok {
			return mapped, true
		}
		if !s.splitToFit(x, m) {
			return Index{}, false
		}
	}
}

// splitToFit splits one axis of x where it crosses a boundary between the axes of m.
func (s *Space) splitToFit(x Index, m Map) bool {
	boundary := 1
	for j := len(m.Dims) - 1; j > 0; j-- {
		boundary *= m.Dims[j]
		for _, t := range x.terms {
			a, stride := t.Axis, abs(t.Stride)
			minor := boundary / stride
			if !a.Whole && boundary%stride == 0 && 1 < minor && minor < a.Len && a.Len%minor == 0 {
				a.major, a.minor = s.newAxis(a.Len/minor, a.Level), s.newAxis(minor, a.Level)
				i := slices.Index(s.Axes, a)
				s.Axes = slices.Replace(s.Axes, i, i+1, a.major, a.minor)
				return true
			}
		}
	}
	return false
}
