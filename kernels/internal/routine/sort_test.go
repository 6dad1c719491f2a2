package routine

import (
	"bytes"
	"cmp"
	"context"
	"math"
	"slices"
	"testing"
	"unsafe"

	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/tensor"
)

// stableOrder returns the positions of a row's elements, from the least if sign is 1 and from the greatest if it is -1.
func stableOrder[T number](row []T, sign int) []int64 {
	order := generate(len(row), func(i int) int64 { return int64(i) })
	slices.SortFunc(order, func(i, j int64) int {
		a, b := row[i], row[j]
		if math.IsNaN(float64(a)) || math.IsNaN(float64(b)) { // cmp.Compare puts NaN lowest
			a, b = b, a
		}
		return cmp.Or(sign*cmp.Compare(a, b), int(i-j))
	})
	return order
}

func bytesOf[T any](list []T) []byte {
	return view[byte](unsafe.Pointer(unsafe.SliceData(list)), len(list)*sizeOf[T]())
}

// gives holds a routine's result to want, bit for bit and on every instruction set.
func gives[T, R number](t *testing.T, r plan.Routine, data []T, want []R) {
	t.Helper()
	const guard = 99
	for _, isa := range isas() {
		got := slices.Repeat([]R{guard}, len(want)+1)
		j := prepareFor(isa, r, of(data), of(got))
		j.run()
		j.Free()
		if j.Emitter() != cmp.Or(isa.Name(), "go") || !bytes.Equal(bytesOf(got[:len(want)]), bytesOf(want)) || got[len(want)] != guard {
			t.Fatalf("%T %+v differs on %s", data, r, j.Emitter())
		}
	}
}

func testRanking[T number](t *testing.T, data []T, length, sign int, counts ...int) {
	t.Helper()
	r := plan.Routine{Task: plan.Sort, Rows: len(data) / length, Len: length, Width: 1, Count: length, Smallest: sign > 0}
	var orders [][]int64
	var sorted []T
	for row := range slices.Chunk(data, length) {
		orders = append(orders, stableOrder(row, sign))
		for _, at := range orders[len(orders)-1] {
			sorted = append(sorted, row[at])
		}
	}
	gives(t, r, data, sorted)
	for _, count := range counts {
		r.Task, r.Count = plan.TopK, max(1, min(count, length))
		var best []int64
		for _, order := range orders {
			best = append(best, order[:r.Count]...)
		}
		gives(t, r, data, best)
	}
}

// testShapes has rows for each way of sharing the work, and a seeded choice of others, whose ends cut passes anywhere.
func testShapes[T number](t *testing.T, draw func(i int) T) {
	t.Run(tensor.Of([]T{}).DType().String(), func(t *testing.T) {
		rng := seeded()
		shapes := [][2]int{{1, 1}, {40, 7}, {3, 256}, {3, 257}, {rowParts, 4097}, {2, 40_000}}
		if sizeOf[T]() == 4 && !testing.Short() {
			shapes = append(shapes, [2]int{1, 2*chunkWork + 1})
		}
		for range 16 {
			shapes = append(shapes, [2]int{1 + rng.IntN(3), 1 + rng.IntN(4<<rng.IntN(13))})
		}
		for i, shape := range shapes {
			length := shape[1]
			testRanking(t, generate(shape[0]*length, draw), length, 1-i%2*2,
				1+rng.IntN(5), insertionLimit+rng.IntN(2), 1+rng.IntN(length), length)
		}
	})
}

func TestTopKAndSort(t *testing.T) {
	rng := seeded()
	special := []float64{
		0, math.Copysign(0, -1), math.NaN(), -math.NaN(), math.Float64frombits(math.MaxInt64), math.Inf(1), math.Inf(-1), 1, -1,
		math.SmallestNonzeroFloat32, -math.SmallestNonzeroFloat32,
	}
	draw := func(int) float64 {
		if rng.IntN(4) == 0 {
			return special[rng.IntN(len(special))]
		}
		return rng.NormFloat64()
	}
	testShapes(t, draw)
	testShapes(t, func(i int) float32 { return float32(draw(i)) })
	testShapes(t, func(int) float32 { return float32(rng.NormFloat64()) })
	testShapes(t, func(int) int8 { return int8(rng.Int()) })
	testShapes(t, func(int) uint16 { return uint16(rng.Int()) })
	testShapes(t, func(i int) int32 { return int32(i) + (math.MaxInt32 - 500) })
	testShapes(t, func(int) uint32 { return rng.Uint32N(5) - 2 })
	testShapes(t, func(int) int64 { return int64(rng.Uint64()) })
	testShapes(t, func(int) uint64 { return rng.Uint64N(3) - 1 })
}

// Only the rows and blocks in which the keys lose bits are restored.
func TestSortKeepsALoneNegativeZero(t *testing.T) {
	for _, shape := range [][2]int{{50, 21}, {rowParts, 1003}, {2, 40_003}} {
		for _, at := range []int{0, shape[0] * shape[1] / 3, shape[0]*shape[1] - 1} {
			data := generate(shape[0]*shape[1], func(i int) float32 { return float32(i%7 - 3) })
			data[at] = float32(math.Copysign(0, -1))
			testRanking(t, data, shape[1], 1)
		}
	}
}

func TestACancelledSortLeavesItsRowUnfinished(t *testing.T) {
	const length = 4 * chunkWork
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	data := generate(rowParts*length, func(i int) int32 { return int32(i + 1) })
	for _, isa := range isas() {
		positions := slices.Repeat([]int64{-1}, len(data))
		j := prepareFor(isa, plan.Routine{Task: plan.TopK, Rows: rowParts, Len: length, Width: 1, Count: length}, of(data), of(positions))
		j.Run(ctx, 0, 0, j.buffers, j.shared, j.scratch[0])
		if positions[length-1] != -1 {
			t.Errorf("%s finished the row", j.Emitter())
		}
	}
}
