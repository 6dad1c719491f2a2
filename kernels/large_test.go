package kernels_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"unsafe"

	"github.com/tadpole/tadpole/internal/device/cpujob"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/loop"
	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/kernels"
	"github.com/tadpole/tadpole/tensor"
)

// A draft is a Float32 kernel written by hand, since no small graph makes the planner fuse one of these.
type draft struct {
	loop.Kernel
	sizes []int // of the buffers
}

// newDraft returns a kernel over [rows, columns], whose columns are at the given level.
func newDraft(rows, columns int, level loop.Level, vectors loop.Vectors) *draft {
	d := &draft{Kernel: loop.Kernel{Axes: []loop.Axis{{Len: rows}, {Len: columns, Level: level}}, Kind: loop.Rank2, Vectors: vectors, Lane: 1, Row: -1}}
	switch vectors {
	case loop.Across:
		d.Lane = 0
	case loop.Tiles:
		d.Row = 0
	}
	return d
}

// access adds a Load, or a Store of x, with a buffer of its own.
func (d *draft) access(strides []int, x ...*loop.Value) *loop.Value {
	v := &loop.Value{Form: loop.Load, Type: tensor.Float32, Buffer: len(d.sizes), At: loop.Address{Strides: strides}, Args: x}
	if len(x) > 0 {
		v.Form = loop.Store
	}
	size := 1
	for axis, stride := range strides {
		size += stride * (d.Axes[axis].Len - 1)
	}
	d.sizes = append(d.sizes, size)
	return d.Add(v)
}

func (d *draft) dense() []int { return []int{d.Axes[1].Len, 1} }

func (d *draft) apply(op ir.Op, args ...*loop.Value) *loop.Value {
	return d.Add(&loop.Value{Form: loop.Apply, Op: op, Type: tensor.Float32, Args: args})
}

func (d *draft) reduce(op ir.Op, x *loop.Value) *loop.Value {
	return d.Add(&loop.Value{Form: loop.Reduce, Op: op, Type: tensor.Float32, Over: loop.Inner, Args: []*loop.Value{x}})
}

// tangle fills the kernel with 200 loads and a chain of ops that is then walked backwards, as a gradient does,
// so that half of its values are live at once. It returns the end.
func (d *draft) tangle(values int, layouts ...[]int) *loop.Value {
	var loads, chain []*loop.Value
	for i := range 200 {
		loads = append(loads, d.access(layouts[i%len(layouts)]))
	}
	x := loads[0]
	for i := range (values - len(loads)) / 2 {
		x = d.apply([]ir.Op{ir.Add, ir.Mul, ir.Sub, ir.Maximum}[i%4], x, loads[(i+1)%len(loads)])
		chain = append(chain, x)
	}
	for i := range chain {
		x = d.apply([]ir.Op{ir.Add, ir.Sub}[i%2], x, chain[len(chain)-1-i])
	}
	return x
}

// storeMany stores x and the 199 values before it.
func (d *draft) storeMany(x *loop.Value) {
	for _, v := range d.Values[x.ID-199 : x.ID+1] {
		d.access(d.dense(), v)
	}
}

// normaliseOften chains passes that each need the one before. The portable emitter repeats all the earlier ones
// in each, so these kernels are the smallest.
func (d *draft) normaliseOften(values int, strides []int) {
	x := d.access(strides)
	for first := x; len(d.Values) < values-4; {
		y := d.apply(ir.Add, x, first)
		x = d.apply(ir.Div, y, d.reduce(ir.Max, y))
	}
	d.access(strides, x)
}

var largeKernels = map[string]func(values int) *draft{
	"broadcast": func(values int) *draft {
		d := newDraft(5, 43, loop.Outer, loop.Along)
		d.Kind = loop.Broadcast2D
		d.storeMany(d.tangle(values-200, d.dense(), []int{0, 1}, []int{1, 0}, []int{0, 0}))
		return d
	},
	"transposed": func(values int) *draft {
		d := newDraft(21, 19, loop.Outer, loop.Tiles)
		d.storeMany(d.tangle(values-200, d.dense(), []int{1, 21}))
		return d
	},
	"short TADs": func(values int) *draft {
		d := newDraft(37, 11, loop.Inner, loop.Across)
		d.access([]int{1, 0}, d.reduce(ir.Max, d.tangle(values-2, d.dense())))
		return d
	},
	"pairwise": func(values int) *draft {
		d := &draft{Kernel: loop.Kernel{
			Axes: []loop.Axis{{Len: 13}, {Len: 27}, {Len: 9, Level: loop.Inner}}, Kind: loop.EWSNonZero, Vectors: loop.Across, Lane: 1,
		}}
		d.access([]int{27, 1, 0}, d.reduce(ir.Max, d.tangle(values-2, []int{9, 0, 1}, []int{0, 1, 27})))
		return d
	},
	"16 products": func(int) *draft {
		d := &draft{Kernel: loop.Kernel{
			Axes: []loop.Axis{{Len: 29}, {Len: 75}, {Len: 21, Level: loop.Inner}}, Kind: loop.EWSNonZero, Vectors: loop.Across, Lane: 1,
		}}
		product := func() *loop.Value {
			return d.reduce(ir.Sum, d.apply(ir.Mul, d.access([]int{21, 0, 1}), d.access([]int{0, 1, 75})))
		}
		sum := product()
		for range 15 {
			sum = d.apply(ir.Add, sum, product())
		}
		d.access([]int{75, 1, 0}, sum)
		return d
	},
	"maths": func(values int) *draft {
		d := newDraft(3, 21, loop.Outer, loop.Along)
		x := d.access(d.dense())
		for first := x; len(d.Values) < values-4; {
			x = d.apply(ir.Tanh, d.apply(ir.Sin, d.apply(ir.Pow, first, x)))
		}
		d.access(d.dense(), x)
		return d
	},
	"passes along": func(values int) *draft {
		d := newDraft(3, 77, loop.Inner, loop.Along)
		d.normaliseOften(values/4, d.dense())
		return d
	},
	"passes across": func(values int) *draft {
		d := newDraft(77, 6, loop.Inner, loop.Across)
		d.normaliseOften(values/4, []int{1, 77})
		return d
	},
}

func (d *draft) compile(emitter cpujob.Emitter) *cpujob.Job {
	step := &plan.Step{Kernels: []*loop.Kernel{&d.Kernel}}
	for i := range d.sizes {
		step.Buffers = append(step.Buffers, &plan.Buffer{Slot: i})
	}
	return kernels.CPU(step, emitter, cpujob.HostTuning())
}

// bind returns a worker, and its buffers with the same numbers between 0.5 and 1 each time.
func (d *draft) bind(ctx context.Context, job *cpujob.Job) (*cpujob.Worker, [][]float32) {
	scratch := make([]byte, job.ScratchBytes+64)
	w := &cpujob.Worker{Context: ctx, Scratch: unsafe.Pointer(&scratch[-uintptr(unsafe.Pointer(&scratch[0]))%64])}
	rng, buffers := rand.New(rand.NewPCG(1, 2)), make([][]float32, len(d.sizes))
	for i, size := range d.sizes {
		for range size {
			buffers[i] = append(buffers[i], 0.5+rng.Float32()/2)
		}
		w.Buffers = append(w.Buffers, unsafe.Pointer(&buffers[i][0]))
	}
	return w, buffers
}

func runChunks(job *cpujob.Job, w *cpujob.Worker) {
	for chunk := range job.Parts[0].Chunks {
		w.Fresh = chunk == 0
		job.Parts[0].Run(w, chunk)
	}
}

func (d *draft) results(t *testing.T, emitter cpujob.Emitter) [][]float32 {
	job := d.compile(emitter)
	defer job.Free()
	if job.Placement.Emitter != string(emitter) {
		t.Fatalf("%s refused %d values: %s", emitter, len(d.Values), job.Placement.Note)
	}
	w, buffers := d.bind(t.Context(), job)
	runChunks(job, w)
	return buffers
}

func machineEmitters() []cpujob.Emitter {
	emitters := kernels.Emitters()
	return emitters[:len(emitters)-1]
}

func TestLargeKernelsGetMachineCode(t *testing.T) {
	for name, build := range largeKernels {
		t.Run(name, func(t *testing.T) {
			d := build(4000)
			want := d.results(t, cpujob.Portable)
			for _, emitter := range machineEmitters() {
				for b, buffer := range d.results(t, emitter) {
					for i, got := range buffer {
						if !(math.Abs(float64(got-want[b][i])) <= 1e-5*math.Abs(float64(got))) {
							t.Fatalf("%s: element %d of buffer %d is %v, want %v", emitter, i, b, got, want[b][i])
						}
					}
				}
			}
		})
	}
}

func (d *draft) source(emitter cpujob.Emitter) string {
	job := d.compile(emitter)
	defer job.Free()
	return job.Placement.Source()
}

func TestCodeGrowsNoFasterThanTheKernel(t *testing.T) {
	for name, build := range largeKernels {
		if name == "maths" {
			continue // it has one vector in flight at any size, and a million lines to list
		}
		for _, emitter := range machineEmitters() {
			lines := func(values int) int { return strings.Count(build(values).source(emitter), "\n") }
			if small, large := lines(600), lines(1800); large > 4*small {
				t.Errorf("%s, %s: three times the values take %d instructions in place of %d", name, emitter, large, small)
			}
		}
	}
}

// winograd returns the input transform of F(4x4, 3x3) in outline: six sums down each column, and then along each row.
func winograd(tiles, channels int) *draft {
	d := newDraft(tiles, channels, loop.Outer, loop.Along)
	d.sizes = []int{6 * (4*tiles + 2) * channels, 36 * (tiles*channels + 16)}
	four := d.Add(&loop.Value{Form: loop.Literal, Type: tensor.Float32, Bits: uint64(math.Float32bits(4))})
	transform := func(x [6]*loop.Value) (y [6]*loop.Value) {
		less := func(i, j int) *loop.Value { return d.apply(ir.Sub, x[i], d.apply(ir.Mul, four, x[j])) }
		a, b, c, e := less(4, 2), less(3, 1), d.apply(ir.Sub, x[4], x[2]), d.apply(ir.Sub, x[3], x[1])
		return [6]*loop.Value{
			d.apply(ir.Sub, less(4, 0), x[2]), d.apply(ir.Add, a, b), d.apply(ir.Sub, a, b),
			d.apply(ir.Add, c, e), d.apply(ir.Sub, c, e), d.apply(ir.Sub, less(5, 1), x[3]),
		}
	}
	var rows [6][6]*loop.Value
	for j := range 6 {
		var column [6]*loop.Value
		for i := range column {
			at := loop.Address{Offset: (i*(4*tiles+2) + j) * channels, Strides: []int{4 * channels, 1}}
			column[i] = d.Add(&loop.Value{Form: loop.Load, Type: tensor.Float32, At: at})
		}
		for i, x := range transform(column) {
			rows[i][j] = x
		}
	}
	for i, row := range rows {
		for j, x := range transform(row) {
			at := loop.Address{Offset: (6*i + j) * (tiles*channels + 16), Strides: d.dense()}
			d.Add(&loop.Value{Form: loop.Store, Type: tensor.Float32, Buffer: 1, At: at, Args: []*loop.Value{x}})
		}
	}
	return d
}

func BenchmarkManyStores(b *testing.B) {
	d := winograd(14, 64)
	job := d.compile(cpujob.Fastest)
	defer job.Free()
	w, _ := d.bind(b.Context(), job)
	b.SetBytes(36 * 14 * 64 * 4)
	for b.Loop() {
		runChunks(job, w)
	}
}

func BenchmarkCompileLargeKernels(b *testing.B) {
	for name, build := range largeKernels {
		for _, values := range []int{1000, 4000} {
			b.Run(fmt.Sprint(name, "/", values), func(b *testing.B) {
				for d := build(values); b.Loop(); {
					d.compile(cpujob.Fastest).Free()
				}
			})
		}
	}
}
