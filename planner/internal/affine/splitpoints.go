package affine

import (
	"slices"

	"github.com/tadpole/tadpole/internal/array"
)

// SplitPoints are the sizes of the rows, planes and so on that a flat sequence is made of, each a divisor of the
// next: [4 12] for a 2x3x4 transpose. A loop can read that transpose in place only if its axes end at these sizes.
type SplitPoints []int

// SplitPoints returns those of a merged map.
func (m Map) SplitPoints() (points SplitPoints) {
	for axis := len(m.Dims) - 1; axis > 0; axis-- {
		points = append(points, array.Count(m.Dims[axis:]))
	}
	return points
}

// Join returns the points, and those of others that fit among them.
func (points SplitPoints) Join(others SplitPoints) SplitPoints {
	if len(points) == 0 {
		return others
	}
	for _, point := range others {
		i, found := slices.BinarySearch(points, point)
		if !found && (i == 0 || point%points[i-1] == 0) && (i == len(points) || points[i]%point == 0) {
			points = slices.Insert(slices.Clip(points), i, point)
		}
	}
	return points
}

// SplitAt returns the same mapping, with each axis that runs evenly across split points of its source split there.
func (m Map) SplitAt(points SplitPoints) Map {
	for axis := 0; axis < len(m.Dims); axis++ {
		for _, point := range slices.Backward(points) {
			length, stride := m.Dims[axis], m.Strides[axis]
			if stride <= 0 || point%stride != 0 {
				continue
			}
			if minor := point / stride; 1 < minor && minor < length && length%minor == 0 {
				m = m.Split(axis, minor)
				axis++
			}
		}
	}
	return m
}
