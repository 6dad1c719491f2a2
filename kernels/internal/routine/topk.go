package routine

import (
	"math"
	"unsafe"

	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/kernels/internal/simd"
	"github.com/tadpole/tadpole/tensor"
)

const (
	// keyBlock is how many elements are turned into keys at a time.
	keyBlock = 16
	// minSpare is the fewest candidates that pile up between two sorts.
	minSpare = 256
	// Up to insertionLimit entries are kept in order by insertion.
	insertionLimit = 48
)

// entry is an element. The lowest key is the best, and of equal keys the one that comes first.
type entry struct {
	key uint64
	at  int64
}

// keyFunc fills keys from the data's elements from first on, such that a larger element has a larger key.
type keyFunc func(keys []uint64, data unsafe.Pointer, first int)

// skipFunc passes over some of the data's elements [from, to) that cannot beat the earlier one at bar,
// and returns where it stopped.
type skipFunc func(data unsafe.Pointer, from, to, bar int, smallest bool) int

// A ranking orders the elements of one dtype.
type ranking struct {
	keys keyFunc
	skip skipFunc
	// take fills a row of the result with the elements at some positions of a row of the data.
	take func(result, data unsafe.Pointer, positions []int64)
}

var rankings = [...]ranking{
	tensor.Bool: integerRanking[uint8](), tensor.Uint8: integerRanking[uint8](), tensor.Uint16: integerRanking[uint16](),
	tensor.Uint32: integerRanking[uint32](), tensor.Uint64: integerRanking[uint64](),
	tensor.Int8: integerRanking[int8](), tensor.Int16: integerRanking[int16](),
	tensor.Int32: integerRanking[int32](), tensor.Int64: integerRanking[int64](),
	tensor.Float32: {floatKeys[uint32, float32], skipBeaten[float32], take[uint32]},
	tensor.Float64: {floatKeys[uint64, float64], skipBeaten[float64], take[uint64]},
}

func integerRanking[T word | signed]() ranking {
	return ranking{integerKeys[T], skipBeaten[T], take[T]}
}

func take[T word | signed](result, data unsafe.Pointer, positions []int64) {
	z := view[T](result, len(positions))
	for i, at := range positions {
		z[i] = *(*T)(unsafe.Add(data, int(at)*sizeOf[T]()))
	}
}

// skipBeaten compares elements as they are, which is several times as fast as making keys. It stops at a NaN.
func skipBeaten[T word | signed | float](data unsafe.Pointer, from, to, bar int, smallest bool) int {
	x := view[T](data, to)
	limit, rest := x[bar], x[from:]
	if smallest {
		for len(rest) >= 4 && rest[0] >= limit && rest[1] >= limit && rest[2] >= limit && rest[3] >= limit {
			rest = rest[4:]
		}
	} else {
		for len(rest) >= 4 && rest[0] <= limit && rest[1] <= limit && rest[2] <= limit && rest[3] <= limit {
			rest = rest[4:]
		}
	}
	return to - len(rest)
}

// vectorSkip is skipBeaten on vector code, which passes over whole stretches and leaves Go the one that it stops in.
func vectorSkip(c *compiler, t tensor.DType, smallest bool) skipFunc {
	const stretch = 128
	b, lanes := simd.New(c.isa), c.isa.Lanes()
	elements, limit := simd.Mem{Base: b.Arg(0)}, b.Broadcast(t, simd.Mem{Base: b.Arg(1)})
	beats := b.Const(tensor.Bool, 0)
	for first := 0; first < stretch; first += lanes {
		x, y := b.Load(t, elements.Plus(first*t.Size()), lanes), limit
		if smallest {
			x, y = y, x
		}
		beats = b.Apply(ir.Or, tensor.Bool, beats, b.NotLessEqual(x, y))
	}
	b.Return(beats)
	code, rest, size := c.finish(b), rankings[t].skip, t.Size()

	return func(data unsafe.Pointer, from, to, bar int, smallest bool) int {
		for ; to-from >= stretch; from += stretch {
			args := [...]unsafe.Pointer{unsafe.Add(data, from*size), unsafe.Add(data, bar*size)}
			if code.Call(unsafe.Pointer(&args)) != 0 {
				break
			}
		}
		return rest(data, from, to, bar, smallest)
	}
}

func integerKeys[T word | signed](keys []uint64, data unsafe.Pointer, first int) {
	var bias uint64
	if ^T(0) < 0 {
		bias = 1 << (8*unsafe.Sizeof(T(0)) - 1)
	}
	for i, v := range view[T](data, first+len(keys))[first:] {
		keys[i] = uint64(v) + bias
	}
}

func floatKeys[Bits word, T float](keys []uint64, data unsafe.Pointer, first int) {
	last := 8*unsafe.Sizeof(Bits(0)) - 1
	sign, infinity := Bits(1)<<last, T(math.Inf(1))
	limit := *(*Bits)(unsafe.Pointer(&infinity))
	for i, bits := range view[Bits](data, first+len(keys))[first:] {
		magnitude, negative := bits&^sign, -(bits >> last)
		key := sign + (magnitude ^ negative) - negative
		if magnitude > limit {
			key = ^Bits(0)
		}
		keys[i] = uint64(key)
	}
}

// selector finds the best entries of a run of elements, in linear time.
type selector struct {
	keys  keyFunc
	skip  skipFunc
	flip  uint64
	count int
	// room is the number of candidates that pile up before they are sorted and cut back to count.
	room int
}

func topK(r *plan.Routine, t tensor.DType, skip skipFunc) *Program {
	return selection(r, t, skip, 0, func(m memory) unsafe.Pointer { return m.buffers[1] })
}

// sortInGo selects all the positions, into shared memory, and takes the elements from there.
func sortInGo(r *plan.Routine, t tensor.DType) *Program {
	p := selection(r, t, rankings[t].skip, 8*r.Rows*r.Len, func(m memory) unsafe.Pointer { return m.shared })
	p.addGrid(splitBy(r.Rows, r.Len), splitBy(r.Len, 1), func(lo, hi, from, to int, m memory) {
		for start := lo * r.Len; start < hi*r.Len; start += r.Len {
			result, data := unsafe.Add(m.buffers[1], (start+from)*t.Size()), unsafe.Add(m.buffers[0], start*t.Size())
			rankings[t].take(result, data, view[int64](m.shared, start+to)[start+from:])
		}
	})
	return p
}

// selection writes the positions of the best elements to output, and leaves the first bytes of shared memory alone.
// It shares out whole rows, or where there are few, parts of them whose best entries are then merged.
func selection(r *plan.Routine, t tensor.DType, skip skipFunc, reserved int, output func(memory) unsafe.Pointer) *Program {
	rows, length, count := r.Rows, r.Len, r.Count
	parts := splitInto(length, min(length/chunkWork, ceilDiv(rowParts, rows)))
	longest := ceilDiv(length, parts.parts)
	s := selector{keys: rankings[t].keys, skip: skip, flip: math.MaxUint64, count: min(count, longest)}
	if r.Smallest {
		s.flip = 0
	}
	s.room = s.count + min(longest-s.count, max(s.count, minSpare))
	p := &Program{shared: reserved, scratch: 8*keyBlock + 2*s.room*sizeOf[entry]()}
	positions := func(m memory, row int) []int64 { return view[int64](output(m), rows*count)[row*count:][:count] }

	if parts.parts == 1 {
		p.add(splitBy(rows, length), func(lo, hi int, m memory) {
			for row := lo; row < hi; row++ {
				z := positions(m, row)
				for i, e := range s.best(m, row*length, 0, length) {
					z[i] = e.at
				}
			}
		})
		return p
	}

	p.shared += rows * parts.parts * s.count * sizeOf[entry]()
	list := func(m memory, row, part int) []entry {
		from, to := parts.part(part)
		return view[entry](unsafe.Add(m.shared, reserved+(row*parts.parts+part)*s.count*sizeOf[entry]()), min(s.count, to-from))
	}
	p.addGrid(each(rows), each(parts.parts), func(row, _, part, _ int, m memory) {
		from, to := parts.part(part)
		best, kept := s.best(m, row*length, from, to), list(m, row, part)
		m.inBatches(len(best), 1, func(lo, hi int) { copy(kept[lo:hi], best[lo:hi]) })
	})
	p.add(each(rows), func(row, _ int, m memory) {
		var lists [rowParts][]entry
		for part := range parts.parts {
			lists[part] = list(m, row, part)
		}
		m.inBatches(count, parts.parts, func(lo, hi int) { merge(positions(m, row)[lo:hi], lists[:parts.parts]) })
	})
	return p
}

// best returns, in order and in scratch memory, the best of the elements [from, to) of the row at start.
func (s *selector) best(m memory, start, from, to int) []entry {
	entries := view[entry](unsafe.Add(m.scratch, 8*keyBlock), 2*s.room)
	list, spare := entries[:0:s.room], entries[s.room:]
	// Once the list has been full, only a key below bar can enter it.
	bar, barred := uint64(0), false
	for nextLook := from + chunkWork; from < to; from += keyBlock {
		if from >= nextLook {
			if nextLook = from + chunkWork; m.ctx.Err() != nil {
				return nil
			}
		}
		if barred {
			from = s.skip(m.buffers[0], start+from, start+min(to, nextLook), start+int(list[s.count-1].at), s.flip == 0) - start
		}
		keys := view[uint64](m.scratch, min(keyBlock, to-from))
		s.keys(keys, m.buffers[0], start+from)
		for i := 0; i < len(keys); i++ {
			if barred {
				if i += firstBelow(keys[i:], s.flip, bar); i == len(keys) {
					break
				}
			}
			list = append(list, entry{keys[i] ^ s.flip, int64(from + i)})
			switch {
			case s.count <= insertionLimit:
				insertLast(list)
				if len(list) < s.count {
					continue
				}
			case len(list) == s.room:
				sortEntries(m, list, spare)
			default:
				continue
			}
			list = list[:s.count]
			bar, barred = list[s.count-1].key, true
		}
	}
	if s.count > insertionLimit && (!barred || len(list) > s.count) {
		sortEntries(m, list, spare)
	}
	return list[:min(len(list), s.count)]
}

func firstBelow(keys []uint64, flip, bar uint64) int {
	for i, key := range keys {
		if key^flip < bar {
			return i
		}
	}
	return len(keys)
}

// insertLast moves the last entry to its place among the others, which are in order.
func insertLast(list []entry) {
	i := len(list) - 1
	last := list[i]
	for ; i > 0 && last.key < list[i-1].key; i-- {
		list[i] = list[i-1]
	}
	list[i] = last
}

// sortEntries is a stable radix sort, which skips the bytes in which all keys agree.
func sortEntries(m memory, list, spare []entry) {
	var differ uint64
	m.inBatches(len(list), 1, func(lo, hi int) {
		for _, e := range list[lo:hi] {
			differ |= e.key ^ list[0].key
		}
	})
	from, to := list, spare[:len(list)]
	for shift := uint(0); shift < 64; shift += 8 {
		if uint8(differ>>shift) == 0 {
			continue
		}
		var next [256]int
		m.inBatches(len(from), 1, func(lo, hi int) {
			for _, e := range from[lo:hi] {
				next[uint8(e.key>>shift)]++
			}
		})
		total := 0
		for digit, n := range &next {
			next[digit], total = total, total+n
		}
		m.inBatches(len(from), 1, func(lo, hi int) {
			for _, e := range from[lo:hi] {
				digit := uint8(e.key >> shift)
				to[next[digit]] = e
				next[digit]++
			}
		})
		from, to = to, from
	}
	m.inBatches(len(list), 1, func(lo, hi int) { copy(list[lo:hi], from[lo:hi]) })
}

// merge fills positions from sorted lists, of which earlier ones win ties.
func merge(positions []int64, lists [][]entry) {
	for i := range positions {
		best := -1
		for j, list := range lists {
			if len(list) > 0 && (best < 0 || list[0].key < lists[best][0].key) {
				best = j
			}
		}
		positions[i], lists[best] = lists[best][0].at, lists[best][1:]
	}
}
