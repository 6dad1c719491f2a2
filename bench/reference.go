package main

import (
	"cmp"
	"math"
	"slices"
)

// expected is a result worked out in plain Go, in float64 and in row-major order.
type expected struct {
	count int
	at    func(i int) float64
}

func only(count int, at func(i int) float64) []expected { return []expected{{count, at}} }

// like is a result with as many elements as x.
func like(x operand, at func(i int) float64) []expected { return only(len(x.values), at) }

// argmax returns the first position of the largest of n values.
func argmax(n int, value func(j int) float64) float64 {
	at, best := 0, value(0)
	for j := 1; j < n; j++ {
		if v := value(j); v > best {
			at, best = j, v
		}
	}
	return float64(at)
}

func sum(n int, value func(j int) float64) float64 {
	total := 0.0
	for j := range n {
		total += value(j)
	}
	return total
}

// argmaxRows is the argmax of each row of a matrix shaped like x, whose elements are given by position.
func argmaxRows(x operand, element func(i int) float64) []expected {
	cols := x.dims[1]
	return only(x.dims[0], func(row int) float64 {
		return argmax(cols, func(j int) float64 { return element(row*cols + j) })
	})
}

func wantArgmaxCols(in []operand) []expected {
	x, cols := in[0], in[0].dims[1]
	best := make([]int, cols)
	for i, value := range x.values {
		if col := i % cols; value > x.values[best[col]*cols+col] {
			best[col] = i / cols
		}
	}
	return only(cols, func(col int) float64 { return float64(best[col]) })
}

func wantArgmaxTAD(in []operand) []expected {
	x, d := in[0], in[0].dims
	return only(d[1]*d[3], func(i int) float64 {
		i1, i3 := i/d[3], i%d[3]
		return argmax(d[0]*d[2], func(j int) float64 { return x.at(((j/d[2]*d[1]+i1)*d[2]+j%d[2])*d[3] + i3) })
	})
}

func want5D(in []operand) []expected {
	a, b := in[0], in[1]
	d := []int{a.dims[0], b.dims[1], a.dims[2], b.dims[3], a.dims[4]}
	return only(product(d), func(i int) float64 {
		var at [5]int
		for axis := 4; axis >= 0; axis-- {
			i, at[axis] = i/d[axis], i%d[axis]
		}
		return a.at((at[0]*d[2]+at[2])*d[4]+at[4]) * b.at((at[1]*d[3]+at[3])*d[4]+at[4])
	})
}

func wantNearest(in []operand) []expected {
	x, centres, features := in[0], in[1], in[0].dims[1]
	return only(x.dims[0], func(row int) float64 {
		return argmax(centres.dims[0], func(k int) float64 {
			return -sum(features, func(j int) float64 {
				d := x.at(row*features+j) - centres.at(k*features+j)
				return d * d
			})
		})
	})
}

func shuffledRows(x, p operand) expected {
	width := product(x.dims[1:])
	return expected{len(x.values), func(i int) float64 { return x.at(int(p.indices[i/width])*width + i%width) }}
}

func wantSoftmax(in []operand) []expected {
	x, cols := in[0], in[0].dims[1]
	total := generate(x.dims[0], func(row int) float64 {
		return sum(cols, func(j int) float64 { return math.Exp(x.at(row*cols + j)) })
	})
	return like(x, func(i int) float64 { return math.Exp(x.at(i)) / total[i/cols] })
}

func wantLayerNorm(in []operand) []expected {
	x, gain, bias, cols := in[0], in[1], in[2], in[0].dims[1]
	mean := generate(x.dims[0], func(row int) float64 {
		return sum(cols, func(j int) float64 { return x.at(row*cols + j) }) / float64(cols)
	})
	deviation := generate(x.dims[0], func(row int) float64 {
		squares := sum(cols, func(j int) float64 {
			d := x.at(row*cols+j) - mean[row]
			return d * d
		})
		return math.Sqrt(squares/float64(cols) + normEpsilon)
	})
	return like(x, func(i int) float64 {
		return (x.at(i)-mean[i/cols])/deviation[i/cols]*gain.at(i%cols) + bias.at(i%cols)
	})
}

func wantMatMul(in []operand) []expected {
	a, b := in[0], in[1]
	inner, cols := b.dims[0], b.dims[1]
	c := make([]float64, a.dims[0]*cols)
	for i, scale := range a.values {
		row := c[i/inner*cols:][:cols]
		for j, value := range b.values[i%inner*cols:][:cols] {
			row[j] += float64(scale) * float64(value)
		}
	}
	return only(len(c), func(i int) float64 { return c[i] })
}

// argsortRows returns the stable ascending order of each row of a matrix, whose elements are given by position.
func argsortRows(elements, cols int, element func(i int) float64) []int {
	order := make([]int, elements)
	for start := 0; start < elements; start += cols {
		row := order[start:][:cols]
		for j := range row {
			row[j] = j
		}
		slices.SortFunc(row, func(i, j int) int { return cmp.Or(cmp.Compare(element(start+i), element(start+j)), i-j) })
	}
	return order
}

func wantTopOfProduct(in []operand) []expected {
	scores, cols := wantMatMul(in)[0], in[1].dims[1]
	order := argsortRows(scores.count, cols, func(i int) float64 { return -scores.at(i) })
	return only(in[0].dims[0]*topCount, func(i int) float64 { return float64(order[i/topCount*cols+i%topCount]) })
}
