package cuda

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tadpole/tadpole/backends"
	"github.com/tadpole/tadpole/backends/cpu"
	"github.com/tadpole/tadpole/internal/array"
	"github.com/tadpole/tadpole/internal/box"
	"github.com/tadpole/tadpole/internal/device"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/loop"
	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/internal/testing/naive"
	"github.com/tadpole/tadpole/tensor"
)

// A testKernel is written straight in the loop IR, so that a test reaches what the IR allows whatever the planner fuses.
//
// Each axis is named by a letter. A layout has a word for each dimension of a row-major buffer, which adds up axes:
// "c 2y+r -x" is read at [c, 2*y + r, the last x - x].
type testKernel struct {
	*loop.Kernel
	rng     *rand.Rand
	letters string
	buffers []*plan.Buffer
	feeds   []*array.Array
	results []*plan.Buffer
}

// newTestKernel takes the letters and lengths of the Outer axes and then of the Inner ones, as in "m30 n40 : k50".
func newTestKernel(axes string, rng *rand.Rand) *testKernel {
	k, level := &testKernel{Kernel: &loop.Kernel{Kind: loop.Common, Row: -1}, rng: rng}, loop.Outer
	for _, word := range strings.Fields(axes) {
		if word == ":" {
			level = loop.Inner
			continue
		}
		length, _ := strconv.Atoi(word[1:])
		k.letters, k.Axes = k.letters+word[:1], append(k.Axes, loop.Axis{Len: length, Level: level})
	}
	k.Lane = len(k.Axes) - 1
	return k
}

// address returns where a layout puts each point, and the length of its buffer.
func (k *testKernel) address(layout string) (at loop.Address, length int) {
	at.Strides, length = make([]int, len(k.Axes)), 1
	for _, word := range slices.Backward(strings.Fields(layout)) {
		extent := 1
		for term := range strings.SplitSeq(word, "+") {
			axis := strings.IndexByte(k.letters, term[len(term)-1])
			step, err := strconv.Atoi(strings.TrimPrefix(term[:len(term)-1], "-"))
			if err != nil {
				step = 1
			}
			reach := (k.Axes[axis].Len - 1) * step
			if extent += reach; term[0] == '-' {
				at.Offset, step = at.Offset+reach*length, -step
			}
			at.Strides[axis] = step * length
		}
		length *= extent
	}
	return at, length
}

func (k *testKernel) buffer(home plan.Home, slot int, dtype tensor.DType, length int) int {
	id := len(k.buffers)
	k.buffers = append(k.buffers, &plan.Buffer{ID: id, Home: home, Slot: slot, Type: dtype, Layout: array.RowMajor([]int{length})})
	return id
}

// load reads a new feed of small whole numbers, whose sums are exact in any order.
func (k *testKernel) load(dtype tensor.DType, layout string) *loop.Value {
	at, length := k.address(layout)
	buffer := k.buffer(plan.Feed, len(k.feeds), dtype, length)
	k.feeds = append(k.feeds, ir.ArrayOf(maker{Rand: k.rng}.drawn(dtype, -3, 4, length).Tensor()))
	return k.Add(&loop.Value{Form: loop.Load, Type: dtype, Buffer: buffer, At: at})
}

// store writes a new result.
func (k *testKernel) store(v *loop.Value, layout string) {
	at, length := k.address(layout)
	buffer := k.buffer(plan.Result, len(k.results), v.Type, length)
	k.results = append(k.results, k.buffers[buffer])
	k.Add(&loop.Value{Form: loop.Store, Type: v.Type, Buffer: buffer, At: at, Args: []*loop.Value{v}})
}

func (k *testKernel) index(layout string) *loop.Value {
	at, _ := k.address(layout)
	return k.Add(&loop.Value{Form: loop.Index, Type: tensor.Int64, At: at})
}

func (k *testKernel) literal(dtype tensor.DType, n int64) *loop.Value {
	return k.Add(&loop.Value{Form: loop.Literal, Type: dtype, Bits: loop.Bits(dtype, n)})
}

func (k *testKernel) apply(op ir.Op, args ...*loop.Value) *loop.Value {
	dtype := args[len(args)-1].Type
	if op == ir.Less {
		dtype = tensor.Bool
	}
	return k.Add(&loop.Value{Form: loop.Apply, Op: op, Type: dtype, Args: args})
}

func (k *testKernel) cast(v *loop.Value, to tensor.DType) *loop.Value {
	if v.Type == to {
		return v
	}
	return k.Add(&loop.Value{Form: loop.Apply, Op: ir.Cast, Type: to, Args: []*loop.Value{v}})
}

func (k *testKernel) sum(v *loop.Value) *loop.Value {
	return k.Add(&loop.Value{Form: loop.Reduce, Op: ir.Sum, Type: v.Type, Over: loop.Inner, Args: []*loop.Value{v}})
}

// contract sums the products of a and b, and makes the kernel a MatMul.
func (k *testKernel) contract(a, b *loop.Value) *loop.Value {
	total := k.sum(k.apply(ir.Mul, a, b))
	_, outer := k.AxesAt(loop.Outer)
	k.Kind, k.Contraction, k.Vectors, k.Lane = loop.MatMul, loop.NewContraction(k.Kernel, total), loop.Across, outer-1
	return total
}

// runOn returns the results of a kernel over k's buffers, and how the device ran it.
func (k *testKernel) runOn(t *testing.T, d *backends.Device, kernel *loop.Kernel) (results []*tensor.Tensor, launches string) {
	t.Helper()
	session, err := (*box.Open((*box.Box[device.Device])(d))).Open()
	check(t, err)
	defer func() { check(t, session.Close()) }()
	step := &plan.Step{Kernels: []*loop.Kernel{kernel}, Buffers: k.buffers}
	order := device.Order{Waves: [][]int{{0}}, Streams: []int{0}}
	executable, err := session.Load(t.Context(), &plan.Plan{Steps: []*plan.Step{step}, Buffers: k.buffers}, order)
	check(t, err)
	defer executable.Free()
	for _, b := range k.results {
		results = append(results, ir.TensorOf(array.New(uint8(b.Type), b.Type.Size(), b.Dims)))
	}
	check(t, executable.Run(t.Context(), &device.Bindings{Feeds: k.feeds, Results: mapped(results, ir.ArrayOf)}))
	return results, step.Placement.Sharing
}

// check holds a device to the portable emitter, which is given the kernel with no contraction record.
// It returns the device's launches.
func (k *testKernel) check(t *testing.T, d *backends.Device) (launches string) {
	t.Helper()
	plain := *k.Kernel
	plain.Kind, plain.Contraction = loop.Common, nil
	want, _ := k.runOn(t, cpu.New(&cpu.Options{Portable: true}), &plain)
	got, launches := k.runOn(t, d, k.Kernel)
	for i := range want {
		if err := naive.Read(want[i]).Check(got[i]); err != nil {
			t.Fatalf("result %d, as %s: %v", i, launches, err)
		}
	}
	return launches
}

// storeMany stores so many different functions of v. The first has the layout given, and every third is transposed.
func (k *testKernel) storeMany(v *loop.Value, layout string, count int) {
	words := strings.Fields(layout)
	slices.Reverse(words)
	k.store(v, layout)
	for i := 1; i < count; i++ {
		v = k.apply(ir.Sub, k.literal(v.Type, int64(i)), v)
		k.store(v, []string{layout, layout, strings.Join(words, " ")}[i%3])
	}
}

func TestKernelsWithManyStores(t *testing.T) {
	const stores = 64
	for name, c := range map[string]struct {
		axes, strategy string
		build          func(k *testKernel)
	}{
		"elementwise": {"m33 n68", "map", func(k *testKernel) {
			k.storeMany(k.load(tensor.Float32, "m n"), "m n", stores)
		}},
		"transposed": {"m33 n68", "tiles in shared memory", func(k *testKernel) {
			k.Vectors, k.Row = loop.Tiles, 0
			k.storeMany(k.load(tensor.Float32, "n m"), "m n", stores)
		}},
		"columns": {"m36 : n700", "across TADs", func(k *testKernel) {
			k.Vectors, k.Lane = loop.Across, 0
			k.storeMany(k.sum(k.load(tensor.Float32, "n m")), "m", stores)
		}},
		"two passes": {"m9 : n100", "threads per TAD", func(k *testKernel) {
			x := k.load(tensor.Float32, "m n")
			k.storeMany(k.apply(ir.Sub, x, k.sum(x)), "m n", stores)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			k := newTestKernel(c.axes, rand.New(rand.NewPCG(1, 0)))
			c.build(k)
			if launches := k.check(t, resized(t, 1)); !strings.Contains(launches, c.strategy) {
				t.Errorf("it does not use %q: %s", c.strategy, launches)
			}
		})
	}
}
