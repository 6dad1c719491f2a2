package vector

import (
	"slices"

	"github.com/tadpole/tadpole/internal/loop"
	"github.com/tadpole/tadpole/kernels/internal/grid"
	"github.com/tadpole/tadpole/kernels/internal/simd"
)

// tiles blocks a loop with an operand that is contiguous along row, and not along the lanes. A chunk is long enough
// both ways to read and write runs of cache lines, and small enough that its transposed copy stays in the cache.
func (b *blocking) tiles(k *loop.Kernel, isa simd.ISA, row int) (fixed []int) {
	if b.lane < len(b.tile) && k.Axes[b.lane].Len <= isa.Lanes()/2 {
		// Rows this short would leave most lanes empty, so vectors go down the columns and the stores are transposed.
		b.block = block{lane: row, row: k.Lane, unrolled: -1, vectors: 1, rows: k.Axes[k.Lane].Len, steps: 1}
		b.tile[b.lane], b.tile[b.row] = isa.Lanes(), b.rows
		return nil
	}
	writeRun, readRun, elements := 256, 128, min(b.tuning.L2/32, 16<<10)
	if b.onlyStreamsAlongLanes(k, row) { // streaming stores need whole lines, but no long runs of them
		writeRun, readRun, elements = 64, 512, b.tuning.L2/32
	}
	if len(b.passes) > 1 { // the copy holds whole TADs, and few of them would be short runs to read
		elements = b.tuning.L2 / 16
	}
	width := k.Points(loop.Inner)
	b.transposed, b.mostPoints = row, elements/width
	if b.lane < len(b.tile) {
		b.tile[b.lane] = grid.Even(k.Axes[b.lane].Len, writeRun, 32)
		width, fixed = b.tile[b.lane], []int{b.lane}
	}
	// A short axis is no long run, so the tile goes on along the axes that follow it in the operand's memory.
	run := min(elements/width, readRun)
	b.tile[row] = grid.Even(k.Axes[row].Len, run, 16)
	for covered := b.tile[row]; b.tile[row] == k.Axes[row].Len && 2*covered <= run; covered *= b.tile[row] {
		if row = b.nextInMemory(k, covered); row < 0 {
			break
		}
		b.tile[row] = grid.Even(k.Axes[row].Len, run/covered, 1)
	}
	return fixed
}

// onlyStreamsAlongLanes reports whether all that a tile touches in runs along the lanes is large, aligned outputs.
func (b *blocking) onlyStreamsAlongLanes(k *loop.Kernel, row int) bool {
	return !slices.ContainsFunc(k.Values, func(v *loop.Value) bool {
		if v.Form == loop.Store {
			return k.Bytes(v) < b.tuning.Stream || !b.lineAligned(v)
		}
		return v.Form == loop.Load && v.At.Strides[b.lane] == 1 && v.Varies.Has(row)
	})
}

// nextInMemory returns the Outer axis along which a transposed operand has that stride, or -1.
func (b *blocking) nextInMemory(k *loop.Kernel, stride int) int {
	for _, v := range k.Values {
		if v.Form == loop.Load && v.At.Strides[b.transposed] == 1 {
			if axis := slices.Index(v.At.Strides[:len(b.tile)], stride); axis >= 0 && axis != b.lane && b.tile[axis] == 1 {
				return axis
			}
		}
	}
	return -1
}

// gatheredColumns returns the axis along which a gather reads contiguous runs that lie across the lanes, or -1.
// That is axis 0 for x[:, p] with x in F order.
func gatheredColumns(k *loop.Kernel) int {
	if k.Axes[k.Lane].Level != loop.Outer {
		return -1
	}
	for _, v := range k.Values {
		axis := slices.Index(v.At.Strides, 1)
		if v.Gathers != nil && axis >= 0 && isTransposable(v, k.Lane, axis) && k.Axes[axis].Len >= 8 && v.Type.Size() >= 4 {
			return axis
		}
	}
	return -1
}

// isTransposable reports whether an access is contiguous along an axis, and scattered along the lanes.
func isTransposable(v *loop.Value, lane, axis int) bool {
	return axis != lane && v.At.Strides[axis] == 1 && !indexVaries(v, axis) && isScattered(v, lane)
}

// isScattered reports whether an access has gaps along an axis, or indices that vary along it.
func isScattered(v *loop.Value, axis int) bool {
	return abs(v.At.Strides[axis]) > 1 || indexVaries(v, axis)
}

func indexVaries(v *loop.Value, axis int) bool {
	return v.Gathers != nil && slices.ContainsFunc(v.Args, func(index *loop.Value) bool { return index.Varies.Has(axis) })
}
