// Package affine is the planner's index arithmetic.
//
// A [Map] is a strided view: it sends the points of its own axes to positions in a flat sequence. An [Index] is a
// position as a function of the axes of a loop nest. Fusion takes an Index through one Map after another, from a
// loop's stores back to its loads.
package affine

import (
	"fmt"
	"slices"

	"github.com/tadpole/tadpole/internal/array"
	"github.com/tadpole/tadpole/internal/loop"
)

// Map sends the point p of Dims to the position Offset + sum(p[i] * Strides[i]).
// Maps share their slices, so nothing writes to one that it did not just make.
type Map struct {
	Dims, Strides []int
	Offset        int
}

// Dense returns the row-major map of a shape.
func Dense(dims []int) Map { return Of(array.RowMajor(dims)) }

// Of returns the map of a buffer's layout.
func Of(l array.Layout) Map { return Map{Dims: l.Dims, Strides: l.Strides} }

// Line returns a map of one axis.
func Line(length, stride int) Map { return Map{Dims: []int{length}, Strides: []int{stride}} }

func (m Map) Size() int { return array.Count(m.Dims) }

func (m Map) Equal(other Map) bool {
	return m.Offset == other.Offset && slices.Equal(m.Dims, other.Dims) && slices.Equal(m.Strides, other.Strides)
}

// String gives each axis as length*stride, then any offset: "[3*4 2*1]+1" is columns 1 and 2 of a 3x4 matrix.
func (m Map) String() string {
	axes := make([]string, len(m.Dims))
	for i, length := range m.Dims {
		axes[i] = fmt.Sprintf("%d*%d", length, m.Strides[i])
	}
	if m.Offset == 0 {
		return fmt.Sprint(axes)
	}
	return fmt.Sprintf("%v%+d", axes, m.Offset)
}

// Broadcast stretches m to dims by NumPy's rule.
func (m Map) Broadcast(dims []int) Map {
	if slices.Equal(m.Dims, dims) {
		return m
	}
	stretched := Map{dims, make([]int, len(dims)), m.Offset}
	for axis, stride := range m.Strides {
		if m.Dims[axis] != 1 {
			stretched.Strides[axis+len(dims)-len(m.Dims)] = stride
		}
	}
	return stretched
}

// Axes returns the map with just the given axes, in that order.
func (m Map) Axes(axes ...int) Map {
	picked := Map{make([]int, len(axes)), make([]int, len(axes)), m.Offset}
	for i, axis := range axes {
		picked.Dims[i], picked.Strides[i] = m.Dims[axis], m.Strides[axis]
	}
	return picked
}

// Without returns the map less the given axes.
func (m Map) Without(axes ...int) Map {
	rest := make([]int, 0, len(m.Dims))
	for axis := range m.Dims {
		if !slices.Contains(axes, axis) {
			rest = append(rest, axis)
		}
	}
	return m.Axes(rest...)
}

// Insert returns the map with one more axis.
func (m Map) Insert(axis, length, stride int) Map {
	return Map{slices.Insert(slices.Clip(m.Dims), axis, length), slices.Insert(slices.Clip(m.Strides), axis, stride), m.Offset}
}

// Move returns the map with one axis in another place.
func (m Map) Move(from, to int) Map {
	if from == to {
		return m
	}
	return m.Without(from).Insert(to, m.Dims[from], m.Strides[from])
}

// Slice takes length points along an axis, from start and step apart.
func (m Map) Slice(axis, start, length, step int) Map {
	sliced := Map{slices.Clone(m.Dims), slices.Clone(m.Strides), m.Offset + start*m.Strides[axis]}
	sliced.Dims[axis] = length
	sliced.Strides[axis] *= step
	return sliced
}

// Split makes two axes of one, of which the second has the length minor.
func (m Map) Split(axis, minor int) Map {
	return m.Slice(axis, 0, m.Dims[axis]/minor, minor).Insert(axis+1, minor, m.Strides[axis])
}

// Reshape returns the same positions in the same order under other dims, if strides can say that.
func (m Map) Reshape(dims []int) (Map, bool) {
	l, ok := array.Layout{Dims: m.Dims, Strides: m.Strides}.Reshape(dims)
	return Map{l.Dims, l.Strides, m.Offset}, ok
}

// Cut returns the axes before axis, with the offset, and those from it on.
func (m Map) Cut(axis int) (outer, inner Map) {
	return Map{m.Dims[:axis], m.Strides[:axis], m.Offset}, Map{m.Dims[axis:], m.Strides[axis:], 0}
}

// Then returns the map that walks inner from each position of m.
func (m Map) Then(inner Map) Map {
	return Map{slices.Concat(m.Dims, inner.Dims), slices.Concat(m.Strides, inner.Strides), m.Offset + inner.Offset}
}

// Merged returns the same mapping in the fewest axes.
func (m Map) Merged() Map {
	merged, _ := MergeBoth(m, m)
	return merged
}

// MergeBoth drops the unit axes of two maps with the same dims, and merges the neighbours that both walk evenly.
func MergeBoth(a, b Map) (Map, Map) {
	rank := len(a.Dims)
	numbers := make([]int, 3*rank)
	dims, first, second := numbers[:0:rank], numbers[rank:rank:2*rank], numbers[2*rank:2*rank]
	for axis, length := range a.Dims {
		switch last := len(dims) - 1; {
		case length == 1:
		case last >= 0 && first[last] == a.Strides[axis]*length && second[last] == b.Strides[axis]*length:
			dims[last] *= length
			first[last], second[last] = a.Strides[axis], b.Strides[axis]
		default:
			dims, first, second = append(dims, length), append(first, a.Strides[axis]), append(second, b.Strides[axis])
		}
	}
	return Map{dims, first, a.Offset}, Map{dims, second, b.Offset}
}

// IsIdentity reports whether m visits all of a sequence of that size, in order.
func (m Map) IsIdentity(size int) bool {
	return m.Offset == 0 && m.Size() == size && array.Layout{Dims: m.Dims, Strides: m.Strides}.Dense()
}

// Repeats reports whether m stays in place along one of its axes.
func (m Map) Repeats() bool {
	for axis, stride := range m.Strides {
		if stride == 0 && m.Dims[axis] > 1 {
			return true
		}
	}
	return false
}

// Reach returns the least and the greatest position.
func (m Map) Reach() (low, high int) {
	low, high = array.Layout{Dims: m.Dims, Strides: m.Strides}.Reach()
	return low + m.Offset, high + m.Offset
}

// Distance returns how far apart, in m's own row-major order, two positions lie that differ by step.
// It is 0 if no one axis has such a pair.
func (m Map) Distance(step int) int {
	weight := 1
	for axis, length := range slices.Backward(m.Dims) {
		if stride := abs(m.Strides[axis]); stride != 0 && step%stride == 0 && step/stride < length {
			return weight * (step / stride)
		}
		weight *= length
	}
	return 0
}

// Compose returns the map that does in one go what m and then the merged map next do, if there is one.
// It may have more axes than m: reading [6] through the transpose of a 2x3 matrix takes two.
func (m Map) Compose(next Map) (Map, bool) {
	var space Space
	at, ok := space.Through(space.Walk(m, loop.Outer), next)
	direct := Map{make([]int, len(space.Axes)), make([]int, len(space.Axes)), at.Offset}
	for i, a := range space.Axes {
		direct.Dims[i], direct.Strides[i] = a.Len, at.Stride(a)
	}
	return direct, ok
}

func abs(n int) int { return max(n, -n) }
