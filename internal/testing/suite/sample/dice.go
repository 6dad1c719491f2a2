package sample

import (
	"math/bits"
	"slices"

	"pgregory.net/rapid"

	"github.com/tadpole/tadpole/internal/array"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/tensor"
)

// dice makes even choices, which rapid's own integers are not. They shrink towards the first option.
type dice struct{ t *rapid.T }

var coin = rapid.Bool()

func (d dice) below(n int) int {
	if n <= 1 {
		return 0
	}
	tosses := bits.Len(uint(n)) + 2
	var fraction uint64
	for range tosses {
		fraction *= 2
		if coin.Draw(d.t, "toss") {
			fraction++
		}
	}
	return int(fraction * uint64(n) >> tosses)
}

// between includes both ends.
func (d dice) between(low, high int) int { return low + d.below(high-low+1) }

func (d dice) oneIn(n int) bool { return d.below(n) == n-1 }

func pick[T any](d dice, options ...T) T { return options[d.below(len(options))] }

func (d dice) permutation(n int) []int {
	order := make([]int, n)
	for i := range order {
		j := i - d.below(i+1)
		order[i] = order[j]
		order[j] = i
	}
	return order
}

// axes returns some of the axes of a rank, in any order and sometimes counted from the end.
func (d dice) axes(rank int) []int {
	if rank == 0 {
		return nil
	}
	if d.oneIn(3) {
		return []int{-1}
	}
	return d.permutation(rank)[:pick(d, 1, d.between(1, rank))]
}

// dtype favours the dtypes that have vector code.
func (d dice) dtype(among ir.Types) tensor.DType {
	options := slices.Repeat([]tensor.DType{tensor.Float32, tensor.Float32, tensor.Float64, tensor.Int32, tensor.Int64}, 3)
	options = append(options, AllDTypes()...)
	return pick(d, slices.DeleteFunc(options, func(t tensor.DType) bool { return !among.Has(t) })...)
}

// AllDTypes returns the 13 dtypes.
func AllDTypes() (list []tensor.DType) {
	for t := tensor.Bool; t <= tensor.Float64; t++ {
		list = append(list, t)
	}
	return list
}

// length is that of an axis around a few vectors long.
func (d dice) length() int { return pick(d, d.between(2, 5), d.between(1, 70), 8<<d.below(4)) }

// shape returns one of at most limit elements.
func (d dice) shape(limit int) []int {
	var dims []int
	switch kind := d.below(16); {
	case kind < 7:
		for range d.between(1, 3) {
			dims = append(dims, d.length())
		}
		limit = min(limit, 10_000)
	case kind < 12:
		for range d.between(0, 7) {
			dims = append(dims, pick(d, 2, 3, 1, 2, 4, 5))
		}
		if d.oneIn(12) { // as many axes as a tensor may have, or nearly
			dims = slices.Concat(slices.Repeat([]int{2}, d.between(8, 12)), slices.Repeat([]int{1}, 20))
		}
	case kind == 12:
		dims = []int{0, d.length(), pick(d, 1, 3, 0)}[:d.between(1, 3)]
	case kind == 13: // a few long TADs
		dims = []int{d.between(40_001, 140_000), d.between(2, 5)}[:d.between(1, 2)]
	case kind == 14: // many short ones
		dims = []int{d.between(1001, 5000), d.length(), 2}[:d.between(2, 3)]
	default:
		dims = []int{d.between(70, 600), d.between(70, 600), 3}[:d.between(2, 3)]
	}
	for array.Count(dims) > limit {
		longest := slices.Index(dims, slices.Max(dims))
		dims[longest] = dims[longest] * 2 / 3
	}
	return permuted(dims, d.permutation(len(dims)))
}

// shapeOfSize returns one of nearly that many elements. Often its rows are whole vectors.
func (d dice) shapeOfSize(size int) []int {
	var dims []int
	for range pick(d, 1, 1, 1, 2, 2, 0) {
		length := min(pick(d, d.length(), d.between(70, 3000), 64<<d.below(7)), size)
		dims, size = append(dims, length), size/length
	}
	dims = append(dims, pick(d, size, max(size&^15, 1)))
	return permuted(dims, d.permutation(len(dims)))
}

func permuted(dims, order []int) []int {
	result := make([]int, len(order))
	for i, axis := range order {
		result[i] = dims[axis]
	}
	return result
}

// spread may lengthen the stride of one short axis enormously.
func (d dice) spread(l array.Layout) {
	if len(l.Dims) == 0 || d.oneIn(3) {
		return
	}
	if axis := d.below(len(l.Dims)); l.Dims[axis] <= 70 {
		l.Strides[axis] = pick(d, 1, 1, -1) * (1<<pick(d, 30, 27, 29, 31) + 1<<20 + d.below(3))
	}
}

// placement returns a layout such as slicing and transposing make. Only a feed's may repeat elements.
func (d dice) placement(dims []int, feed bool) Placement {
	p := Placement{Layout: array.RowMajor(dims), AtEnd: d.oneIn(2), Skip: pick(d, 0, 0, 1, 3)}
	if !d.oneIn(2) {
		return p
	}
	order, irregular := d.permutation(len(dims)), d.oneIn(2)
	if d.oneIn(2) {
		slices.Sort(order)
		if irregular {
			slices.Reverse(order) // C order; without gaps it is left as F order
		}
	}
	next := 1
	for _, axis := range order {
		step, gap := 1, 0
		if irregular && d.oneIn(2) && next < 4*array.Count(dims) {
			step, gap = pick(d, 1, -1, 2, 1, -1, -3), pick(d, 0, 1, 3)
		}
		p.Strides[axis] = step * next
		next *= max(dims[axis], 1)*max(step, -step) + gap
		if feed && irregular && d.oneIn(8) {
			p.Strides[axis] = 0
		}
	}
	return p
}
