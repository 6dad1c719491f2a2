package vector

import (
	"slices"

	"github.com/tadpole/tadpole/internal/loop"
	"github.com/tadpole/tadpole/kernels/internal/grid"
	"github.com/tadpole/tadpole/kernels/internal/simd"
)

// PanelVectors returns how many vectors of Float32 columns a product's register block has side by side.
func PanelVectors(isa simd.ISA) int { return isa.Registers() / 8 }

// registerBlock fills the registers with accumulators, so that each loaded value serves several of them.
func (b *blocking) registerBlock(k *loop.Kernel, isa simd.ISA) {
	last := len(k.Axes) - 1
	b.row = k.Row
	if k.Axes[last].Level == loop.Inner && k.Axes[b.lane].Len < isa.Lanes() && k.Axes[b.row].Len >= 4*isa.Lanes() &&
		columnsOf(k, b.row, b.lane) != nil {
		b.lane, b.row = b.row, b.lane // the transposed product fills its lanes
	}
	held, parts, inLoop := 0, 1, 0
	for _, v := range k.Values {
		if v.Level != loop.Outer {
			inLoop++
		}
		if v.Form == loop.Reduce && v.Over == k.Axes[last].Level {
			held, parts = held+accumulatorRegisters(v), max(parts, v.Args[0].Type.Size()/4)
		}
	}
	b.vectors = min(max(PanelVectors(isa)/parts, 1), grid.CeilDiv(k.Axes[b.lane].Len, isa.Lanes()))
	b.rows = min(max(isa.Registers()*3/4/(b.vectors*max(held, 1)), 1), 8)
	if b.dotsBytes && !isa.DotsBytes() { // a row and the columns take two registers each, and a product one
		b.rows = (isa.Registers() - 2*b.vectors - 3) / b.vectors
	}
	if inLoop <= 64 {
		b.unrolled, b.steps = last, 4
	}
	if rows := k.Axes[b.row].Len; rows < 8*b.rows { // no row left over to run at a fraction of the speed
		b.rows = grid.Even(rows, b.rows, 1)
	}
}

// cacheBlock tiles a register-blocked loop whose operands lie as the user has them.
func (b *blocking) cacheBlock(k *loop.Kernel, isa simd.ISA) (fixed []int) {
	last, rows := len(k.Axes)-1, k.Axes[b.row].Len
	width := b.vectors * isa.Lanes()
	b.tile[b.lane] = width
	switch columns := columnsOf(k, b.lane, b.row); {
	case k.Axes[last].Level == loop.Deep:
		return nil
	case columns != nil && rows <= 4*b.rows && b.exceedsCache(k.Bytes(columns)) && len(b.passes) == 1:
		if pieces := b.adjacentPieces(k, columns); pieces*k.Axes[b.lane].Len >= 4*width {
			return b.readColumnsInPlace(k, width, pieces)
		}
	}
	return b.cacheColumns(k, width, max(widestSum(k), 4), len(b.passes) == 1)
}

// columnsOf returns an operand of a product that is contiguous along the lanes and the same for every row, or nil.
func columnsOf(k *loop.Kernel, lane, row int) *loop.Value {
	i := slices.IndexFunc(k.Values, func(v *loop.Value) bool {
		return v.Form == loop.Load && v.Level == loop.Inner && v.At.Strides[lane] == 1 && !v.Varies.Has(row)
	})
	if i < 0 {
		return nil
	}
	return k.Values[i]
}

// adjacentPieces returns the length of the axis before the lanes if the columns run on along it, and otherwise 1.
// A result that is split into heads cuts one row of the matrix into such pieces.
func (b *blocking) adjacentPieces(k *loop.Kernel, columns *loop.Value) int {
	if b.lane == 0 || columns.At.Strides[b.lane-1] != k.Axes[b.lane].Len {
		return 1
	}
	return k.Axes[b.lane-1].Len
}

// readColumnsInPlace suits a few rows and a large matrix, which is read once, in long runs, and never packed.
func (b *blocking) readColumnsInPlace(k *loop.Kernel, width, pieces int) (fixed []int) {
	first, _ := k.AxesAt(loop.Inner)
	b.unpacked, b.innerTile = true, max(16*k.Axes[first].Len/k.Points(loop.Inner), 1)
	columns := k.Axes[b.lane].Len
	run := min(max(pieces*columns/4, 2*width), 1024)
	b.tile[b.lane], b.tile[b.row] = grid.Even(columns, run, width), k.Axes[b.row].Len
	if pieces > 1 {
		b.tile[b.lane-1] = grid.Even(pieces, run/columns, 1)
	}
	return b.allAxes()
}

// cacheColumns keeps a tile of columns in the cache while rows stream past it.
func (b *blocking) cacheColumns(k *loop.Kernel, width, size int, onePass bool) (fixed []int) {
	const longest, tileDepth, tileBlocks = 2048, 128, 40
	first, _ := k.AxesAt(loop.Inner)
	depth := k.Points(loop.Inner)
	conflictsInCache := slices.ContainsFunc(k.Values, func(v *loop.Value) bool { return b.conflictsInCache(k, v) })
	if (depth > longest || conflictsInCache) && onePass {
		inside := depth / k.Axes[first].Len
		b.innerTile = grid.Even(k.Axes[first].Len, max(tileDepth/inside, 1), 1)
		depth = b.innerTile * inside
	}
	const mostPackBytes = 256 << 10 // each worker packs a tile of its own, so a wider one repeats more work
	columns := min(b.tuning.L2/2, mostPackBytes) / size / depth
	if k.Axes[b.row].Len <= 4*b.rows { // few rows: share out the columns
		columns = min(columns, max(k.Axes[b.lane].Len/8, 4*width))
	}
	if b.innerTile > 0 && k.Axes[b.row].Len <= 2*tileBlocks*b.rows {
		columns = min(columns, max(k.Axes[b.lane].Len/8, min(2*width, k.Axes[b.lane].Len/2), width))
	}
	b.tile[b.lane], b.tile[b.row] = grid.Even(k.Axes[b.lane].Len, columns/width*width, width), b.rows
	if b.innerTile > 0 { // each inner tile is packed afresh, which many rows must repay
		b.tile[b.row] = grid.Even(k.Axes[b.row].Len, tileBlocks*b.rows, b.rows)
		if k.Contraction != nil && k.Contraction.M.Has(b.row) && k.Contraction.M != 1<<b.row { // a convolution's rows are short
			b.tileRows(k, tileBlocks*b.rows)
		}
		return b.allAxes()
	}
	return slices.DeleteFunc(b.allAxes(), func(axis int) bool { return axis != b.lane && axis <= b.row })
}

// conflictsInCache reports whether v is a transposed operand of a product whose lines would evict each other from the cache.
// It takes a line for each step, and lines a power of two apart compete for few of the sets.
func (b *blocking) conflictsInCache(k *loop.Kernel, v *loop.Value) bool {
	const page = 4 << 10
	last := len(k.Axes) - 1
	if v.Form != loop.Load || v.Varies.Has(b.lane) || v.At.Strides[b.row] != 1 {
		return false
	}
	apart := abs(v.At.Strides[last]) * v.Type.Size()
	return apart > cacheLine && int64(k.Axes[last].Len)*int64(min(apart&-apart, page)) > 4*int64(b.tuning.L2)
}

// dotProducts blocks a product whose operands are both contiguous along the sum, and one of which has few rows.
// It reports whether the kernel is one.
func (b *blocking) dotProducts(k *loop.Kernel, isa simd.ISA) bool {
	few := -1
	for _, v := range k.Values {
		if v.Form == loop.Load && v.Level == loop.Inner && v.Varies.Has(k.Row) && v.Varies.Has(b.lane) {
			for axis := range b.tile {
				if !v.Varies.Has(axis) {
					few = axis
				}
			}
		}
	}
	room := isa.Registers() * 3 / 4 / max(heldRegisters(k), 1)
	if few < 0 || room < 3 || storesInner(k) || len(k.Values) > 32 {
		return false
	}
	b.row, b.rows, b.vectors = few, grid.Even(k.Axes[few].Len, room/3, 1), 1
	b.unrolled, b.steps = k.Row, min(room/b.rows, 8)
	b.tile[few], b.tile[k.Row] = k.Axes[few].Len, b.steps
	if b.tile[few] > 64 {
		b.tile[few] = b.rows
	}
	return true
}

// widestSum returns the greatest size of the elements that k reduces.
func widestSum(k *loop.Kernel) (size int) {
	for _, v := range k.Values {
		if v.Form == loop.Reduce {
			size = max(size, v.Args[0].Type.Size())
		}
	}
	return size
}
