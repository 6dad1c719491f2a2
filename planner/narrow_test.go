package planner_test

import (
	"slices"
	"testing"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/loop"
	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/internal/testing/naive"
	"github.com/tadpole/tadpole/tensor"
)

func (s *sketch) stored(t tensor.DType, dims ...int) *graph.Node {
	return s.Const(naive.New(t, dims).Tensor())
}

func foldedBytes(p *plan.Plan) (bytes int) {
	for _, b := range p.Folded {
		bytes += b.Bytes()
	}
	return bytes
}

func TestNarrowWeightsStayNarrow(t *testing.T) {
	const n = 512
	for name, c := range map[string]struct {
		weights func(*sketch) *graph.Node
		folded  int
	}{
		"halves": {func(s *sketch) *graph.Node { return s.stored(tensor.BFloat16, n, n).Cast(tensor.Float32) }, 0},
		"bytes": {func(s *sketch) *graph.Node {
			return s.stored(tensor.Int8, n, n).Cast(tensor.Float32).Mul(s.stored(tensor.Float32, n))
		}, 0},
		"nibbles": {func(s *sketch) *graph.Node { // which are laid out afresh, with their scales
			fields := s.stored(tensor.Uint8, n, n/2, 1).ShiftRight(s.Const(tensor.Of([]uint8{0, 4}))).And(s.Int(15))
			return fields.Reshape(n, n/32, 32).Cast(tensor.Float32).Mul(s.stored(tensor.Float32, n, n/32, 1)).Reshape(n, n).Transpose()
		}, n*n/2 + 4*n*n/32},
		"nibbles across columns": {func(s *sketch) *graph.Node { // which become bytes
			fields := s.stored(tensor.Uint8, n, n/2, 1).ShiftRight(s.Const(tensor.Of([]uint8{0, 4}))).And(s.Int(15))
			return fields.Reshape(n/32, 32, n).Cast(tensor.Float32).Mul(s.stored(tensor.Float32, n/32, 1, n)).Reshape(n, n)
		}, n*n + 4*n*n/32},
	} {
		for _, rows := range []int{1, 4, 100} {
			s := newSketch()
			p, text := s.plan(t, s.floats(rows, n).MatMul(c.weights(s)))
			if foldedBytes(p) != c.folded || p.ArenaBytes > n*n/8 {
				t.Errorf("%s by %d rows fold %d bytes, want %d, and have an arena of %d:\n%v", name, rows, foldedBytes(p), c.folded, p.ArenaBytes, text)
			}
		}
	}
}

func TestBytesAreMultipliedInQuads(t *testing.T) {
	types := []tensor.DType{tensor.Uint8, tensor.Int8}
	for i := range 16 {
		s := newSketch()
		s.request.Target.ByteFactor = types[i&1]
		x, w := s.typed(types[i>>1&1], 1, 64, 9, 64), s.stored(types[i>>2&1], 64, 64, 3, 3).Cast(tensor.Int32)
		y := x.Cast(tensor.Int32).MatMul(w.Reshape(64, -1))
		if i >= 8 {
			y = x.Pad(3, 1, 1, s.Int(5)).Cast(tensor.Int32).Conv(w, nil)
		}
		p, text := s.plan(t, y)
		inQuads := slices.ContainsFunc(p.Steps, func(step *plan.Step) bool {
			return slices.ContainsFunc(step.Kernels, func(k *loop.Kernel) bool {
				c := k.Contraction
				return c != nil && c.Quads && k.Values[c.A].Args[0].Type == types[i&1] && k.Values[c.B].Args[0].Type == tensor.Int8
			})
		})
		if !inQuads || foldedBytes(p) > 64*64*9*9/8 {
			t.Errorf("case %d is not in quads, or folds %d bytes:\n%v", i, foldedBytes(p), text)
		}
	}
}
