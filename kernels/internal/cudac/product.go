package cudac

import "github.com/tadpole/tadpole/internal/loop"

// product runs a kernel of kind MatMul, as the planner's contraction record describes it.
func (e *stepEmitter) product(k *loop.Kernel) []part {
	c := k.Contraction
	a, b := k.Values[c.A], k.Values[c.B]
	t := tiling{
		k:       k,
		groups:  [4]axisGroup{rowGroup: axesIn(c.M), columnGroup: axesIn(c.N), batchGroup: axesIn(c.Batch), depthGroup: axesIn(c.K)},
		reduces: []*loop.Value{k.Values[c.Sum]},
		packed:  [2][]*loop.Value{rowGroup: {a}, columnGroup: {b}},
	}
	// A matrix times a vector, or a depthwise convolution, has no tile whose loads would be reused.
	if !t.fillsTiles() || a.Varies&c.K == 0 || b.Varies&c.K == 0 {
		return e.reduction(k)
	}
	if parts, ok := e.gemm(t); ok {
		return parts
	}
	return e.tiled(t)
}
