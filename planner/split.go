package planner

import (
	"slices"

	"github.com/tadpole/tadpole/internal/array"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/loop"
	"github.com/tadpole/tadpole/tensor"
)

// fewestLanes is how many TADs it takes to fill a vector.
const fewestLanes = 16

// reduce returns r's result. A few long TADs are cut into blocks, which workers reduce separately and a second
// reduction merges. Emitters know nothing of this, and the blocks depend only on shapes and the kind of device,
// so the result is the same for any number of workers.
func (l *lowering) reduce(r reduction) *term {
	r.tad = r.tad.merged()
	length, block := r.tad.size(), l.blockLength(r)
	if block >= length {
		return l.reduceWhole(r)
	}
	r.tad = r.tad.openedAt(r.x.seams)
	// Cut between axes, if a block needs only the later ones.
	for axis := len(r.tad.dims) - 1; axis > 0; axis-- {
		if array.Count(r.tad.dims[axis:]) >= block {
			blocks, inside := r.tad.cut(axis)
			return l.reduceBlocks(r, blocks, inside)
		}
	}

	first, rest := r.tad.cut(1)
	rows, stride := first.dims[0], first.strides[0]
	perBlock := evenShare(rows, max(block/rest.size(), 1))
	count, left := rows/perBlock, rows%perBlock
	blocks, inside := line(count, stride*perBlock), line(perBlock, stride).then(rest)
	if left == 0 {
		return l.reduceBlocks(r, blocks, inside)
	}
	head, tail := r, r
	head.tad, tail.tad = line(rows-left, stride).then(rest), line(left, stride).then(rest)
	tail.starts.offset += (rows - left) * stride
	return l.appendTail(tail, head.tad.size(), func(op ir.Op) *term {
		return l.reduceBlocks(head.with(op), blocks, inside)
	})
}

// blockLength returns how many elements of a TAD one worker or thread block should reduce.
func (l *lowering) blockLength(r reduction) int {
	count, length := r.starts.size(), r.tad.size()
	// neighbours is the distance, within a TAD, of elements that are adjacent in memory; 0 if TADs interleave.
	neighbours := r.tad.distance(r.x.fast)
	row := r.tad.distance(r.x.crossing)
	var block int
	switch {
	case l.request.Target.Block > 0:
		block = l.request.Target.Block
	case l.request.Target.GPU && length <= 1<<30:
		return length // the CUDA emitter slices TADs itself, to suit its thread blocks
	case l.request.Target.GPU:
		block = 1 << 24
	case r.matMul && count <= 1<<14:
		block = 1 << 11
	case r.matMul:
		return length
	case r.readsAcrossBlocks(neighbours):
		return neighbours // the blocks then interleave, and vectors run across them
	case row > 1 && row <= 1<<14 && length%row == 0 && length > 1<<16:
		return row // so that one operand can be transposed in tiles
	case neighbours == 0 && count < 1<<15:
		// A worker reads whole rows of interleaved TADs, so only blocks let several share them.
		if block = min(max(1<<7, 1<<16/count, min(length>>4, 1<<9), length>>8), 1<<24); length >= 2*block {
			return block
		}
	case neighbours == 0:
		block = length
	default:
		block = 1 << 14
	}
	block = min(block, 1<<24) // kernels count positions in 32 bits
	if length <= 4*block {
		return length
	}
	return block
}

// readsAcrossBlocks reports whether a large reduction's order is so far from memory's that it repays a second step.
// Only an index reduction is bound to its order.
func (r reduction) readsAcrossBlocks(neighbours int) bool {
	length := r.tad.size()
	if neighbours < 1<<4 || length%neighbours != 0 {
		return false
	}
	return neighbours >= 1<<6 && length >= 1<<14 || r.isIndex() && length >= neighbours<<4 && length*r.starts.size() >= 1<<16
}

// evenShare returns a divisor of total between half of share and share, or else share.
func evenShare(total, share int) int {
	for n := share; n > share/2 && n > share-1<<12; n-- {
		if total%n == 0 {
			return n
		}
	}
	return share
}

// reduceBlocks reduces each block of each TAD, and then the blocks' results.
func (l *lowering) reduceBlocks(r reduction, blocks, inside window) *term {
	dims := r.starts.dims
	first, second := r, reduction{op: r.op}
	first.tad = inside
	// Interleaved TADs stay so, and others become so if there are enough to fill a vector's lanes.
	if r.matMul || r.tad.distance(r.x.fast) == 0 || r.starts.size() >= fewestLanes {
		first.starts = blocks.then(r.starts)
		second.starts, second.tad = denseWindow(dims), line(blocks.size(), r.starts.size())
	} else {
		first.starts = r.starts.then(blocks)
		second.starts, second.tad = denseWindow(append(slices.Clone(dims), blocks.size())).cut(len(dims))
	}
	partial := func(op ir.Op) *term {
		reduce := l.reduce
		if inside.size() <= l.blockLength(r) {
			reduce = l.reduceWhole
		}
		t := reduce(first.with(op))
		t.kept, t.fewTADs = t.kept || !t.free(), r.starts.size() < fewestLanes
		return t
	}
	second.x = partial(loop.ValueOp(r.op))
	if !r.isIndex() {
		return l.reduce(second)
	}

	places := partial(r.op)
	winner := l.reduce(second)
	place := l.gather(ir.TakeAlong, places, winner, second.starts, denseWindow(dims), second.tad.strides[0], blocks.size())
	return l.binary(ir.Add, l.binary(ir.Mul, winner, l.like(winner, inside.size())), place)
}

// appendTail merges the result of whole blocks, which head returns, with that of the elements after them.
func (l *lowering) appendTail(tail reduction, headLength int, head func(ir.Op) *term) *term {
	op := loop.ValueOp(tail.op)
	// Positions come first, so that the loop which finds them can find the values too.
	first, last := head(tail.op), l.reduce(tail)
	if !tail.isIndex() {
		return l.binary(loop.MergeOp(op), first, last)
	}
	before, after := head(op), l.reduce(tail.with(op))
	low, high := after, before
	if op == ir.Min {
		low, high = before, after
	}
	// The tail wins if it is strictly better, or holds the first NaN.
	notWorse := l.apply(ir.Not, tensor.Bool, l.binary(ir.LessEqual, low, high))
	wins := l.binary(ir.And, notWorse, l.binary(ir.Equal, before, before))
	return l.where(wins, l.binary(ir.Add, last, l.like(last, headLength)), first)
}
