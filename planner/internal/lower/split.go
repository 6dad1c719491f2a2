package lower

import (
	"slices"

	"github.com/tadpole/tadpole/internal/array"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/loop"
	"github.com/tadpole/tadpole/planner/internal/affine"
	"github.com/tadpole/tadpole/planner/internal/tir"
	"github.com/tadpole/tadpole/tensor"
)

// reduce returns r's result. A few long TADs are cut into blocks, which workers reduce separately and a second
// reduction merges. Emitters know nothing of this, and the blocks depend only on shapes and the kind of device,
// so the result is the same for any number of workers.
func (l *lowering) reduce(r reduction) *tir.Value {
	r = r.merged()
	block := l.blockLength(r)
	if block >= r.length() {
		return l.reduceWhole(r)
	}
	if x := &r.operands[0]; len(r.operands) == 1 {
		x.along = x.along.SplitAt(l.facts.Of(x.value).SplitPoints)
	}
	// Cut between axes, if a block needs only the later ones.
	dims := r.operands[0].along.Dims
	for axis := len(dims) - 1; axis > 0; axis-- {
		if array.Count(dims[axis:]) >= block {
			return l.reduceBlocks(r, axis)
		}
	}

	rowLength := array.Count(dims[1:])
	perBlock := evenShare(dims[0], max(block/rowLength, 1))
	left := dims[0] % perBlock
	head := r.mapped(func(x tads) tads {
		x.along = x.along.Slice(0, 0, dims[0]-left, 1).Split(0, perBlock)
		return x
	})
	if left == 0 {
		return l.reduceBlocks(head, 1)
	}
	tail := r.mapped(func(x tads) tads {
		x.starts.Offset += (dims[0] - left) * x.along.Strides[0]
		x.along = x.along.Slice(0, 0, left, 1)
		return x
	})
	return l.appendTail(head, tail)
}

// blockLength returns how many elements of a TAD one worker or thread block should reduce.
func (l *lowering) blockLength(r reduction) int {
	count, length, x := r.count(), r.length(), r.main()
	facts := l.facts.Of(x.value)
	// neighbours is the distance, within a TAD, of elements that are adjacent in memory; 0 if TADs interleave.
	neighbours, row := x.along.Distance(facts.Neighbours), x.along.Distance(facts.Crossing)
	block := length
	switch {
	case l.target.GPU:
	case r.isProduct():
		if count <= 1<<14 && length > 1<<13 {
			block = 1 << 11
		}
	case r.readsAcrossBlocks(neighbours):
		block = neighbours // the blocks then interleave, and vectors run across them
	case row > 1 && row <= 1<<14 && length%row == 0 && length > 1<<16:
		block = row // so that one operand can be transposed in tiles
	case neighbours == 0 && length <= 1<<12 && x.along.Distance(1) == 1 && l.readers[l.Node].spread >= count*length:
		// Rows in F order that are being normalised: one loop transposes a tile of them, and makes every pass over that.
	case neighbours == 0 && count < 1<<15:
		// A worker reads whole rows of interleaved TADs, so only blocks let several share them.
		if rows := max(1<<7, 1<<16/count, min(length>>4, 1<<9), length>>8); length >= 2*rows {
			block = rows
		}
	case neighbours != 0 && length > 1<<16:
		block = 1 << 14
	}
	if block > l.target.LongestTAD {
		return l.target.LongestTAD / 4
	}
	return block
}

// readsAcrossBlocks reports whether a large reduction's order is so far from memory's that it repays a second step.
// Only an index reduction is bound to its order.
func (r reduction) readsAcrossBlocks(neighbours int) bool {
	length := r.length()
	if neighbours < 1<<4 || length%neighbours != 0 {
		return false
	}
	return neighbours >= 1<<6 && length >= 1<<14 || r.isIndex() && length >= neighbours<<4 && length*r.count() >= 1<<16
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

// reduceBlocks reduces the blocks that the TADs' axes before axis number, and then the blocks' results.
func (l *lowering) reduceBlocks(r reduction, axis int) *tir.Value {
	main := r.main()
	dims, blocks := main.starts.Dims, array.Count(main.along.Dims[:axis])
	// Interleaved TADs stay so, and others become so if there are enough to fill a vector's lanes.
	interleave := r.isProduct() || main.along.Distance(l.facts.Of(main.value).Neighbours) == 0 || r.count() >= tir.FewestLanes
	first := r.mapped(func(x tads) tads {
		outer, inner := x.along.Cut(axis)
		if interleave {
			return tads{x.value, outer.Then(x.starts), inner}
		}
		return tads{x.value, x.starts.Then(outer), inner}
	})
	first.blocksOf = r.count()
	reduce := l.reduce
	if first.length() <= l.blockLength(r) {
		reduce = l.reduceWhole
	}

	partials := tads{reduce(first.with(loop.ValueOp(r.op))), affine.Dense(dims), affine.Line(blocks, r.count())}
	if !interleave {
		partials.starts, partials.along = affine.Dense(append(slices.Clone(dims), blocks)).Cut(len(dims))
	}
	second := reduction{op: r.op, operands: []tads{partials}, blocksOf: r.blocksOf}
	if !r.isIndex() {
		return l.reduce(second)
	}
	places, winner := reduce(first), l.reduce(second)
	place := l.gather(ir.TakeAlong, places, winner, partials.starts, affine.Dense(dims), partials.along.Strides[0], blocks)
	return l.Binary(ir.Add, l.Binary(ir.Mul, winner, l.Like(winner, first.length())), place)
}

// appendTail merges the result of whole blocks, which the first axis of head's TADs numbers, with that of the
// elements after them.
func (l *lowering) appendTail(head, tail reduction) *tir.Value {
	op := loop.ValueOp(tail.op)
	// Positions come first, so that the loop which finds them can find the values too.
	first, last := l.reduceBlocks(head, 1), l.reduce(tail)
	if !tail.isIndex() {
		return l.Binary(loop.MergeOp(op), first, last)
	}
	before, after := l.reduceBlocks(head.with(op), 1), l.reduce(tail.with(op))
	low, high := after, before
	if op == ir.Min {
		low, high = before, after
	}
	// The tail wins if it is strictly better, or holds the first NaN.
	notWorse := l.Apply(ir.Not, tensor.Bool, l.Binary(ir.LessEqual, low, high))
	wins := l.Binary(ir.And, notWorse, l.Binary(ir.Equal, before, before))
	return l.Where(wins, l.Binary(ir.Add, last, l.Like(last, head.length())), first)
}
