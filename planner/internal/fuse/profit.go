package fuse

import (
	"slices"

	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/loop"
	"github.com/tadpole/tadpole/planner/internal/affine"
	"github.com/tadpole/tadpole/planner/internal/tir"
	"github.com/tadpole/tadpole/tensor"
)

// The bounds on a nest. Past usualSize, spills and the time to compile outweigh a buffer, unless that buffer would
// hold a pairwise value. The others are what every emitter compiles.
const (
	usualSize      = 400
	largestSize    = 3600
	mostLoads      = 300
	mostReductions = 32
)

// repeatable is the cost up to which a loop may compute one element many times.
const repeatable = 2

// fitsCache is the number of elements that several passes can walk, in any order, at little cost.
const fitsCache = 1 << 14

// large reports whether a buffer for v would not stay in a core's caches.
func (f *fusion) large(v *tir.Value) bool { return v.Bytes() > 4*f.target.Cached }

// pairwise reports whether v is a large elementwise function of far smaller data, such as the differences between
// all pairs of rows. It can outgrow any memory, so it is computed again wherever it is used.
func (f *fusion) pairwise(v *tir.Value) bool {
	return v.Kind == tir.Apply && f.large(v) && v.Size/16 >= f.estimates[v.ID].largest
}

// full reports whether a nest has no room to compute v.
func (f *fusion) full(n *nest, v *tir.Value) bool {
	return n.size >= n.limit && (n.size >= largestSize || n.loads >= mostLoads || !f.pairwise(v))
}

// whyStored returns the reason to give v a buffer, if there is one. A rule that stops fusion belongs here.
func (f *fusion) whyStored(v *tir.Value, d *demand) string {
	e := f.estimates[v.ID]
	switch {
	case v.Kind == tir.Copy && v.Why != "":
		return v.Why
	case d.stored:
		return whyRoutine
	case v.BlocksOf != 0:
		return whySplit
	case f.target.GPU && widensHalf(v) && !slices.ContainsFunc(d.uses, func(u *use) bool { return !u.isFactor() || u.inPrologue }):
		return "" // tensor cores take halves as they are
	case repeatsWork(d.uses) && !f.paysToRecompute(v, len(d.uses)):
		return whyShared
	}
	for _, u := range d.uses {
		switch {
		case f.full(u.nest, v):
			return whyFull
		case v.Reduces():
		case e.product && (u.nest.product || u.nest.Has(loop.Inner) && u.level() == loop.Outer) && !f.pairwise(v):
			return whyEpilogue
		case !f.affordable(u):
			return whyRepeated
		}
	}
	return ""
}

func widensHalf(v *tir.Value) bool {
	return v.Kind == tir.Apply && v.Op == ir.Cast && v.Type == tensor.Float32 && ir.Halves.Has(v.Args[0].Type)
}

// repeatsWork reports whether a value's uses together compute much more than it holds. A few that each take a part
// do not, such as the blocks and the tail of a long TAD; but a nest has room for only one part of a product.
func repeatsWork(uses []*use) bool {
	const few = 4
	if len(uses) < 2 {
		return false
	}
	left := uses[0].value.Size + uses[0].value.Size/8 // LayerNorm reads the first of each row again
	for _, u := range uses {
		left -= u.points()
	}
	return left < 0 || len(uses) > few || uses[0].value.IsProduct()
}

// paysToRecompute reports whether computing v afresh for each use beats writing it and reading it back.
func (f *fusion) paysToRecompute(v *tir.Value, uses int) bool {
	e, bytes := f.estimates[v.ID], v.Bytes()
	switch {
	case f.pairwise(v):
		return uses <= 64
	case v.Reduces(), e.product:
		return false
	case e.reads <= bytes/4:
		return e.cost <= 16
	case f.large(v) && uses <= 3 && e.reads <= bytes+bytes/8: // one Exp is as quick as memory
		return e.cost <= 20
	}
	return e.cost <= 4 && e.reads <= bytes+bytes/2
}

// affordable reports whether computing an elementwise use in its nest repeats little or no work.
func (f *fusion) affordable(u *use) bool {
	const tinyLoop = 1 << 12 // instructions; less than starting a step costs on a GPU, and not much more on a CPU
	n, e, count := u.nest, f.estimates[u.value.ID], u.points()
	switch {
	case count == 1:
		return true
	case u.isFactor():
		return count <= u.value.Size && f.paysAsPrologue(u)
	case n.points() <= tinyLoop/max(e.cost, 1):
		return true
	case count > u.value.Size:
		return e.cost <= repeatable
	case u.covers():
		return true
	case u.row() != nil && rowLength(u) == e.tadLength:
		return true // once the reduction joins, this is computed once for each TAD
	}
	return e.cost <= repeatable && (u.level() == loop.Outer || f.pairwise(u.value))
}

// paysAsPrologue reports whether a product should compute an operand as it reads it, rather than from a buffer.
func (f *fusion) paysAsPrologue(u *use) bool {
	v, e := u.value, f.estimates[u.value.ID]
	switch {
	case f.pairwise(v):
		return true
	case v.Kind != tir.Apply || e.tadLength > 0 || e.gathers: // it is better as that reduction's epilogue
		return false
	case u.covers():
		return true
	case f.target.GPU: // cuBLAS takes no prologue
		return false
	case u.inPrologue:
		return true
	case v.Type.Size() == 1: // bytes are multiplied four at a time only if they are read from memory
		return false
	case e.reads <= v.Bytes()*3/4: // it widens, as narrow weights do
		return e.cost <= 16
	}
	return e.cost <= 4 && f.large(v)
}

// paysToJoin reports whether a nest that was started for another value should store a use too.
func (f *fusion) paysToJoin(u *use) bool {
	// A value that follows a product is better stored from that product's nest, as its epilogue.
	n := u.nest
	return n.size < n.limit && (!f.estimates[u.value.ID].product || u.value.Reduces() || !n.Has(loop.Inner))
}

// whyReductionLoses returns why a reduction is better stored than placed in its nest, if it is.
func (f *fusion) whyReductionLoses(u *use, place placement) string {
	n, v := u.nest, u.value
	small, pays := n.points() <= fitsCache, true
	switch place {
	case first:
		pays = !v.IsProduct() || suitsProduct(u)
	case beside:
		pays = n.reductions < mostReductions && (small || f.interleaved(v) == n.interleaved && (u.depth == 0 || contiguous(v)))
	case overRows:
		if v.Op.Row().Class == ir.IndexReduction && f.estimates[v.Args[0].ID].tadLength > 0 {
			return whyNested
		}
		pays = small || contiguous(v)
	case within:
		pays = n.reductions < mostReductions && f.paysWithin(u)
	}
	switch {
	case pays:
		return ""
	case v.IsProduct():
		return whyProduct
	}
	return whyTADs
}

// suitsProduct reports whether the nest's innermost axis, which vectors will run along, is a good one for a product:
// the one that its weights were packed for, or else any but the batch, along which nothing is reused.
func suitsProduct(u *use) bool {
	axes, dims := u.nest.Axes, slices.DeleteFunc(slices.Clone(u.value.Dims), func(length int) bool { return length == 1 })
	if len(axes) == 0 || len(dims) == 0 {
		return true
	}
	stride := u.at.Stride(axes[len(axes)-1])
	if u.value.Packed {
		return stride == 1
	}
	return max(stride, -stride) < affine.Dense(dims[max(len(dims)-2, 0):]).Size()
}

// paysWithin reports whether a reduction should run inside the one that reads it. Each vector of TADs then keeps its
// own operand in the cache, and walks the whole of the other without a pause.
func (f *fusion) paysWithin(u *use) bool {
	n, v := u.nest, u.value
	count, length, depth := n.pointsAt(loop.Outer), n.pointsAt(loop.Inner), v.TADs[0].Size()
	deepest, longest := 1<<13, 1<<26
	if v.IsProduct() && f.target.GPU { // a large product is better left to cuBLAS
		longest = 1 << 16
	}
	tooFewTADs := (count < tir.FewestLanes || n.fewTADs) && count*length*depth > fitsCache
	betterAlone := v.Packed && !f.large(v)
	return depth <= deepest && length <= longest/depth && !tooFewTADs && !betterAlone
}

// mainOperand returns the place of the operand whose order in memory matters most to a reduction.
func mainOperand(v *tir.Value) int {
	if v.Maps[0].Repeats() {
		return len(v.Args) - 1
	}
	return 0
}

// interleaved reports whether a reduction's neighbours in memory belong to different TADs.
func (f *fusion) interleaved(v *tir.Value) bool {
	main := mainOperand(v)
	return v.TADs[main].Distance(f.facts.Of(v.Args[main]).Neighbours) == 0
}

// contiguous reports whether each of a reduction's TADs is a run of its operand.
func contiguous(v *tir.Value) bool { return v.TADs[mainOperand(v)].Distance(1) == 1 }

func rowLength(u *use) int { return affine.Points(u.row()) }
