package naive

import (
	"fmt"
	"slices"

	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/tensor"
)

// arrange returns a value of the given shape, each element of which is the one of x at the coordinates
// that source fills in.
func arrange(x *Value, dims []int, source func(from, at []int)) *Value {
	z := New(x.Type, dims)
	z.looseZeros, z.roundedProducts = x.looseZeros, x.roundedProducts
	from := make([]int, len(x.Dims))
	each(dims, func(i int, at []int) {
		source(from, at)
		j := flat(x.Dims, from)
		z.set(i, x.Elements[j], x.slackAt(j))
	})
	return z
}

func reshape(x *Value, dims []int) *Value {
	z := *x
	z.Dims = dims
	return &z
}

func transpose(x *Value, axes []int) *Value {
	dims := make([]int, len(axes))
	for i, axis := range axes {
		dims[i] = x.Dims[axis]
	}
	return arrange(x, dims, func(from, at []int) {
		for i, axis := range axes {
			from[axis] = at[i]
		}
	})
}

func broadcastDims(a, b []int) []int {
	if len(a) < len(b) {
		a, b = b, a
	}
	dims := slices.Clone(a)
	for axis, d := range b {
		if d != 1 {
			dims[len(a)-len(b)+axis] = d
		}
	}
	return dims
}

func broadcast(x *Value, dims []int) *Value {
	if slices.Equal(x.Dims, dims) {
		return reshape(x, dims)
	}
	return arrange(x, dims, func(from, at []int) {
		for axis, d := range x.Dims {
			if d != 1 {
				from[axis] = at[len(at)-len(from)+axis]
			}
		}
	})
}

func slice(x *Value, axis, start, count, step int) *Value {
	return arrange(x, replace(x.Dims, axis, count), func(from, at []int) {
		copy(from, at)
		from[axis] = start + at[axis]*step
	})
}

func concat(parts []*Value, axis int) *Value {
	length := 0
	for _, part := range parts {
		length += part.Dims[axis]
	}
	z := New(parts[0].Type, replace(parts[0].Dims, axis, length))
	start, to := 0, make([]int, len(z.Dims))
	for _, part := range parts {
		each(part.Dims, func(i int, at []int) {
			copy(to, at)
			to[axis] += start
			z.set(flat(z.Dims, to), part.Elements[i], part.slackAt(i))
		})
		start += part.Dims[axis]
	}
	return z
}

func replace(dims []int, axis int, with ...int) []int {
	return slices.Concat(dims[:axis], with, dims[axis+1:])
}

func positions(n int) *Value {
	v := New(tensor.Int64, []int{n})
	for i := range v.Elements {
		v.Elements[i] = Element(i)
	}
	return v
}

// locate returns, for each element of a Take or a TakeAlong, its row-major position in a value of shape dims.
func locate(dims []int, indices *Value, axis int, along bool) (*Value, error) {
	for _, index := range indices.Elements {
		if index >= Element(dims[axis]) {
			return nil, fmt.Errorf("%w: %s is out of range for length %d", ir.ErrIndex, index.Text(indices.Type), dims[axis])
		}
	}
	z := New(tensor.Int64, indices.Dims)
	first, end := 0, len(dims) // the result's axes that number the indices
	if !along {
		z = New(tensor.Int64, replace(dims, axis, indices.Dims...))
		first, end = axis, axis+len(indices.Dims)
	}
	from := make([]int, len(dims))
	each(z.Dims, func(i int, at []int) {
		j := flat(indices.Dims, at[first:end])
		copy(from[:axis], at)
		from[axis] = int(indices.Elements[j])
		copy(from[axis+1:], at[len(at)-len(from[axis+1:]):])
		z.set(i, Element(flat(dims, from)), indices.slackAt(j))
	})
	return z, nil
}

func take(x, indices *Value, axis int, along bool) (*Value, error) {
	sources, err := locate(x.Dims, indices, axis, along)
	if err != nil {
		return nil, err
	}
	z := New(x.Type, sources.Dims)
	for i, j := range sources.Elements {
		z.set(i, x.Elements[j], max(x.slackAt(int(j)), sources.slackAt(i)))
	}
	return z, nil
}

func shuffle(x, order *Value, axis int) (*Value, error) {
	if !slices.Equal(slices.Sorted(slices.Values(order.Elements)), positions(x.Dims[axis]).Elements) {
		return nil, fmt.Errorf("%w: the order is no permutation", ir.ErrIndex)
	}
	return take(x, order, axis, false)
}

func swaps(swapMap *Value) (*Value, error) {
	order := positions(len(swapMap.Elements))
	used := map[Element]bool{}
	for position, j := range swapMap.Elements {
		i := Element(position)
		if int64(j) == -1 {
			continue
		}
		if j >= Element(len(order.Elements)) || used[i] || used[j] {
			return nil, fmt.Errorf("%w: the swap of %d and %d is out of range or overlaps another", ir.ErrIndex, i, int64(j))
		}
		used[i], used[j] = true, true
		order.Elements[i], order.Elements[j] = j, i
	}
	return order, nil
}
