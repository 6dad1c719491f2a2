package portable

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/loop"
	"github.com/tadpole/tadpole/tensor"
)

// trial is a random kernel over Int64 buffers, whose arithmetic is exact in any order.
type trial struct {
	*rand.Rand
	k       *loop.Kernel
	buffers [][]int64
	values  []*loop.Value
}

const anyAxes = ^loop.AxisSet(0)

// address lays some axes out in a new buffer: dense and row-major, or permuted, padded and reversed.
func (t *trial) address(axes loop.AxisSet) (buffer int, at loop.Address) {
	at.Strides = make([]int, len(t.k.Axes))
	order, size, plain := t.Perm(len(t.k.Axes)), 1, t.IntN(2) == 0
	if plain {
		slices.Sort(order)
	}
	for _, axis := range slices.Backward(order) {
		if n := t.k.Axes[axis].Len; axes.Has(axis) {
			at.Strides[axis] = size
			if !plain && t.IntN(3) == 0 {
				at.Strides[axis], at.Offset = -size, at.Offset+(n-1)*size
			}
			if size *= n; !plain {
				size += t.IntN(2)
			}
		}
	}
	return t.buffer(size), at
}

func (t *trial) buffer(size int) int {
	data := make([]int64, size)
	for i := range data {
		data[i] = t.Int64N(9) - 3
	}
	t.buffers = append(t.buffers, data)
	return len(t.buffers) - 1
}

func (t *trial) add(v loop.Value) *loop.Value {
	if v.Type == 0 {
		v.Type = tensor.Int64
	}
	return t.k.Add(&v)
}

func (t *trial) apply(op ir.Op, args ...*loop.Value) *loop.Value {
	return t.add(loop.Value{Form: loop.Apply, Op: op, Args: args})
}

func (t *trial) load(axes loop.AxisSet) *loop.Value {
	buffer, at := t.address(axes)
	return t.add(loop.Value{Form: loop.Load, Buffer: buffer, At: at})
}

func (t *trial) store(v *loop.Value, level loop.Level) {
	buffer, at := t.address(t.downTo(level))
	t.add(loop.Value{Form: loop.Store, Args: []*loop.Value{v}, Buffer: buffer, At: at})
}

func (t *trial) downTo(level loop.Level) loop.AxisSet {
	_, end := t.k.AxesAt(level)
	return 1<<end - 1
}

// value makes a random expression that is no deeper than level, and may reuse earlier ones.
func (t *trial) value(level loop.Level, depth int) *loop.Value {
	if len(t.values) > 0 && t.IntN(4) == 0 {
		if v := t.values[t.IntN(len(t.values))]; v.Level <= level {
			return v
		}
	}
	t.values = append(t.values, t.newValue(level, depth))
	return t.values[len(t.values)-1]
}

func (t *trial) newValue(level loop.Level, depth int) *loop.Value {
	axes := t.downTo(level) & loop.AxisSet(t.Uint64()|t.Uint64())
	arg := func() *loop.Value { return t.value(level, depth-1) }
	switch choice := t.IntN(3 + 4*min(depth, 2)); choice {
	case 0:
		return t.load(axes)
	case 1:
		if t.IntN(2) == 0 {
			return t.add(loop.Value{Form: loop.Literal, Bits: t.Uint64N(5)})
		}
		_, at := t.address(axes)
		return t.add(loop.Value{Form: loop.Index, At: at})
	case 2:
		return t.load(t.downTo(level))
	case 3:
		buffer, at := t.address(axes)
		size := len(t.buffers[buffer])
		gathers := []loop.Gather{{Stride: size, Limit: 3}, {Stride: 3 * size, Limit: 2}}[:1+t.IntN(2)]
		args := []*loop.Value{arg(), arg()}[:len(gathers)]
		return t.add(loop.Value{Form: loop.Load, Buffer: t.buffer(6 * size), At: at, Gathers: gathers, Args: args})
	default:
		return t.apply([]ir.Op{ir.Add, ir.Sub, ir.Mul, ir.Maximum}[choice%4], arg(), arg())
	}
}

func (t *trial) reduce(over loop.Level, arg *loop.Value) *loop.Value {
	op := []ir.Op{ir.Sum, ir.Sum, ir.Prod, ir.Max, ir.Min, ir.ArgMax, ir.ArgMin}[t.IntN(7)]
	t.values = append(t.values, t.add(loop.Value{Form: loop.Reduce, Op: op, Over: over, Args: []*loop.Value{arg}}))
	return t.values[len(t.values)-1]
}

func newTrial(seed uint64) *trial {
	t := &trial{Rand: rand.New(rand.NewPCG(seed, 0)), k: &loop.Kernel{Row: -1}}
	k, deepest := t.k, loop.Level(t.IntN(3))
	for points := math.MaxInt32; points > 20_000; {
		k.Axes, points = nil, 1
		for level, count := range []int{t.IntN(4), 1 + t.IntN(2), 1}[:deepest+1] {
			for range count {
				n := []int{2, 3, 5, 17, 33, 70, 300, 1025, 2100}[t.IntN(9)]
				k.Axes, points = append(k.Axes, loop.Axis{Len: n, Level: loop.Level(level)}), min(points, 1e5)*n
			}
		}
	}
	_, outer := k.AxesAt(loop.Outer)
	k.Lane = len(k.Axes) - 1
	if choice := t.IntN(3); choice == 0 && outer > 0 && deepest > loop.Outer {
		k.Vectors, k.Lane = loop.Across, outer-1
	} else if choice == 1 && k.Lane > 0 {
		k.Vectors, k.Row = loop.Tiles, t.IntN(k.Lane)
	}
	t.fill(deepest)
	return t
}

func (t *trial) fill(deepest loop.Level) {
	switch _, outer := t.k.AxesAt(loop.Outer); {
	case deepest == loop.Deep:
		inner := t.apply(ir.Add, t.reduce(loop.Deep, t.value(loop.Deep, 2)), t.value(loop.Inner, 1))
		t.store(t.reduce(loop.Inner, inner), loop.Outer)
	case deepest == loop.Inner && outer >= 2 && len(t.k.Axes) == outer+1:
		order := t.Perm(outer)
		product := t.apply(ir.Mul, t.load(anyAxes&^(1<<order[0])), t.load(anyAxes&^(1<<order[1])))
		sum := t.add(loop.Value{Form: loop.Reduce, Op: ir.Sum, Over: loop.Inner, Args: []*loop.Value{product}})
		t.store(t.apply(ir.Add, sum, t.value(loop.Outer, 1)), loop.Outer)
		t.k.Kind, t.k.Contraction = loop.MatMul, loop.NewContraction(t.k, sum)
	case deepest == loop.Inner:
		last := t.value(loop.Outer, 1)
		for range 1 + t.IntN(3) {
			last = t.reduce(loop.Inner, t.apply(ir.Sub, t.value(loop.Inner, 2), last))
		}
		t.store(last, loop.Outer)
		t.store(t.apply(ir.Add, t.value(loop.Inner, 2), last), loop.Inner)
	default:
		t.store(t.value(loop.Outer, 4), loop.Outer)
		// Swap two buffers in place.
		a, b := t.load(anyAxes), t.load(anyAxes)
		t.add(loop.Value{Form: loop.Store, Args: []*loop.Value{b}, Buffer: a.Buffer, At: a.At})
		t.add(loop.Value{Form: loop.Store, Args: []*loop.Value{a}, Buffer: b.Buffer, At: b.At})
	}
}

// pointwise is the reference: it evaluates each stored element from the definitions.
type pointwise struct {
	*trial
	point   []int
	reduced map[[2]int]int64
}

// each visits the points of the axes [first, end) in row-major order.
func (p *pointwise) each(first, end int, visit func()) {
	if first == end {
		visit()
		return
	}
	saved := p.point[first]
	for p.point[first] = 0; p.point[first] < p.k.Axes[first].Len; p.point[first]++ {
		p.each(first+1, end, visit)
	}
	p.point[first] = saved
}

func (p *pointwise) offset(at loop.Address) int {
	for axis, stride := range at.Strides {
		at.Offset += stride * p.point[axis]
	}
	return at.Offset
}

func (p *pointwise) eval(v *loop.Value) int64 {
	switch v.Form {
	case loop.Literal:
		return int64(v.Bits)
	case loop.Index:
		return int64(p.offset(v.At))
	case loop.Load:
		at := p.offset(v.At)
		for i, g := range v.Gathers {
			if moved := p.eval(v.Args[i]); moved >= 0 && moved < int64(g.Limit) {
				at += int(moved) * g.Stride
			}
		}
		return p.buffers[v.Buffer][at]
	case loop.Reduce:
		return p.evalReduce(v)
	}
	x, y := p.eval(v.Args[0]), p.eval(v.Args[1])
	return [...]int64{ir.Add: x + y, ir.Sub: x - y, ir.Mul: x * y, ir.Maximum: max(x, y)}[v.Op]
}

func (p *pointwise) evalReduce(v *loop.Value) int64 {
	first, end := p.k.AxesAt(v.Over)
	key := [2]int{v.ID}
	for axis := range first {
		key[1] = key[1]*p.k.Axes[axis].Len + p.point[axis]
	}
	if _, ok := p.reduced[key]; !ok {
		var tad []int64
		sum, product := int64(0), int64(1)
		p.each(first, end, func() {
			x := p.eval(v.Args[0])
			tad, sum, product = append(tad, x), sum+x, product*x
		})
		p.reduced[key] = [...]int64{
			ir.Sum: sum, ir.Prod: product, ir.Max: slices.Max(tad), ir.Min: slices.Min(tad),
			ir.ArgMax: int64(slices.Index(tad, slices.Max(tad))), ir.ArgMin: int64(slices.Index(tad, slices.Min(tad))),
		}[v.Op]
	}
	return p.reduced[key]
}

func (t *trial) expected() [][]int64 {
	want := make([][]int64, len(t.buffers))
	for i, data := range t.buffers {
		want[i] = slices.Clone(data)
	}
	p := pointwise{t, make([]int, len(t.k.Axes)), map[[2]int]int64{}}
	for _, v := range t.k.Values {
		if v.Form == loop.Store {
			_, end := t.k.AxesAt(v.Level)
			p.each(0, end, func() { want[v.Buffer][p.offset(v.At)] = p.eval(v.Args[0]) })
		}
	}
	return want
}

func pointers[T any](buffers ...[]T) []unsafe.Pointer {
	list := make([]unsafe.Pointer, len(buffers))
	for i, data := range buffers {
		list[i] = unsafe.Pointer(&data[0])
	}
	return list
}

func scratchFor(p *Program) unsafe.Pointer {
	return pointers(slices.Repeat([]uint64{0x0101010101010101}, p.ScratchBytes()/8))[0]
}

func wholeBox(k *loop.Kernel) (lo, hi []int) {
	_, outer := k.AxesAt(loop.Outer)
	for _, axis := range k.Axes[:outer] {
		lo, hi = append(lo, 0), append(hi, axis.Len)
	}
	return lo, hi
}

// runInBoxes cuts a box at random, up to depth times over, and runs the pieces.
func runInBoxes(rng *rand.Rand, p *Program, buffers []unsafe.Pointer, lo, hi []int, depth int) {
	if depth == 0 || len(lo) == 0 {
		p.Run(context.Background(), buffers, lo, hi, scratchFor(p))
		return
	}
	axis, middleLo, middleHi := rng.IntN(len(lo)), slices.Clone(lo), slices.Clone(hi)
	middleLo[axis] += rng.IntN(hi[axis] - lo[axis] + 1)
	middleHi[axis] = middleLo[axis]
	runInBoxes(rng, p, buffers, middleLo, hi, depth-1)
	runInBoxes(rng, p, buffers, lo, middleHi, depth-1)
}

func TestRandomKernelsMatchTheDefinitions(t *testing.T) {
	for seed := range uint64(1000) {
		trial := newTrial(seed)
		want, p := trial.expected(), Compile(trial.k)
		lo, hi := wholeBox(trial.k)
		runInBoxes(trial.Rand, p, pointers(trial.buffers...), lo, hi, trial.IntN(4))
		if !slices.EqualFunc(trial.buffers, want, slices.Equal) {
			t.Fatalf("seed %d gives wrong values:\n%s", seed, p.Source())
		}
	}
}

func TestRunAllocatesNothing(t *testing.T) {
	for seed := range uint64(50) {
		trial := newTrial(seed)
		p, buffers := Compile(trial.k), pointers(trial.buffers...)
		lo, hi := wholeBox(trial.k)
		scratch := scratchFor(p)
		if n := testing.AllocsPerRun(10, func() { p.Run(context.Background(), buffers, lo, hi, scratch) }); n != 0 {
			t.Fatalf("seed %d allocates %v times", seed, n)
		}
	}
}
