package vector

import (
	"math"
	"slices"
	"unsafe"

	"github.com/tadpole/tadpole/internal/device/cpujob"
	"github.com/tadpole/tadpole/internal/loop"
	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/kernels/internal/simd"
	"github.com/tadpole/tadpole/tensor"
)

// An outbox is scratch memory that takes a chunk's part of a dense output whose rows do not start on cache lines.
// Only whole lines can be streamed, so the kernel writes there and a copy does the streaming.
type outbox struct {
	word   int // the store's, which points at the output until the chunk starts
	offset int // in scratch memory
	bytes  int // for each point of the Outer axes
}

// streamable lists the large stores to memory that the kernel has not just brought into the cache.
func (c *compiler) streamable(k *loop.Kernel, buffers []*plan.Buffer) (stores []*loop.Value) {
	if c.lane < 0 || c.slab > 0 || k.Vectors == loop.Across && c.row >= 0 {
		return nil
	}
	for _, v := range k.Values {
		if v.Form != loop.Store || k.Bytes(v) < cpujob.Tuning.Stream {
			continue
		}
		if !slices.ContainsFunc(buffers, buffers[v.Buffer].SharesMemory) {
			stores = append(stores, v)
		}
	}
	return stores[:min(len(stores), maxOutboxes)]
}

// onLines reports whether a store's rows start on cache lines whenever the first does.
func (c *compiler) onLines(v *loop.Value) bool {
	for axis, stride := range append([]int{v.At.Offset}, v.At.Strides...) {
		merged := c.repeats && axis-1 == c.lane-1
		if axis-1 != c.lane && !merged && stride*v.Type.Size()%cacheLine != 0 {
			return false
		}
	}
	return v.Type.Size() >= 4 && v.At.Strides[c.lane] == 1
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

// fitOutboxes makes the least tile one run of the outputs that need outboxes, and returns the most points for a box.
func (c *compiler) fitOutboxes(k *loop.Kernel, stores []*loop.Value) (most int) {
	bytes := 0
	for _, v := range stores {
		if !c.onLines(v) {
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
	if bytes == 0 || points > level2Bytes/bytes {
		return math.MaxInt
	}
	copy(c.tile, run)
	return cpujob.Tuning.Outbox / bytes
}

// planStream has a store go past the cache, directly or through an outbox, if it can.
func (c *compiler) planStream(k *loop.Kernel, v *loop.Value, word int) {
	if c.onLines(v) {
		c.streamed = append(c.streamed, word)
		return
	}
	points := 1
	for axis, length := range c.tile {
		if points > 1 && length < k.Axes[axis].Len {
			return // the chunk's part is no single run
		}
		points *= length
	}
	if bytes := denseBytes(k, v); bytes > 0 && v.At.Offset == 0 && points*bytes <= level2Bytes {
		c.outboxes = append(c.outboxes, outbox{word: word, offset: c.reserve(points * bytes), bytes: bytes})
	}
}

// compileDrain writes the copy out of an outbox. Its words are the source, the destination and a count of lines.
func compileDrain(isa simd.ISA, fenced bool) (*simd.Code, error) {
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

// runBatch does consecutive boxes of the grid, which are small so that draining one overlaps computing the next.
// The line that two of them share waits in the outbox for the second.
func (t *Task) runBatch(w *cpujob.Worker, first, end int) (fault bool) {
	words := t.wordsIn(w)
	var outputs [maxOutboxes]unsafe.Pointer
	var begins [maxOutboxes]uintptr
	for box := first; box < end; box++ {
		v := t.prepare(w, box)
		code := t.codeFor(v, words)
		for i, o := range t.outboxes {
			output := w.Buffers[t.words[o.word].buffer]
			outputs[i] = unsafe.Add(output, words[o.word]-uint64(uintptr(output)))
			if box == first {
				begins[i] = uintptr(outputs[i])
			}
			words[o.word] = uint64(uintptr(w.Scratch)) + uint64(o.offset) + words[o.word]%cacheLine
		}
		fault = code.Call(unsafe.Pointer(unsafe.SliceData(words))) != 0 || fault
		for i, o := range t.outboxes {
			t.drain(unsafe.Add(w.Scratch, o.offset), outputs[i], v.points*o.bytes, begins[i], box == end-1)
		}
		w.Fresh = false
	}
	t.fence.Call(unsafe.Pointer(new([3]uint64))) // a fenced drain of no lines
	return fault
}

// drain streams the whole lines of an outbox, whose bytes start as far into a line as they do in the output.
// The lines at the ends of a batch, which begins at that address, are shared with others and get ordinary stores.
func (t *Task) drain(outbox, output unsafe.Pointer, bytes int, begin uintptr, last bool) {
	skew := int(uintptr(output) % cacheLine)
	from, start, end := unsafe.Slice((*byte)(outbox), skew+bytes), 0, (skew+bytes)&^(cacheLine-1)
	if uintptr(output)-uintptr(skew) < begin {
		start = cacheLine
		copy(unsafe.Slice((*byte)(output), bytes), from[skew:min(start, len(from))])
	}
	args := [...]uint64{
		uint64(uintptr(outbox)) + uint64(start),
		uint64(uintptr(output)) + uint64(start-skew),
		uint64(max(end-start, 0) / cacheLine),
	}
	t.drainer.Call(unsafe.Pointer(&args))
	if !last {
		copy(from, from[end:])
	} else if start <= end && end < len(from) {
		copy(unsafe.Slice((*byte)(unsafe.Add(output, end-skew)), len(from)-end), from[end:])
	}
}
