package vector

import (
	"cmp"
	"slices"

	"github.com/tadpole/tadpole/internal/loop"
	"github.com/tadpole/tadpole/kernels/internal/simd"
	"github.com/tadpole/tadpole/tensor"
)

// A pack is a chunk's part of one operand, copied to scratch memory in the order that the loop wants.
// That one mechanism packs a matrix, transposes a tile and repeats a short row. A worker copies again
// only when its next chunk needs another part.
type pack struct {
	purpose string
	dtype   tensor.DType
	// source is the value that is copied, and from the largest load among it and its operands. Both have slots for buffers.
	source, from *loop.Value
	// copy is a slot, and to the place in it.
	copy int
	to   loop.Address
	// varies holds the axes that the operand differs along, and spans those that the copy has.
	varies, spans loop.AxisSet
	// lane is the axis that the copy is contiguous along.
	lane int
	// panel, unless 0, is the elements from one register block of the lane axis to the next.
	panel int
	// bytes is the size of the copy, as far as it has been laid out.
	bytes int
	// exceedsCache says that the operand is too large for the nearest caches.
	exceedsCache bool
	// weights numbers the pack's contents by a chunk's place along each cut.
	weights []int64
}

// maxPackBytes keeps a pack within reach of the caches.
const maxPackBytes = 4 << 20

// length returns how much of an axis one call walks.
func (c *compiler) length(k *loop.Kernel, axis int) int {
	switch {
	case axis < len(c.tile):
		return c.tile[axis]
	case axis == len(c.tile) && c.innerTile > 0:
		return c.innerTile
	}
	return k.Axes[axis].Len
}

// reads returns how many times one call reads each element of v.
func (c *compiler) reads(k *loop.Kernel, v *loop.Value) int {
	times := 1
	for axis := range k.Axes {
		if !v.Varies.Has(axis) {
			times *= c.length(k, axis)
		}
	}
	return times
}

func (c *compiler) wantsPack(k *loop.Kernel, v *loop.Value) bool {
	if v.Varies == 0 || len(c.packs) == maxPacks {
		return false
	}
	strides, last := v.At.Strides, len(k.Axes)-1
	if c.replicates {
		return strides[last-1] != strides[last]*k.Axes[last].Len
	}
	switch {
	case c.packBytes(k, v) > maxPackBytes:
		return false
	case v.Gathers != nil:
		return c.transposed >= 0 && k.Points(loop.Inner) == 1 && isTransposable(v, c.lane, c.transposed)
	case c.transposed >= 0:
		// An operand that the chunk reads many times repays the copy whichever way it lies.
		return isScattered(v, c.lane) && (strides[c.transposed] == 1 || c.reads(k, v) >= 4)
	}
	return k.Vectors == loop.Across && k.Row >= 0 && c.wantsFactorPacked(k, v)
}

// packBytes returns the size of the part of v that one call reads.
func (c *compiler) packBytes(k *loop.Kernel, v *loop.Value) int64 {
	bytes := int64(v.Type.Size())
	for axis := range k.Axes {
		if v.Varies.Has(axis) {
			bytes *= int64(c.length(k, axis))
		}
	}
	return bytes
}

// largestLoad returns the load that touches most memory among v and its operands, or one of nothing.
func largestLoad(k *loop.Kernel, v *loop.Value) *loop.Value {
	largest, seen := &loop.Value{ID: -1, At: loop.Address{Strides: make([]int, len(k.Axes))}}, map[int]bool{}
	for pending := []*loop.Value{v}; len(pending) > 0; pending = pending[1:] {
		if x := pending[0]; x.Form == loop.Load && k.Bytes(x) > k.Bytes(largest) {
			largest = x
		} else if x.Form != loop.Load && !seen[x.ID] {
			seen[x.ID], pending = true, append(pending, x.Args...)
		}
	}
	return largest
}

// addPack turns a value into a load from a new pack.
func (c *compiler) addPack(k *loop.Kernel, v *loop.Value) {
	source := *v
	if v.Form == loop.Load {
		source.Buffer = c.slotFor(v.Buffer, v.At.Strides, v.Type.Size())
	}
	s := pack{
		dtype: v.Type, source: &source, from: largestLoad(k, &source), to: loop.Address{Strides: make([]int, len(k.Axes))},
		varies: v.Varies, spans: v.Varies, lane: c.lane, bytes: v.Type.Size(),
	}
	s.exceedsCache = c.exceedsCache(k.Bytes(s.from))
	switch {
	case c.replicates:
		s.purpose, s.spans = "repeat a short row", s.spans|3<<(c.lane-1)
	case c.transposed >= 0:
		s.purpose = "transpose a tile"
		// An odd number of lines from row to row spreads the rows over the cache's sets.
		s.lay(c.lane, (wholeLines(c.length(k, c.lane)*v.Type.Size())|cacheLine)/v.Type.Size())
	default:
		c.layOutFactor(k, &s)
	}
	c.layDownTo(k, &s, 0)

	s.copy = c.scratchSlot(s.bytes)
	if s.panel > 0 {
		c.accessPlan.panels[s.copy] = s.panel
	}
	*v = loop.Value{ID: v.ID, Form: loop.Load, Type: v.Type, Buffer: s.copy, At: s.to}
	c.packs = append(c.packs, s)
}

// lay makes an axis the next slowest of the copy.
func (s *pack) lay(axis, length int) {
	s.to.Strides[axis], s.bytes = s.bytes/s.dtype.Size(), s.bytes*length
}

// layDownTo lays out the axes from the last down to first that have no place yet.
func (c *compiler) layDownTo(k *loop.Kernel, s *pack, first int) {
	for axis := len(k.Axes) - 1; axis >= first; axis-- {
		if s.spans.Has(axis) && s.to.Strides[axis] == 0 {
			s.lay(axis, c.length(k, axis))
		}
	}
}

// compilePack writes the copy into a pack, as a kernel of its own that reads the operand in memory order.
func (c *compiler) compilePack(s pack, axes []loop.Axis) (*simd.Code, error) {
	k := &loop.Kernel{Axes: make([]loop.Axis, len(axes))}
	var order []int
	shape := block{lane: s.lane, row: -1, unrolled: -1, vectors: 4, rows: 1, steps: 1}
	for axis := range axes {
		k.Axes[axis].Len = 1
		if s.spans.Has(axis) {
			k.Axes[axis].Len, order = axes[axis].Len, append(order, axis)
		}
		if s.spans.Has(axis) && !s.varies.Has(axis) { // a ragged chunk's copy serves whole ones too
			k.Axes[axis].Len = c.length(c.kernel, axis)
		}
	}
	strides := s.from.At.Strides
	slices.SortStableFunc(order, func(a, b int) int { return compareStrides(strides[b], strides[a]) })
	if inmost := order[len(order)-1]; inmost != shape.lane && strides[inmost] == 1 {
		shape.row, shape.rows, shape.vectors = inmost, cacheLine/max(s.dtype.Size(), 4), 1
	}
	if s.panel > 0 {
		shape.vectors = c.vectors
	}
	copies := map[int]*loop.Value{}
	value := addWithOperands(k, s.source, copies)
	k.Add(&loop.Value{Form: loop.Store, Type: s.dtype, Buffer: s.copy, At: s.to, Args: []*loop.Value{value}})

	e := accessPlan{panels: c.accessPlan.panels}
	if s.exceedsCache && s.from.Gathers == nil {
		e.prefetchers = map[int]prefetcher{copies[s.from.ID].ID: c.packPrefetcher(s.from, k, shape, order)}
	}
	b := simd.New(c.isa)
	newNest(b, k, shape, e, mode{}).emit(order)
	return b.Finish()
}

// addWithOperands copies a value of another kernel to k, after the values that it needs, such as a gather's indices.
func addWithOperands(k *loop.Kernel, v *loop.Value, copies map[int]*loop.Value) *loop.Value {
	if copies[v.ID] == nil {
		added := *v
		added.Args = nil
		for _, arg := range v.Args {
			added.Args = append(added.Args, addWithOperands(k, arg, copies))
		}
		copies[v.ID] = k.Add(&added)
	}
	return copies[v.ID]
}

// compareStrides orders strides by size, with 0 last.
func compareStrides(a, b int) int { return cmp.Compare(uint(abs(a)-1), uint(abs(b)-1)) }
