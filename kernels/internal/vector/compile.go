package vector

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tadpole/tadpole/internal/device/cpujob"
	"github.com/tadpole/tadpole/internal/loop"
	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/kernels/internal/grid"
	"github.com/tadpole/tadpole/kernels/internal/simd"
	"github.com/tadpole/tadpole/kernels/internal/vmath"
)

// A compiler builds a Task.
type compiler struct {
	*Task
	isa simd.ISA
	blocking
	// kernel has in each Buffer field the number of a slot, and packed loads already point at scratch memory.
	kernel     *loop.Kernel
	accessPlan accessPlan
}

// An accessPlan says how a nest reaches memory, beyond the plain loads and stores of its kernel.
type accessPlan struct {
	// panels gives, for the slot of an operand packed in panels, the elements from one panel to the next.
	panels map[int]int
	// materialised gives the slot for each value that an early pass stores for a later one.
	materialised map[int]int
	// ahead gives the slots with which a gather looks up a later index.
	ahead map[int]lookahead
	// prefetchers gives the loads that are prefetched.
	prefetchers map[int]prefetcher
	// outOfPlace holds the stores that cannot overwrite what the kernel loads.
	outOfPlace map[int]bool
	// state is the slot for the accumulators between inner tiles, and position for an inner tile's first position in its TAD.
	state, position int
}

func supported(k *loop.Kernel) error {
	for _, v := range k.Values {
		op, result := v.Op, v.Type
		switch {
		case v.Form == loop.Reduce:
			op, result = loop.MergeOp(loop.ValueOp(op)), v.Args[0].Type
		case v.Form != loop.Apply:
			continue
		}
		if operand := v.Args[len(v.Args)-1].Type; !simd.Supports(op, result, operand) && !vmath.Has(op, operand) {
			return fmt.Errorf("there is no vector code for %v on %v", v.Op, operand)
		}
	}
	return nil
}

func newCompiler(k *loop.Kernel, buffers []*plan.Buffer, isa simd.ISA, tuning cpujob.Tuning) *compiler {
	k, dotsBytes := inWords(k, isa)
	c := &compiler{Task: &Task{cycles: grid.Cycles(k, isa.Lanes()), innerTiles: 1, scratch: headerBytes}, isa: isa}
	var fixed []int
	c.blocking, fixed = chooseBlocking(k, dotsBytes, isa, tuning)
	c.boundCalls(k, c.cycles)
	outOfPlace := storesOutOfPlace(k, buffers)
	streamable := c.streamable(k, outOfPlace)
	grid.Grow(k, c.tile, c.cycles, min(c.mostPoints, c.fitWriteBuffers(k, streamable)), fixed...)
	c.grid = grid.New(k, c.tile)
	c.accessPlan = accessPlan{
		panels: map[int]int{}, materialised: map[int]int{}, ahead: map[int]lookahead{}, prefetchers: map[int]prefetcher{},
		outOfPlace: outOfPlace,
	}
	factors, inputs := c.packedPrologues(k)
	c.kernel = k.Rewrite(k.Axes, func(v *loop.Value) {
		switch original := k.Values[v.ID]; {
		case v.Form == loop.Index:
			v.Buffer = c.slotFor(noBuffer, v.At.Strides, 1)
		case factors[v.ID], v.Form == loop.Load && !inputs[v.ID] && c.wantsPack(k, original):
			c.addPack(k, v)
		case v.Form == loop.Load || v.Form == loop.Store:
			v.Buffer = c.slotFor(v.Buffer, v.At.Strides, v.Type.Size())
			if slices.Contains(streamable, original) {
				c.planStream(k, original, v.Buffer)
			}
		}
	})
	c.planLookahead(k)
	c.planPrefetchers(k, inputs)
	c.planMaterialised()
	c.planInnerTiles()
	if c.batched = c.writeBuffers != nil || c.replicates && c.streamed != nil; c.batched {
		c.grid.BatchBoxes(c.cycles)
	} else {
		c.orderCuts()
	}
	c.numberContents()
	c.layOutSlots()
	return c
}

// storesOutOfPlace returns the stores to a buffer that the kernel does not load, and that shares memory with no other.
func storesOutOfPlace(k *loop.Kernel, buffers []*plan.Buffer) map[int]bool {
	loaded, outOfPlace := make([]bool, len(buffers)), map[int]bool{}
	for _, v := range k.Values {
		if v.Form == loop.Load {
			loaded[v.Buffer] = true
		}
	}
	for _, v := range k.Values {
		if v.Form == loop.Store && !loaded[v.Buffer] && !slices.ContainsFunc(buffers, buffers[v.Buffer].SharesMemory) {
			outOfPlace[v.ID] = true
		}
	}
	return outOfPlace
}

// slotFor returns the slot that walks a buffer with those strides. Accesses that differ only in offset share one.
func (c *compiler) slotFor(buffer int, strides []int, size int) int {
	last := c.newSlot(buffer, strides, size)
	steps := c.slots[last].steps
	i := slices.IndexFunc(c.slots, func(w slot) bool { return w.buffer == buffer && slices.Equal(w.steps, steps) })
	if i < last {
		c.slots = c.slots[:last]
	}
	return i
}

func (c *compiler) newSlot(buffer int, strides []int, size int) int {
	steps := make([]int, len(strides))
	for axis, stride := range strides {
		steps[axis] = stride * size
	}
	c.slots = append(c.slots, slot{buffer: buffer, steps: steps})
	return len(c.slots) - 1
}

// scratchSlot returns a slot that points at new scratch memory.
func (c *compiler) scratchSlot(bytes int) int {
	c.slots = append(c.slots, slot{buffer: inScratch, offset: c.reserve(bytes)})
	return len(c.slots) - 1
}

// reserve returns the offset of new scratch memory.
func (c *compiler) reserve(bytes int) int {
	offset := c.scratch
	c.scratch += wholeLines(bytes) + 2*cacheLine // a vector may be read past the end
	return offset
}

func wholeLines(bytes int) int { return (bytes + cacheLine - 1) &^ (cacheLine - 1) }

func (c *compiler) planInnerTiles() {
	if c.innerTile == 0 {
		return
	}
	k := c.kernel
	first, _ := k.AxesAt(loop.Inner)
	if c.innerTiles = grid.CeilDiv(k.Axes[first].Len, c.innerTile); c.innerTiles == 1 {
		return
	}
	registers := heldRegisters(k)
	for axis, length := range c.tile {
		if axis == c.lane {
			length = grid.CeilDiv(length, c.isa.Lanes())
		}
		registers *= length
	}
	c.accessPlan.state = c.scratchSlot(registers * 4 * c.isa.Lanes())
	positions := make([]int, len(k.Axes))
	positions[first] = k.Points(loop.Inner) / k.Axes[first].Len
	c.accessPlan.position = c.slotFor(noBuffer, positions, 1)
}

// orderCuts makes consecutive chunks share what is packed, and a product's panels.
func (c *compiler) orderCuts() {
	repacked := func(cut grid.Cut) (bytes int) {
		if c.weights != nil && c.weights.Varies.Has(cut.Axis) {
			bytes = maxPackBytes
		}
		for _, s := range c.packs {
			if s.spans.Has(cut.Axis) {
				bytes += s.bytes
			}
		}
		return bytes
	}
	slices.SortStableFunc(c.grid.Cuts, func(a, b grid.Cut) int { return cmp.Compare(repacked(a), repacked(b)) })
}

// numberContents lets a worker tell whether a pack already holds what a chunk needs.
func (c *compiler) numberContents() {
	for i := range c.packs {
		s, weight := &c.packs[i], int64(1)
		s.weights = make([]int64, len(c.grid.Cuts))
		for j, cut := range c.grid.Cuts {
			if s.varies.Has(cut.Axis) {
				s.weights[j], weight = weight, weight*int64(cut.Count)
			}
		}
	}
}

func (c *compiler) layOutSlots() {
	c.args = c.reserve(8 * len(c.slots))
	for i := range c.slots {
		w := &c.slots[i]
		w.cuts = make([]int, len(c.grid.Cuts))
		if w.buffer == inScratch {
			continue
		}
		for j, cut := range c.grid.Cuts {
			w.cuts[j] = w.steps[cut.Axis] * c.tile[cut.Axis]
		}
		if c.innerTiles > 1 {
			w.innerTile = w.steps[len(c.tile)] * c.innerTile
		}
	}
}

// compile writes the code for every shape that a chunk can have.
func (c *compiler) compile() (err error) {
	if c.batched {
		if c.flusher, err = compileFlush(c.isa, false); err != nil {
			return err
		}
		if c.fence, err = compileFlush(c.isa, true); err != nil {
			return err
		}
	}
	whole := slices.Clone(c.kernel.Axes)
	for axis, length := range c.tile {
		whole[axis].Len = length
	}
	shapes := [][]loop.Axis{whole}
	for _, cut := range c.grid.Cuts {
		if c.grid.Ragged(cut) {
			for _, shape := range shapes {
				edge := slices.Clone(shape)
				edge[cut.Axis].Len = cut.Last
				shapes = append(shapes, edge)
			}
		}
	}
	c.variants = make([]variant, len(shapes))
	for i, axes := range shapes {
		if err := c.compileVariant(&c.variants[i], axes); err != nil {
			return err
		}
	}
	return nil
}

func (c *compiler) compileVariant(v *variant, axes []loop.Axis) (err error) {
	v.points = (&loop.Kernel{Axes: axes}).Points(loop.Outer)
	if c.innerTiles == 1 {
		if len(c.streamed) > 0 {
			if v.streaming, err = c.compileLoop(axes, mode{streamed: c.streamed}); err != nil {
				return err
			}
		}
		return c.compileCall(&v.calls[0], axes, mode{})
	}
	inner := &axes[len(c.tile)]
	left := inner.Len - (c.innerTiles-1)*c.innerTile
	for i, m := range [...]mode{{suspends: true}, {resumes: true, suspends: true}, {resumes: true}} {
		if inner.Len = c.innerTile; !m.suspends {
			inner.Len = left
		}
		if m.resumes && m.suspends && c.innerTiles == 2 {
			continue
		}
		if err := c.compileCall(&v.calls[i], axes, m); err != nil {
			return err
		}
	}
	return nil
}

func (c *compiler) compileCall(call *call, axes []loop.Axis, m mode) (err error) {
	for _, s := range c.packs {
		packer, err := c.compilePack(s, axes)
		if err != nil {
			return err
		}
		call.packers = append(call.packers, packer)
	}
	call.main, err = c.compileLoop(axes, m)
	return err
}

func (c *compiler) compileLoop(axes []loop.Axis, m mode) (*simd.Code, error) {
	k := *c.kernel
	k.Axes = slices.Clone(axes)
	if last := len(axes) - 1; c.replicates {
		k.Axes[last].Len, k.Axes[last-1].Len = axes[last].Len*axes[last-1].Len, 1
	}
	b := simd.New(c.isa)
	newNest(b, &k, c.block, c.accessPlan, m).emit(nil)
	if c.batched {
		b.LeaveUnfenced()
	}
	return b.Finish()
}
