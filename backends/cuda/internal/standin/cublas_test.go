package standin_test

import (
	"math"
	"testing"

	"github.com/tadpole/tadpole/backends/cuda/internal/driver"
	"github.com/tadpole/tadpole/internal/device/cudajob"
	"github.com/tadpole/tadpole/tensor"
)

func (r *rig) blas(s driver.Stream, workspace driver.Pointer) *driver.Handle {
	library, err := driver.LoadCUBLAS(r.standin.Library)
	r.must(err)
	h, err := library.NewHandle(s, workspace, bytes)
	r.must(err)
	return h
}

// floats returns memory that holds 0, 1, 2 and so on as Float32.
func (r *rig) floats() driver.Pointer {
	p, host := r.pinned()
	for i := range host {
		host[i] = math.Float32bits(float32(i))
	}
	return p
}

// twoProducts multiplies 2x3 matrices, the second starting at element 10, by one 3x2 matrix.
func twoProducts() *cudajob.Gemm {
	g := &cudajob.Gemm{M: 2, N: 2, K: 3, Batch: 2, In: tensor.Float32, Out: tensor.Float32}
	g.A.Leading, g.A.BatchStride = 2, 10
	g.B.Leading = 3
	g.C.Leading, g.C.BatchStride = 2, 4
	return g
}

func TestGemmIsColumnMajor(t *testing.T) {
	r := newRig(t)
	s, x := r.stream(), r.floats()
	h := r.blas(s, r.device())
	transposed := twoProducts()
	transposed.TransA, transposed.A.Leading = true, 3
	transposed.TransB, transposed.B.Leading = true, 2
	for g, products := range map[*cudajob.Gemm][]float32{
		twoProducts(): {10, 13, 28, 40, 40, 43, 148, 160},
		transposed:    {10, 28, 13, 40, 70, 88, 103, 130},
	} {
		var want []uint32
		for _, product := range products {
			want = append(want, math.Float32bits(product))
		}
		out := r.device()
		r.must(h.Multiply(g, x, x, out))
		r.wantWords(r.read(s, out), first(want...))
	}
}

func TestGemmMistakesAreCaught(t *testing.T) {
	for finding, spoil := range map[string]func(g *cudajob.Gemm){
		"a leading dimension is 2 for 3 rows": func(g *cudajob.Gemm) { g.B.Leading = 2 },
		"the types do not go together":        func(g *cudajob.Gemm) { g.Out = tensor.Float64 },
		"out-of-bounds read":                  func(g *cudajob.Gemm) { g.A.BatchStride = words - 5 },
		"races with another block":            func(g *cudajob.Gemm) { g.C.BatchStride = 3 },
	} {
		r := newRig(t)
		s, x, g := r.stream(), r.floats(), twoProducts()
		spoil(g)
		if r.blas(s, r.device()).Multiply(g, x, x, r.device()) == nil {
			_ = r.Finish(s) // only some mistakes fault
		}
		r.wantCaught(finding)
	}
}

func TestStreamsMayNotShareAWorkspace(t *testing.T) {
	r := newRig(t)
	a, b, x, workspace := r.stream(), r.stream(), r.floats(), r.device()
	r.must(r.blas(a, workspace).Multiply(twoProducts(), x, x, r.device()))
	r.must(r.blas(b, workspace).Multiply(twoProducts(), x, x, r.device()))
	r.order(a, b)
	r.must(r.Finish(b))
	r.wantCaught("an event wait is missing")
}

func TestGemmWidensHalves(t *testing.T) {
	// The words hold -1.5 and then the type's smallest normal number, or for Float16 a subnormal.
	for dtype, c := range map[tensor.DType]struct {
		word uint32
		want [2]float32
	}{
		tensor.Float16:  {0x0003_be00, [2]float32{2.25, -1.5 * 0x3p-24}},
		tensor.BFloat16: {0x0080_bfc0, [2]float32{2.25, -1.5 * 0x1p-126}},
	} {
		r := newRig(t)
		s, out := r.stream(), r.device()
		x, host := r.pinned()
		host[0] = c.word
		g := &cudajob.Gemm{M: 2, N: 1, K: 1, Batch: 1, In: dtype, Out: tensor.Float32}
		g.A.Leading, g.B.Leading, g.C.Leading = 2, 1, 2
		r.must(r.blas(s, r.device()).Multiply(g, x, x, out))
		r.wantWords(r.read(s, out), first(math.Float32bits(c.want[0]), math.Float32bits(c.want[1])))
	}
}
