package vector

import (
	"math"
	"slices"

	"github.com/tadpole/tadpole/internal/device/cpujob"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/loop"
	"github.com/tadpole/tadpole/kernels/internal/grid"
	"github.com/tadpole/tadpole/kernels/internal/simd"
)

// A block is what one iteration of the innermost loop computes: some vectors along the lane axis, for each of some
// steps along the row axis, for each of some steps along the unrolled axis. An axis of -1 is not blocked.
type block struct {
	lane, row, unrolled  int
	vectors, rows, steps int
	// sharesLoads says that points of the block read the same addresses, and should load them once.
	sharesLoads bool
	// dotsBytes says that the product is one of words that hold four bytes each; see inWords.
	dotsBytes bool
}

func (b *block) blockLength(axis, lanes int) int {
	switch axis {
	case b.lane:
		return b.vectors * lanes
	case b.row:
		return b.rows
	case b.unrolled:
		return b.steps
	}
	return 1
}

// A blocking is the shape of a kernel's loops.
type blocking struct {
	block
	tuning cpujob.Tuning
	passes []loop.Pass
	tile   []int // of a chunk, along the Outer axes
	// mostPoints limits the size of the tile.
	mostPoints int
	// transposed is the axis along which the operands that are transposed in tiles are contiguous, or -1.
	transposed int
	// innerTile, unless 0, is how many steps along the first Inner axis one call takes (kc in BLIS).
	// Between calls the accumulators wait in scratch memory, so that a wide tile of TADs is read in long runs.
	innerTile int
	// unpacked says that a product reads its columns straight from memory.
	unpacked bool
	// weights, unless nil, is the load of columns that lie in panels already.
	weights *loop.Value
	// replicates says that a short broadcast row is copied many times over, so that the last two axes merge:
	// [n, 3] + [3] runs as one long loop.
	replicates bool
}

// chooseBlocking returns the loop that the kernel's kind and TAD plan call for, with its least tile, and the axes along
// which that should not grow. docs/plans.md describes each loop.
func chooseBlocking(k *loop.Kernel, dotsBytes bool, isa simd.ISA, tuning cpujob.Tuning) (b blocking, fixed []int) {
	_, outer := k.AxesAt(loop.Outer)
	b = blocking{
		block:  block{lane: k.Lane, row: -1, unrolled: -1, vectors: vectorsInFlight(k, isa), rows: 1, steps: 1, dotsBytes: dotsBytes},
		tile:   slices.Repeat([]int{1}, outer),
		tuning: tuning, mostPoints: math.MaxInt, transposed: -1,
	}
	b.passes, _ = k.Passes()
	switch {
	case k.Lane < 0:
	case k.Kind == loop.SmallArr2DX:
		b.smallMatrix(k, isa)
	case k.Kind == loop.MatMul && k.Vectors == loop.Across && k.Row >= 0:
		fixed = b.contraction(k, isa)
	case k.Vectors == loop.Across && k.Row >= 0: // rows meet columns, as in the distances between two sets of points
		b.registerBlock(k, isa)
		fixed = b.cacheBlock(k, isa)
	case k.Vectors == loop.Across:
		fixed = b.across(k, isa)
	case k.Vectors == loop.Tiles:
		fixed = b.tiles(k, isa, k.Row)
	default:
		fixed = b.along(k, isa)
	}
	b.limitUnrolling(k)
	return b, fixed
}

// limitUnrolling shrinks the block of a large kernel, down to one vector. Its code, its spills and the time to
// compile it then grow with its values and no faster, and such a kernel has enough to do without unrolling.
func (b *block) limitUnrolling(k *loop.Kernel) {
	const mostInstructions = 4096
	for _, count := range []*int{&b.steps, &b.rows, &b.vectors} {
		for *count > 1 && b.instructions(k) > mostInstructions {
			*count = grid.CeilDiv(*count, 2)
		}
	}
}

// instructions estimates the length of a block's code.
func (b *block) instructions(k *loop.Kernel) (total int) {
	for _, v := range k.Values {
		cost := max(v.Op.Row().Cost, 1)
		for _, axis := range [...]int{b.lane, b.row, b.unrolled} {
			if v.Varies.Has(axis) {
				cost *= b.blockLength(axis, 1)
			}
		}
		total += cost
	}
	return total
}

// vectorsInFlight returns enough vectors to hide latency, and few enough that registers and code stay small.
func vectorsInFlight(k *loop.Kernel, isa simd.ISA) int {
	cost, held := 0, heldRegisters(k)
	for _, v := range k.Values {
		if v.Varies.Has(k.Lane) {
			cost += max(v.Op.Row().Cost, 1)
		}
	}
	vectors := 4
	for vectors > 1 && (vectors*cost > 160 || vectors*held > isa.Registers()*3/4) {
		vectors /= 2
	}
	return vectors
}

// heldRegisters returns the registers that all the reductions take for one vector.
func heldRegisters(k *loop.Kernel) (held int) {
	for _, v := range k.Values {
		if v.Form == loop.Reduce {
			held += accumulatorRegisters(v)
		}
	}
	return held
}

func accumulatorRegisters(reduce *loop.Value) int {
	registers := max(reduce.Args[0].Type.Size()/4, 1)
	if isIndex(reduce) {
		return 2 * registers
	}
	return registers
}

func isIndex(reduce *loop.Value) bool { return reduce.Op.Row().Class == ir.IndexReduction }

// smallMatrix takes as many columns at once as the registers hold. All of it is in the cache, and is one chunk.
func (b *blocking) smallMatrix(k *loop.Kernel, isa simd.ISA) {
	columns := k.Axes[b.lane].Len
	b.vectors = grid.Even(grid.CeilDiv(columns, isa.Lanes()), isa.Registers()/2/max(heldRegisters(k), 1), 1)
	b.tile[b.lane] = columns
}

// along blocks a loop whose vectors run along its last axis.
func (b *blocking) along(k *loop.Kernel, isa simd.ISA) (fixed []int) {
	if b.lane >= len(b.tile) {
		b.alongTADs(k, isa)
		return nil
	}
	b.tile[b.lane] = 16 * isa.Lanes()
	switch k.Kind {
	case loop.Broadcast2D, loop.Broadcast3D, loop.Broadcast4D, loop.Broadcast5D:
		if canReplicate(k, isa) {
			return b.replicate(k, isa)
		}
		b.shortRows(k, isa)
	case loop.Rank2, loop.Rank3, loop.Rank4, loop.Rank5:
		b.shortRows(k, isa)
	case loop.Common:
		if row := gatheredColumns(k); row >= 0 {
			return b.tiles(k, isa, row)
		}
		b.vectors = min(b.vectors, 2) // gathers and deep nests run out of general registers before vector ones
		if k.Row >= 0 {               // rows that share their indices
			b.row, b.rows, b.vectors = k.Row, 4, 1
			b.tile[b.row] = b.rows
		}
	default: // one axis, and nothing more to choose
	}
	return nil
}

// alongTADs blocks a reduction whose vectors each lie within one TAD.
func (b *blocking) alongTADs(k *loop.Kernel, isa simd.ISA) {
	switch {
	case len(b.passes) > 1:
	case k.Row >= 0:
		if !b.dotProducts(k, isa) {
			b.row, b.rows, b.vectors = k.Row, 4, max(b.vectors/2, 1)
			b.tile[b.row] = b.rows
		}
	case k.Kind == loop.Common: // a gather's reads are scattered already
	case len(b.tile) > 0 && !storesInner(k):
		// Several TADs at once are several streams for the prefetchers, and have fewer vectors each to merge.
		b.row = len(b.tile) - 1
		b.rows = min(2*b.vectors, max(isa.Registers()/2/max(heldRegisters(k), 1), b.vectors))
		for b.rows > 1 && k.Axes[b.row].Len < 8*b.rows { // leave chunks to share out
			b.rows /= 2
		}
		b.vectors = max(b.vectors/b.rows, 1)
		b.tile[b.row] = b.rows
	}
}

// shortRows takes several rows at once if one has too few vectors to hide latency.
func (b *blocking) shortRows(k *loop.Kernel, isa simd.ISA) {
	if rows := b.vectors / grid.CeilDiv(k.Axes[b.lane].Len, isa.Lanes()); b.lane > 0 && rows > 1 {
		b.row, b.rows = b.lane-1, rows
		b.tile[b.row] = rows
	}
}

// replicate takes enough rows that their elements fill whole vectors, and few enough that the copies stay in the cache.
func (b *blocking) replicate(k *loop.Kernel, isa simd.ISA) (fixed []int) {
	last := len(k.Axes) - 1
	rows := min(b.tuning.L1/8/k.Axes[last].Len, k.Axes[last-1].Len/4)
	b.replicates, b.tile[last], b.tile[last-1] = true, k.Axes[last].Len, max(rows/isa.Lanes(), 1)*isa.Lanes()
	return b.allAxes()
}

func storesInner(k *loop.Kernel) bool {
	return slices.ContainsFunc(k.Values, func(v *loop.Value) bool { return v.Form == loop.Store && v.Level == loop.Inner })
}

// canReplicate reports whether the last axis leaves lanes empty, and only loads that are the same for every row
// keep it from merging with the axis before.
func canReplicate(k *loop.Kernel, isa simd.ISA) bool {
	last := len(k.Axes) - 1
	if k.Axes[last-1].Len < 16*isa.Lanes() {
		return false
	}
	if length := k.Axes[last].Len; length >= 8*isa.Lanes() || length%isa.Lanes() == 0 {
		return false
	}
	repeated := 0
	for _, v := range k.Values {
		switch strides := v.At.Strides; {
		case strides == nil || strides[last-1] == strides[last]*k.Axes[last].Len:
		case v.Form == loop.Load && strides[last-1] == 0:
			repeated++
		default:
			return false
		}
	}
	return repeated <= maxPacks
}

func (b *blocking) across(k *loop.Kernel, isa simd.ISA) (fixed []int) {
	first, end := k.AxesAt(loop.Inner)
	last, width := end-1, b.vectors*isa.Lanes()
	transposed, strips := false, 0
	for _, v := range k.Values {
		if v.Form == loop.Load && v.Level == loop.Inner && v.Varies.Has(b.lane) {
			transposed = transposed || abs(v.At.Strides[b.lane]) > max(abs(v.At.Strides[last]), 1)
			strips = max(strips, min(abs(v.At.Strides[last]), k.Axes[b.lane].Len)/width)
		}
	}
	b.tile[b.lane] = width
	if transposed {
		b.unrolled, b.steps, b.vectors = last, 4, min(b.vectors, 2)
		if length := k.Axes[last].Len; length <= 16 && length*len(k.Values) <= 512 {
			if b.steps = length; storesInner(k) && length > 4 {
				b.vectors, b.tile[b.lane] = 1, isa.Lanes()
			}
		}
		return nil
	}
	b.shortRows(k, isa)
	if k.Kind == loop.MatMul && last > first && k.Axes[last].Len <= mostFields {
		b.unrolled, b.steps = last, k.Axes[last].Len
	}

	const rowsAtOnce = 8 // as many streams as prefetchers follow well
	inside := k.Points(loop.Inner) / k.Axes[first].Len
	if strips < 2 || len(b.passes) > 1 || k.Points(loop.Inner) <= 2*rowsAtOnce || !b.readsBeyondCache(k) {
		return nil
	}
	b.innerTile = max(rowsAtOnce/inside, 1)
	b.tile[b.lane] = grid.Even(k.Axes[b.lane].Len, 2048, width)
	return b.allAxes()
}

func (b *blocking) allAxes() (axes []int) {
	for axis := range b.tile {
		axes = append(axes, axis)
	}
	return axes
}

// readsBeyondCache reports whether a kernel has an operand that would take over half of a core's caches.
func (b *blocking) readsBeyondCache(k *loop.Kernel) bool {
	return slices.ContainsFunc(k.Values, func(v *loop.Value) bool {
		return v.Form == loop.Load && b.exceedsCache(2*k.Bytes(v))
	})
}

func abs(n int) int { return max(n, -n) }
