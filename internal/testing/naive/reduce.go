package naive

import (
	"slices"

	"github.com/tadpole/tadpole/internal/array"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/tensor"
)

// cut returns the TADs of x along axes, each as a vector, and the shape of the other axes.
func cut(x *Value, axes []int) (tad func(i int) *Value, kept []int) {
	var order []int
	length := 1
	for axis, d := range x.Dims {
		if slices.Contains(axes, axis) {
			length *= d
		} else {
			order, kept = append(order, axis), append(kept, d)
		}
	}
	rows := transpose(x, append(order, axes...))
	return func(i int) *Value {
		row := reshape(rows, []int{length})
		row.Elements = rows.Elements[i*length:][:length]
		if rows.slack != nil {
			row.slack = rows.slack[i*length:][:length]
		}
		return row
	}, kept
}

func reduce(op ir.Op, x *Value, axes []int) *Value {
	tad, kept := cut(x, axes)
	z := New(x.Type, kept)
	if op.Row().Class == ir.IndexReduction {
		z.Type = tensor.Int64
	}
	z.looseZeros = op != ir.Prod
	for i := range z.Elements {
		e, slack := reduceVector(op, tad(i))
		z.set(i, e, slack)
	}
	return z
}

func reduceVector(op ir.Op, x *Value) (Element, float64) {
	switch op {
	case ir.Sum, ir.Prod, ir.Max, ir.Min:
		running := newAccumulator(op, x.Type)
		for i := range x.Elements {
			running.add(x, i)
		}
		return running.result()
	case ir.ArgMax, ir.ArgMin:
		best := winner(x, op == ir.ArgMin)
		return Element(best), doubt(x, best)
	case ir.FirstIndex:
		return Element(slices.Index(x.Elements, 1)), x.mostSlack()
	default:
		last := len(x.Elements) - 1
		for last >= 0 && x.Elements[last] == 0 {
			last--
		}
		return Element(last), x.mostSlack()
	}
}

func cumulative(op ir.Op, x *Value, axis int) *Value {
	z := New(x.Type, x.Dims)
	z.looseZeros = op != ir.Prod
	length, width := x.Dims[axis], array.Count(x.Dims[axis+1:])
	for first := range x.Elements {
		if first/width%length > 0 {
			continue
		}
		running := newAccumulator(op, x.Type)
		for i := first; i < first+length*width; i += width {
			running.add(x, i)
			e, slack := running.result()
			z.set(i, e, slack)
		}
	}
	return z
}

// winner returns the position of the first NaN, or else of the first of the largest or smallest elements.
func winner(x *Value, smallest bool) (best int) {
	for i, e := range x.Elements {
		if isNaN(x.Type, e) {
			return i
		}
		if smallest && less(x.Type, e, x.Elements[best]) || !smallest && less(x.Type, x.Elements[best], e) {
			best = i
		}
	}
	return best
}

// doubt returns unknown if, on some device, another element may change places with the one at a position.
func doubt(x *Value, position int) float64 {
	own := x.rangeAt(position)
	for i, slack := range x.slack {
		if slack == unknown || i != position && (interval{own.at, own.slack + slack}).mayBe(x.Elements[i].Float()) {
			return unknown
		}
	}
	return 0
}

func (v *Value) mostSlack() (most float64) {
	for _, slack := range v.slack {
		most = max(most, slack)
	}
	return most
}

func topK(x *Value, axis, k int, smallest bool) *Value {
	tad, kept := cut(x, []int{axis})
	rows := New(tensor.Int64, append(kept, k))
	for i := range array.Count(kept) {
		row := tad(i)
		order := positions(len(row.Elements)).Elements
		slices.SortStableFunc(order, func(a, b Element) int {
			if smallest {
				return rank(x.Type, row.Elements[a], row.Elements[b])
			}
			return rank(x.Type, row.Elements[b], row.Elements[a])
		})
		slack := 0.0
		if row.mostSlack() > 0 {
			slack = unknown
		}
		for j := range k {
			rows.set(i*k+j, order[j], slack)
		}
	}
	return arrange(rows, replace(x.Dims, axis, k), func(from, at []int) {
		copy(from, at[:axis])
		copy(from[axis:], at[axis+1:])
		from[len(from)-1] = at[axis]
	})
}

// rank orders elements, with NaN as the largest.
func rank(t tensor.DType, a, b Element) int {
	below := func(a, b Element) int { return int(truth(less(t, a, b) || isNaN(t, b) && !isNaN(t, a))) }
	return below(b, a) - below(a, b)
}

func matMul(a, b *Value) *Value {
	m, k, n := a.Dims[len(a.Dims)-2], a.Dims[len(a.Dims)-1], b.Dims[len(b.Dims)-1]
	batch := broadcastDims(a.Dims[:len(a.Dims)-2], b.Dims[:len(b.Dims)-2])
	a, b = broadcast(a, slices.Concat(batch, []int{m, k})), broadcast(b, slices.Concat(batch, []int{k, n}))
	z := New(a.Type, slices.Concat(batch, []int{m, n}))
	z.looseZeros = true
	for i := range z.Elements {
		matrix, row, column := i/(m*n), i/n, i%n
		sum := total{dtype: z.Type}
		for j := range k {
			sum.addProduct(a, row*k+j, b, (matrix*k+j)*n+column)
		}
		e, slack := sum.result()
		z.set(i, e, slack)
	}
	return z
}

func scatterAdd(x, indices, updates *Value, axis int, along bool) (*Value, error) {
	targets, err := locate(x.Dims, indices, axis, along)
	if err != nil {
		return nil, err
	}
	sums := slices.Repeat([]total{{dtype: x.Type}}, len(x.Elements))
	for i := range sums {
		sums[i].add(x, i)
	}
	for i, target := range targets.Elements {
		sums[target].add(updates, i)
	}
	z, misplaced := New(x.Type, x.Dims), targets.mostSlack()
	z.looseZeros = true
	for i := range sums {
		e, slack := sums[i].result()
		z.set(i, e, max(slack, misplaced))
	}
	return z, nil
}

// scatter keeps each place's last update, or reduces them all with its own element.
func scatter(op ir.Op, x, indices, updates *Value, axis int, along bool) (*Value, error) {
	targets, err := locate(x.Dims, indices, axis, along)
	if err != nil {
		return nil, err
	}
	arrivals := make([][]int, len(x.Elements))
	for i, target := range targets.Elements {
		arrivals[target] = append(arrivals[target], i)
	}
	z, misplaced := New(x.Type, x.Dims), targets.mostSlack()
	z.looseZeros = op != ir.Identity
	for i, arrived := range arrivals {
		e, slack := x.Elements[i], x.slackAt(i)
		if last := len(arrived) - 1; last >= 0 && op == ir.Identity {
			e, slack = updates.Elements[arrived[last]], updates.slackAt(arrived[last])
		} else if last >= 0 {
			running := newAccumulator(op, x.Type)
			running.add(x, i)
			for _, j := range arrived {
				running.add(updates, j)
			}
			e, slack = running.result()
		}
		z.set(i, e, max(slack, misplaced))
	}
	return z, nil
}
