package array

import (
	"context"
	"flag"
	"math"
	"os"
	"runtime"
	"slices"
	"testing"
	"unsafe"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "5000", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// offsets lists the offset of every element, in row-major order.
func offsets(l Layout) []int {
	all := []int{0}
	for axis, d := range l.Dims {
		var next []int
		for _, base := range all {
			for i := range d {
				next = append(next, base+i*l.Strides[axis])
			}
		}
		all = next
	}
	return all
}

func drawDims(t *rapid.T) []int { return rapid.SliceOfN(rapid.IntRange(0, 5), 0, 4).Draw(t, "dims") }

func drawStrides(t *rapid.T, dims []int) Layout {
	return Layout{dims, rapid.SliceOfN(rapid.IntRange(-24, 24), len(dims), len(dims)).Draw(t, "strides")}
}

// drawSliced returns a layout such as slicing, reversing and transposing make.
func drawSliced(t *rapid.T, dims []int) Layout {
	l := RowMajor(dims)
	axes := make([]int, len(dims))
	for axis := range axes {
		axes[axis] = axis
	}
	next := 1
	for _, axis := range rapid.Permutation(axes).Draw(t, "order") {
		step := rapid.SampledFrom([]int{1, 1, 1, -1, 2}).Draw(t, "step")
		l.Strides[axis] = next * step
		next *= dims[axis] * abs(step)
	}
	return l
}

func TestOverlapIsExact(t *testing.T) {
	memory := make([]byte, 1<<14)
	draw := func(t *rapid.T) (*Array, map[int]bool) {
		origin := len(memory)/2 + rapid.IntRange(0, 40).Draw(t, "origin")
		a := &Array{Data: unsafe.Pointer(&memory[origin]), Layout: drawStrides(t, drawDims(t))}
		a.Width = rapid.SampledFrom([]int{1, 2, 4, 8}).Draw(t, "width")
		bytes := map[int]bool{}
		for _, offset := range offsets(a.Layout) {
			for i := range a.Width {
				bytes[origin+offset*a.Width+i] = true
			}
		}
		return a, bytes
	}
	rapid.Check(t, func(t *rapid.T) {
		a, inA := draw(t)
		b, inB := draw(t)
		shared := false
		for address := range inA {
			shared = shared || inB[address]
		}
		if got := Overlap(a, b); got != shared {
			t.Fatalf("Overlap is %v", got)
		}
		if got := a.SelfOverlaps(); got != (len(inA) < a.Len()*a.Width) {
			t.Fatalf("SelfOverlaps is %v", got)
		}
	})
}

func TestLargeInterleavedViewsAreDisjoint(t *testing.T) {
	const rows, columns = 4 * searchBudget, 6
	memory := make([]byte, rows*columns)
	view := func(first int, dims, strides []int) *Array {
		return &Array{Data: unsafe.Pointer(&memory[first]), Width: 1, Layout: Layout{dims, strides}}
	}
	left := view(0, []int{rows, 2}, []int{columns, 1})
	for name, other := range map[string]*Array{
		"column range":        view(2, []int{rows, 4}, []int{columns, 1}),
		"transposed":          view(2, []int{4, rows}, []int{1, columns}),
		"every other row":     view(2, []int{rows / 2, 4}, []int{2 * columns, 1}),
		"one column reversed": view(len(memory)-1, []int{rows}, []int{-columns}),
	} {
		if Overlap(left, other) || Overlap(other, left) || other.SelfOverlaps() {
			t.Errorf("%s counts as overlapping", name)
		}
		if n := testing.AllocsPerRun(1, func() { _ = Overlap(left, other) || other.SelfOverlaps() }); n != 0 {
			t.Errorf("%s: %v allocations", name, n)
		}
	}
}

func TestCopyMovesEveryElementAndNothingElse(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		dims := drawDims(t)
		if len(dims) == 2 {
			dims[rapid.IntRange(0, 1).Draw(t, "long")] *= 17
		}
		width := rapid.SampledFrom([]int{1, 2, 4, 8}).Draw(t, "width")
		place := func(l Layout) (a *Array, memory []byte, origin int) {
			low, high := 0, 0
			if l.Len() > 0 {
				low, high = l.Reach()
			}
			memory = make([]byte, (high-low+1)*width)
			return &Array{Data: unsafe.Pointer(&memory[-low*width]), Width: width, Layout: l}, memory, -low
		}
		layout := rapid.SampledFrom([]func(*rapid.T, []int) Layout{drawSliced, drawStrides}).Draw(t, "source")
		src, from, fromOrigin := place(layout(t, dims))
		dst, to, toOrigin := place(drawSliced(t, dims))
		for i := range from {
			from[i] = byte(i%251 + 1)
		}
		want, sources := make([]byte, len(to)), offsets(src.Layout)
		for i, offset := range offsets(dst.Layout) {
			copy(want[(toOrigin+offset)*width:][:width], from[(fromOrigin+sources[i])*width:])
		}
		Copy(dst, src)
		if !slices.Equal(to, want) {
			t.Fatalf("got %v, want %v", to, want)
		}
	})
}

func TestReshapeFindsAViewWheneverOneExists(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		from := drawSliced(t, rapid.SliceOfN(rapid.IntRange(1, 6), 1, 4).Draw(t, "dims"))
		dims := []int{from.Len()}
		for _, d := range rapid.SliceOfN(rapid.IntRange(1, 6), 0, 5).Draw(t, "factors") {
			if dims[0]%d == 0 {
				dims[0] /= d
				dims = append(dims, d)
			}
		}
		want := offsets(from)
		only := RowMajor(dims) // the strides that a view would have to have
		for axis, position := range only.Strides {
			only.Strides[axis] = want[position%len(want)]
		}
		to, ok := from.Reshape(dims)
		if ok != slices.Equal(offsets(only), want) || ok && !slices.Equal(offsets(to), want) {
			t.Fatalf("%v as %v: got %v, %v", from, dims, to, ok)
		}
	})
}

func TestNewIsAligned(t *testing.T) {
	for n := 1; n < 200; n++ {
		a := New(1, 2, []int{n})
		if uintptr(a.Data)%alignment != 0 || !slices.Equal(a.Bytes(), make([]byte, 2*n)) {
			t.Fatalf("%d elements at %p: %v", n, a.Data, a.Bytes())
		}
	}
}

func TestPrepareUsesOnlyItsOwnStorageForAnotherShape(t *testing.T) {
	lent := New(1, 4, []int{6, 6})
	layout := Layout{[]int{2, 3}, []int{1, 6}}
	a := &Array{Data: lent.Data, Type: 1, Width: 4, Layout: layout}

	a.Prepare(t.Context(), 1, 4, []int{2, 3})
	if a.Data != lent.Data || !slices.Equal(a.Strides, []int{1, 6}) {
		t.Fatalf("a fitting destination became %+v", a)
	}
	a.Prepare(t.Context(), 2, 4, []int{2, 3})
	if Overlap(a, &lent) || !a.Dense() || a.Type != 2 || !slices.Equal(layout.Strides, []int{1, 6}) {
		t.Fatalf("another dtype gave %+v and left the lent layout %v", a, layout)
	}

	own := a.Data
	allocations := testing.AllocsPerRun(10, func() {
		a.Prepare(t.Context(), 2, 4, []int{5})
		a.Prepare(t.Context(), 3, 1, []int{2, 3, 4})
	})
	if allocations != 0 || a.Data != own {
		t.Errorf("%v allocations with room to spare", allocations)
	}

	twin := *a
	twin.Prepare(t.Context(), 2, 4, []int{1})
	if Overlap(&twin, a) || !slices.Equal(a.Dims, []int{2, 3, 4}) {
		t.Errorf("a copy took the storage of %+v", a)
	}
	a.Repoint(lent.Data, 1, 4, []int{36})
	a.Prepare(t.Context(), 2, 4, []int{1})
	if a.Data == own || Overlap(a, &lent) {
		t.Error("a repointed array wrote over earlier memory")
	}
}

func TestFits(t *testing.T) {
	if !Fits([]int{math.MaxInt / 8, 1, 2}, 4) || Fits([]int{math.MaxInt / 8, 3}, 4) || Fits([]int{0, math.MaxInt, 2}, 1) {
		t.Error("the limit is not the largest int")
	}
}

func TestAllocateGivesAlignedMemoryThatOutlivesDiscard(t *testing.T) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for _, ctx := range []context.Context{t.Context(), ended} {
		for _, bytes := range []int{1, 1<<20 - 1, 1 << 20, 9<<20 + 1} {
			block := Allocate(ctx, bytes)
			if len(block) != bytes || uintptr(start(block))%alignment != 0 {
				t.Fatalf("asked for %d bytes, and got %d at %p", bytes, len(block), block)
			}
			Discard(block)
			for i := range block {
				block[i] = 7
			}
			runtime.GC()
			if slices.Min(block) != 7 || slices.Max(block) != 7 {
				t.Errorf("a block of %d bytes lost what was written", bytes)
			}
		}
	}
}
