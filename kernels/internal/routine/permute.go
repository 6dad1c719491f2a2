package routine

import (
	"math/bits"
	"sync/atomic"
	"unsafe"

	"github.com/tadpole/tadpole/internal/plan"
)

const (
	// bufferBytes is the size of a worker's copy buffer.
	bufferBytes = 64 << 10
	// Every cutEvery-th slice is a cut.
	cutEvery = 64
	// walkers is the number of segments that a chunk follows at once, so that their cache misses overlap.
	walkers = 16
)

func permute[I index](r *plan.Routine, size int) *Program {
	return [...]func(plan.Routine) *Program{
		1: permuteOf[I, uint8], 2: permuteOf[I, uint16], 4: permuteOf[I, uint32], 8: permuteOf[I, uint64],
	}[size](*r)
}

func permuteOf[I index, T word](r plan.Routine) *Program {
	if r.Len*r.Width*sizeOf[T]() <= bufferBytes {
		return permuteBuffered[I, T](r)
	}
	return permuteCycles[I, T](r)
}

// permuteBuffered copies each row aside and gathers it back.
func permuteBuffered[I index, T word](r plan.Routine) *Program {
	size := r.Len * r.Width
	p := &Program{scratch: size * sizeOf[T]()}
	p.add(splitBy(r.Rows, size), func(lo, hi int, m memory) {
		buffer := view[T](m.scratch, size)
		for row := lo; row < hi; row++ {
			data := view[T](m.buffers[1], r.Rows*size)[row*size:][:size]
			copy(buffer, data)
			for i, from := range view[I](m.buffers[0], r.Len) {
				moveSlice(data, i, buffer, int(from), r.Width)
			}
		}
	})
	return p
}

func moveSlice[T word](to []T, i int, from []T, j, width int) {
	if width == 1 {
		to[i] = from[j]
	} else {
		copy(to[i*width:][:width], from[j*width:])
	}
}

// cycles permutes the slices of all rows as one list.
//
// Following a cycle is serial, and a random order is mostly one cycle. So the slices at regular cuts are saved
// first; the segments from each cut to the next are then independent. What remains are the cycles without a
// cut, each of which is rotated from its lowest slice, its leader.
type cycles[I index, T word] struct {
	order       []I
	data, saved []T
	width       int
	// settled has a bit for each slice of a window, which is set unless the slice may be a leader.
	settled bitmap
}

func permuteCycles[I index, T word](r plan.Routine) *Program {
	slices, sliceBytes := r.Rows*r.Len, r.Width*sizeOf[T]()
	cuts, words := slices/cutEvery, wordsFor(slices)
	if sliceBytes == 1 {
		words = ceilDiv(words, 2) // a bit for each byte would be an eighth of the data
	}
	p := &Program{shared: 8*words + cuts*sliceBytes, scratch: min(sliceBytes, bufferBytes)}
	wordWork := cutEvery * min(r.Width, chunkWork) // for each cut, or each word of the bitmap
	open := func(m memory) cycles[I, T] {
		c := cycles[I, T]{
			order: view[I](m.buffers[0], r.Len), data: view[T](m.buffers[1], slices*r.Width), width: r.Width,
			settled: view[uint64](m.shared, words),
		}
		if cuts > 0 {
			c.saved = view[T](unsafe.Add(m.shared, 8*words), cuts*r.Width)
		}
		return c
	}
	p.add(splitBy(wordsFor(slices), r.Width), func(lo, hi int, m memory) {
		c := open(m)
		clear(c.settled[min(lo, words):min(hi, words)])
		for cut := lo; cut < min(hi, cuts); cut++ {
			moveSlice(c.saved, cut, c.data, cutAt(cut), c.width)
		}
	})
	p.add(splitBy(cuts, wordWork), func(lo, hi int, m memory) {
		c := open(m)
		c.moveSegments(lo, hi)
	})
	strips := splitInto(r.Width, ceilDiv(r.Width, bufferBytes/sizeOf[T]()))
	for start := 0; start < slices; start += 64 * words {
		end := min(start+64*words, slices)
		p.add(each(1), func(_, _ int, m memory) {
			c := open(m)
			c.findLeaders(start, end)
		})
		p.addGrid(splitBy(wordsFor(end-start), wordWork), strips, func(lo, hi, from, to int, m memory) {
			c := open(m)
			for i := c.unsettled(64*lo, 64*hi); i < min(64*hi, end-start); i = c.unsettled(i+1, 64*hi) {
				c.rotate(start+i, from, view[T](m.scratch, to-from))
			}
		})
	}
	return p
}

func cutAt(cut int) int { return cut*cutEvery + cutEvery - 1 }
func isCut(i int) bool  { return uint(i)%cutEvery == cutEvery-1 }

// rowOf returns the first slice of the row that slice i is in.
func (c *cycles[I, T]) rowOf(i int) int { return i - i%len(c.order) }

// source returns the slice that moves to place i of the row that starts at row.
func (c *cycles[I, T]) source(row, i int) int { return row + int(c.order[i-row]) }

// moveSegments fills the places from each of the cuts [lo, hi) up to the next cut on its cycle.
func (c *cycles[I, T]) moveSegments(lo, hi int) {
	type walker struct{ row, at, next int }
	var room [walkers]walker
	for active := room[:0]; lo < hi || len(active) > 0; {
		for ; lo < hi && len(active) < walkers; lo++ {
			active = append(active, walker{row: c.rowOf(cutAt(lo)), at: cutAt(lo)})
		}
		for i, w := range active {
			active[i].next = c.source(w.row, w.at)
		}
		for _, w := range active {
			if isCut(w.next) {
				moveSlice(c.data, w.at, c.saved, w.next/cutEvery, c.width)
			} else {
				moveSlice(c.data, w.at, c.data, w.next, c.width)
			}
		}
		going := active[:0]
		for _, w := range active {
			if word := w.at / 64; word < len(c.settled) {
				atomic.OrUint64(&c.settled[word], 1<<(w.at%64))
			}
			if !isCut(w.next) {
				going = append(going, walker{row: w.row, at: w.next})
			}
		}
		active = going
	}
}

// unsettled returns the first clear bit from i on, or a number that is at least end.
func (c *cycles[I, T]) unsettled(i, end int) int {
	for ; i < end; i = i&^63 + 64 {
		if clearBits := ^c.settled[i/64] >> (i % 64); clearBits != 0 {
			return i + bits.TrailingZeros64(clearBits)
		}
	}
	return i
}

// findLeaders settles every slice of the window [start, end) but the leaders. The segments have done most of
// that for the first window.
func (c *cycles[I, T]) findLeaders(start, end int) {
	if start > 0 {
		clear(c.settled)
	}
	for i := c.unsettled(0, end-start); i < end-start; i = c.unsettled(i+1, end-start) {
		first := start + i
		row := c.rowOf(first)
		at := c.source(row, first)
		alone := at == first
		for ; at > first && !isCut(at) && (at >= end || !c.settled.has(at-start)); at = c.source(row, at) {
			if at < end {
				c.settled.flip(at - start)
			}
		}
		if alone || at != first || isCut(first) {
			c.settled.flip(i)
		}
	}
}

// rotate moves a strip of columns round the cycle of a leader.
func (c *cycles[I, T]) rotate(leader, column int, buffer []T) {
	row, place := c.rowOf(leader), c.data[leader*c.width+column:][:len(buffer)]
	copy(buffer, place)
	for at := c.source(row, leader); at != leader; at = c.source(row, at) {
		next := c.data[at*c.width+column:][:len(buffer)]
		copy(place, next)
		place = next
	}
	copy(place, buffer)
}
