package vector

import (
	"math"
	"slices"
	"unsafe"

	"github.com/tadpole/tadpole/internal/device/cpujob"
	"github.com/tadpole/tadpole/internal/loop"
	"github.com/tadpole/tadpole/kernels/internal/simd"
	"github.com/tadpole/tadpole/tensor"
)

// A writeBuffer is a software write-combining buffer, for a dense output whose rows do not start on cache lines.
// Streaming (non-temporal) stores pay only on whole lines, so the kernel writes to scratch memory and a copy
// streams that out.
type writeBuffer struct {
	slot   int // the store's, which points at the output until the chunk starts
	offset int // in scratch memory
	bytes  int // for each point of the Outer axes
}

const maxWriteBufferBytes = 256 << 10

// streamable lists the large stores to memory that the kernel has not just brought into the cache.
func (c *compiler) streamable(k *loop.Kernel, outOfPlace map[int]bool) (stores []*loop.Value) {
	if c.lane < 0 || c.innerTile > 0 || k.Vectors == loop.Across && c.row >= 0 {
		return nil
	}
	writers := map[int]int{} // stores to one buffer may share a slot, and cannot be redirected apart
	for _, v := range k.Values {
		if v.Form == loop.Store {
			if writers[v.Buffer]++; k.Bytes(v) >= c.tuning.Stream && outOfPlace[v.ID] {
				stores = append(stores, v)
			}
		}
	}
	if len(stores) > maxWriteBuffers { // a core combines the writes to only so many lines at once
		return nil
	}
	return slices.DeleteFunc(stores, func(v *loop.Value) bool { return writers[v.Buffer] > 1 })
}

// lineAligned reports whether a store's rows start on cache lines whenever the first does.
func (b *blocking) lineAligned(v *loop.Value) bool {
	for axis, stride := range append([]int{v.At.Offset}, v.At.Strides...) {
		merged := b.replicates && axis-1 == b.lane-1
		if axis-1 != b.lane && !merged && stride*v.Type.Size()%cacheLine != 0 {
			return false
		}
	}
	return v.Type.Size() >= 4 && v.At.Strides[b.lane] == 1
}

// denseBytes returns what a store writes for each point of the Outer axes, if it writes them in order, or else 0.
func denseBytes(k *loop.Kernel, v *loop.Value) int {
	next := 1
	for axis, a := range slices.Backward(k.Axes) {
		if a.Level > v.Level {
			continue
		}
		if v.At.Strides[axis] != next {
			return 0
		}
		next *= a.Len
	}
	return next / k.Points(loop.Outer) * v.Type.Size()
}

// fitWriteBuffers makes the least tile one run of the outputs that need write buffers, and returns the most points for a box.
func (c *compiler) fitWriteBuffers(k *loop.Kernel, stores []*loop.Value) (most int) {
	bytes := 0
	for _, v := range stores {
		if !c.lineAligned(v) {
			bytes += denseBytes(k, v)
		}
	}
	run, points := slices.Clone(c.tile), 1
	for axis := range run {
		if run[axis] = min(run[axis], k.Axes[axis].Len); points > 1 {
			run[axis] = k.Axes[axis].Len
		}
		points *= run[axis]
	}
	if bytes == 0 || points > maxWriteBufferBytes/bytes {
		return math.MaxInt
	}
	copy(c.tile, run)
	return c.tuning.WriteBuffer / bytes
}

// planStream has a store go past the cache, directly or through a write buffer, if it can.
func (c *compiler) planStream(k *loop.Kernel, v *loop.Value, slot int) {
	if c.lineAligned(v) {
		c.streamed = append(c.streamed, slot)
		return
	}
	points := 1
	for axis, length := range c.tile {
		if points > 1 && length < k.Axes[axis].Len {
			return // the chunk's part is no single run
		}
		points *= length
	}
	if bytes := denseBytes(k, v); bytes > 0 && v.At.Offset == 0 && points*bytes <= maxWriteBufferBytes {
		c.writeBuffers = append(c.writeBuffers, writeBuffer{slot: slot, offset: c.reserve(points * bytes), bytes: bytes})
	}
}

// compileFlush writes the copy out of a write buffer. Its slots are the source, the destination and a count of lines.
func compileFlush(isa simd.ISA, fenced bool) (*simd.Code, error) {
	b := simd.New(isa)
	from, to := b.Arg(0), b.Arg(1)
	b.LoopN(b.Arg(2), func() {
		for offset := 0; offset < cacheLine; offset += 4 * isa.Lanes() {
			b.Stream(b.Load(tensor.Float32, simd.Mem{Base: from, Disp: offset}, isa.Lanes()), simd.Mem{Base: to, Disp: offset})
		}
		b.Advance(from, cacheLine)
		b.Advance(to, cacheLine)
	})
	if !fenced {
		b.LeaveUnfenced()
	}
	return b.Finish()
}

// runBatch does consecutive boxes of the grid, which are small so that flushing one overlaps computing the next.
// The line that two of them share waits in the write buffer for the second.
func (t *Task) runBatch(w *cpujob.Worker, first, end int) (fault bool) {
	slots := t.slotsIn(w)
	var outputs [maxWriteBuffers]unsafe.Pointer
	var begins [maxWriteBuffers]uintptr
	for box := first; box < end; box++ {
		v := t.prepare(w, box)
		code := t.codeFor(v, slots)
		for i, o := range t.writeBuffers {
			output := w.Buffers[t.slots[o.slot].buffer]
			outputs[i] = unsafe.Add(output, slots[o.slot]-uint64(uintptr(output)))
			if box == first {
				begins[i] = uintptr(outputs[i])
			}
			slots[o.slot] = uint64(uintptr(w.Scratch)) + uint64(o.offset) + slots[o.slot]%cacheLine
		}
		fault = code.Call(unsafe.Pointer(unsafe.SliceData(slots))) != 0 || fault
		for i, o := range t.writeBuffers {
			t.flush(unsafe.Add(w.Scratch, o.offset), outputs[i], v.points*o.bytes, begins[i], box == end-1)
		}
		w.Fresh = false
	}
	t.fence.Call(unsafe.Pointer(new([3]uint64))) // a fenced flush of no lines
	return fault
}

// flush streams the whole lines of a write buffer, whose bytes start as far into a line as they do in the output.
// The lines at the ends of a batch, which begins at that address, are shared with others and get ordinary stores.
func (t *Task) flush(writeBuffer, output unsafe.Pointer, bytes int, begin uintptr, last bool) {
	skew := int(uintptr(output) % cacheLine)
	from, start, end := unsafe.Slice((*byte)(writeBuffer), skew+bytes), 0, (skew+bytes)&^(cacheLine-1)
	if uintptr(output)-uintptr(skew) < begin {
		start = cacheLine
		copy(unsafe.Slice((*byte)(output), bytes), from[skew:min(start, len(from))])
	}
	args := [...]uint64{
		uint64(uintptr(writeBuffer)) + uint64(start),
		uint64(uintptr(output)) + uint64(start-skew),
		uint64(max(end-start, 0) / cacheLine),
	}
	t.flusher.Call(unsafe.Pointer(&args))
	if !last {
		copy(from, from[end:])
	} else if start <= end && end < len(from) {
		copy(unsafe.Slice((*byte)(unsafe.Add(output, end-skew)), len(from)-end), from[end:])
	}
}
