package routine

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"unsafe"

	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/kernels/internal/simd"
	"github.com/tadpole/tadpole/tensor"
)

// job is a compiled routine with its memory, which starts as rubbish.
type job struct {
	*Program
	buffers []unsafe.Pointer
	shared  unsafe.Pointer
	scratch [2]unsafe.Pointer
}

type operand struct {
	dtype tensor.DType
	data  unsafe.Pointer
}

func of[T tensor.Elem](data []T) operand {
	return operand{tensor.Of(data).DType(), unsafe.Pointer(unsafe.SliceData(data))}
}

func rubbish(bytes int) unsafe.Pointer {
	return unsafe.Pointer(unsafe.SliceData(slices.Repeat([]uint64{0xdeadbeefdeadbeef}, ceilDiv(bytes, 8))))
}

// prepare compiles for the best instruction set.
func prepare(r plan.Routine, operands ...operand) *job { return prepareFor(isas()[0], r, operands...) }

// isas ends with none, which stands for plain Go.
func isas() []simd.ISA { return append(simd.Available(), simd.ISA{}) }

func prepareFor(isa simd.ISA, r plan.Routine, operands ...operand) *job {
	j := new(job)
	var buffers []*plan.Buffer
	for _, o := range operands {
		buffers, j.buffers = append(buffers, &plan.Buffer{Type: o.dtype}), append(j.buffers, o.data)
	}
	j.Program, _ = Compile(&r, buffers, isa)
	j.shared, j.scratch = rubbish(j.SharedBytes()), [2]unsafe.Pointer{rubbish(j.ScratchBytes()), rubbish(j.ScratchBytes())}
	return j
}

// run shares each phase between two goroutines, last chunk first.
func (j *job) run() bool {
	var fault atomic.Bool
	for phase, chunks := range j.Phases() {
		var taken atomic.Int64
		var workers sync.WaitGroup
		for _, scratch := range j.scratch {
			workers.Go(func() {
				for n := int(taken.Add(1)); n <= chunks; n = int(taken.Add(1)) {
					if j.Run(context.Background(), phase, chunks-n, j.buffers, j.shared, scratch) {
						fault.Store(true)
					}
				}
			})
		}
		workers.Wait()
	}
	return fault.Load()
}

func seeded() *rand.Rand { return rand.New(rand.NewPCG(1, 2)) }

func generate[T any](n int, f func(i int) T) []T {
	list := make([]T, n)
	for i := range list {
		list[i] = f(i)
	}
	return list
}

func shuffled[I index](n int) []I {
	order := seeded().Perm(n)
	return generate(n, func(i int) I { return I(order[i]) })
}

func testCheckOrder[I index](t *testing.T, extremes ...I) {
	for _, n := range []int{1, 2, 63, 64, 65, 1000, 600_001} {
		order := shuffled[I](n)
		j := prepare(plan.Routine{Task: plan.CheckOrder, Len: n}, of(order))
		if j.run() {
			t.Errorf("a permutation of %d was refused", n)
		}
		for _, at := range []int{0, n / 2, n - 1} {
			right := order[at]
			for _, wrong := range append(extremes, -1, I(n), I(n+64), order[n-1-at], I(n-1)) {
				if order[at] = wrong; j.run() != (wrong != right) {
					t.Errorf("wrong verdict on %d at %d of %d", wrong, at, n)
				}
			}
			order[at] = right
		}
	}
}

func TestCheckOrder(t *testing.T) {
	testCheckOrder[int32](t, math.MinInt32, math.MaxInt32)
	testCheckOrder[int64](t, math.MinInt64, math.MaxInt64, 1<<32)
}

func testScatterAdd[I index, T int8 | int64 | float32 | float64](t *testing.T) {
	rng := seeded()
	for _, s := range [][4]int{{1, 1, 1, 5}, {3, 5, 2, 9}, {1, 50, 1, 9000}, {2, 37, 70, 3001}, {900, 3, 5, 40}} {
		for _, along := range []bool{false, true} {
			r := plan.Routine{Task: plan.ScatterAdd, Rows: s[0], Len: s[1], Width: s[2], Count: s[3], Along: along}
			draw := func(int) T { return T(rng.Float64() * 100) }
			data, updates := generate(r.Rows*r.Len*r.Width, draw), generate(r.Rows*r.Count*r.Width, draw)
			indices := generate(len(updates), func(int) I { return I(rng.IntN(r.Len+2) - 1) })
			want := slices.Clone(data)
			for i, v := range updates {
				at := int(indices[i/r.Width%r.Count])
				if along {
					at = int(indices[i])
				}
				if at >= 0 && at < r.Len {
					want[(i/r.Width/r.Count*r.Len+at)*r.Width+i%r.Width] += v
				}
			}
			if prepare(r, of(indices), of(updates), of(data)).run(); !slices.Equal(data, want) {
				t.Errorf("%T %+v differs from adding in order", data, r)
			}
		}
	}
}

func TestScatterAdd(t *testing.T) {
	testScatterAdd[int32, float32](t)
	testScatterAdd[int64, float64](t)
	testScatterAdd[int64, int8](t)
	testScatterAdd[int32, int64](t)
}

func testPermute[I index, T uint8 | uint16 | uint32 | uint64](t *testing.T) {
	rng := seeded()
	for _, s := range [][3]int{{1, 1, 1}, {700, 33, 3}, {1, 140_002, 1}, {3, 70_001, 1}, {2, 1001, 67}, {2, 5, 70_001}} {
		r := plan.Routine{Task: plan.Permute, Rows: s[0], Len: s[1], Width: s[2]}
		before := generate(r.Rows*r.Len*r.Width, func(int) T { return T(rng.Uint64()) })
		for name, order := range map[string][]I{
			"random":   shuffled[I](r.Len),
			"identity": generate(r.Len, func(i int) I { return I(i) }),
			"reversed": generate(r.Len, func(i int) I { return I(r.Len - 1 - i) }),
			"forward":  generate(r.Len, func(i int) I { return I((i + 2) % r.Len) }),
			"backward": generate(r.Len, func(i int) I { return I((i + 2*r.Len - 2) % r.Len) }),
		} {
			data := slices.Clone(before)
			prepare(r, of(order), of(data)).run()
			for i := range r.Rows * r.Len {
				from := i - i%r.Len + int(order[i%r.Len])
				if !slices.Equal(data[i*r.Width:][:r.Width], before[from*r.Width:][:r.Width]) {
					t.Fatalf("%T %+v, %s: slice %d is wrong", data, r, name, i)
				}
			}
		}
	}
}

func TestPermute(t *testing.T) {
	testPermute[int32, uint8](t)
	testPermute[int64, uint16](t)
	testPermute[int64, uint32](t)
	testPermute[int32, uint64](t)
}

func TestPermuteNeedsLittleMemory(t *testing.T) {
	const bytes = 1 << 30
	for _, width := range []int{1, 2, 3, 256, bytes / 64, bytes / 2} {
		r := plan.Routine{Task: plan.Permute, Rows: 1, Len: bytes / width, Width: width}
		p := inGo(&r, []*plan.Buffer{{Type: tensor.Int32}, {Type: tensor.Uint8}})
		if extra := p.SharedBytes() + 64*p.ScratchBytes(); extra > bytes/10 {
			t.Errorf("width %d takes %d more bytes", width, extra)
		}
	}
}

func jobs(n int) map[string]*job {
	rng, order := seeded(), shuffled[int32](n)
	data := generate(n, func(int) float32 { return rng.Float32() })
	data[n/2] = float32(math.NaN())
	positions := make([]int64, n)
	all := map[string]*job{
		"CheckOrder/int32": prepare(plan.Routine{Task: plan.CheckOrder, Len: n}, of(order)),
		"CheckOrder/int64": prepare(plan.Routine{Task: plan.CheckOrder, Len: n}, of(shuffled[int64](n))),
	}
	for _, count := range []int{10, 1000, n} {
		r := plan.Routine{Task: plan.TopK, Rows: 1, Len: n, Width: 1, Count: count}
		all[fmt.Sprint("TopK/", count)] = prepare(r, of(data), of(positions))
	}
	for _, length := range []int{n, n / 64, 64} {
		r := plan.Routine{Task: plan.Sort, Rows: n / length, Len: length, Width: 1, Count: length}
		all[fmt.Sprint("Sort/", length)] = prepare(r, of(data), of(slices.Clone(data)))
	}
	for _, width := range []int{1, 64} {
		r := plan.Routine{Task: plan.Permute, Rows: 1, Len: n / width, Width: width, Count: n / width}
		order := of(shuffled[int32](r.Len))
		all[fmt.Sprint("Permute/", width)] = prepare(r, order, of(slices.Clone(data)))
		r.Task = plan.ScatterAdd
		all[fmt.Sprint("ScatterAdd/", width)] = prepare(r, order, of(data), of(slices.Clone(data)))
	}
	return all
}

func TestRunAllocatesNothing(t *testing.T) {
	for name, j := range jobs(1 << 17) {
		phases := j.Phases()
		allocations := testing.AllocsPerRun(10, func() {
			for phase, chunks := range phases {
				for chunk := range chunks {
					j.Run(context.Background(), phase, chunk, j.buffers, j.shared, j.scratch[0])
				}
			}
		})
		if allocations != 0 {
			t.Errorf("%s allocates %v times", name, allocations)
		}
	}
}

func BenchmarkRoutines(b *testing.B) {
	for name, j := range jobs(1 << 22) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				j.run()
			}
		})
	}
}
