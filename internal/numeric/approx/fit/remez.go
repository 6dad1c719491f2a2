package main

import (
	"math"
	"slices"

	"github.com/tadpole/tadpole/internal/testing/exact"
)

const (
	gridPoints = 2000
	exchanges  = 12
)

// sample is the target at one point, and what an error there costs.
type sample struct{ x, y, weight exact.Real }

// remez returns the n coefficients whose greatest weighted error on a fine grid is least, and that error.
func remez(target func(x exact.Real) (y, weight exact.Real), lo, hi float64, n int) (c []exact.Real, worst float64) {
	grid := make([]sample, gridPoints)
	for i := range grid {
		x := exact.Of(lo + (hi-lo)*(1-math.Cos(math.Pi*(float64(i)+0.5)/gridPoints))/2)
		y, weight := target(x)
		grid[i] = sample{x, y, weight}
	}
	var nodes []sample
	for i := range n + 1 {
		nodes = append(nodes, grid[(3*i+1)*gridPoints/(3*n+3)])
	}
	for range exchanges {
		c = level(nodes)
		nodes, worst = peaks(grid, c)
	}
	return c, worst
}

// level returns the polynomial whose weighted errors at the nodes are equal and alternate in sign.
func level(nodes []sample) []exact.Real {
	n := len(nodes)
	rows := make([][]exact.Real, n)
	for i, node := range nodes {
		for power := exact.Of(1); len(rows[i]) < n-1; power = power.Mul(node.x) {
			rows[i] = append(rows[i], power)
		}
		rows[i] = append(rows[i], exact.Of(float64(1-i%2*2)).Div(node.weight), node.y)
	}
	// Gauss-Jordan elimination needs no pivoting here, as the leading minors are Vandermonde determinants.
	for i, pivot := range rows {
		for j, row := range rows {
			if j == i {
				continue
			}
			factor := row[i].Div(pivot[i])
			for k := range row {
				row[k] = row[k].Sub(factor.Mul(pivot[k]))
			}
		}
	}
	c := make([]exact.Real, n-1)
	for i := range c {
		c[i] = rows[i][n].Div(rows[i][i])
	}
	return c
}

// peaks returns the worst point of each stretch over which the error keeps its sign. For the targets here
// there is just one more stretch than there are coefficients.
func peaks(grid []sample, c []exact.Real) (nodes []sample, worst float64) {
	var peak float64
	for _, s := range grid {
		p := exact.Of(0)
		for _, coefficient := range slices.Backward(c) {
			p = p.Mul(s.x).Add(coefficient)
		}
		switch miss := p.Sub(s.y).Mul(s.weight).Float(); {
		case len(nodes) == 0 || (miss < 0) != (peak < 0):
			nodes, peak = append(nodes, s), miss
		case math.Abs(miss) > math.Abs(peak):
			nodes[len(nodes)-1], peak = s, miss
		}
		worst = max(worst, math.Abs(peak))
	}
	return nodes[:len(c)+1], worst
}
