package routine

import (
	"math"
	"slices"
	"sort"
	"unsafe"

	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/kernels/internal/simd"
	"github.com/tadpole/tadpole/tensor"
)

const (
	// keyWork is about the work of sorting a key, in elements that are only moved.
	keyWork = 4
	// The workers share a long row in blocks, which stay in the second-level cache.
	minBlockBytes, maxBlockBytes = 64 << 10, 512 << 10
	blocksInRow                  = 16
)

// ranked returns a TopK or a Sort on vector code. It sorts whole rows unless few of their elements are wanted.
func ranked(c *compiler, r *plan.Routine, t tensor.DType) *Program {
	s := sorter{Routine: r, keyFormat: newKeyFormat(r, t, c.isa)}
	// Selecting costs little but for the elements wanted. For each of those a network can sort some vectors,
	// and a quarter as many if its keys have two words.
	if vectors := 16 / (s.words * s.words); r.Len/(vectors*s.lanes) > r.Count {
		return topK(r, t, vectorSkip(c, s.data, r.Smallest))
	}
	if r.Len <= leafKeys(s.keyFormat, c.isa) {
		return s.inRegisters(c)
	}
	n := newNetwork(c, s.keyFormat, r.Len, r.Count)
	block := min(max(ceilPowerOfTwo(n.end)/blocksInRow, minBlockBytes/n.keyBytes()), maxBlockBytes/n.keyBytes())
	if r.Rows >= rowParts || n.end <= block {
		return s.byRows(n)
	}
	return s.byBlocks(n, block)
}

// A sorter shares out the sorting of rows.
type sorter struct {
	*plan.Routine
	keyFormat
}

func (s sorter) dataRow(m memory, row int) unsafe.Pointer {
	return unsafe.Add(m.buffers[0], row*s.Len*s.data.Size())
}

func (s sorter) resultRow(m memory, row int) unsafe.Pointer {
	return unsafe.Add(m.buffers[1], row*s.Count*s.result.Size())
}

// inRegisters is for rows of at most a leaf, whose keys never reach memory.
func (s sorter) inRegisters(c *compiler) *Program {
	b := newKeyBuilder(c.isa, s.keyFormat)
	from, to := b.Arg(0), b.Arg(1)
	b.LoopN(b.Arg(2), func() {
		keys := b.encode(simd.Mem{Base: from}, s.Len, b.Const(tensor.Int64, 0))
		b.sort(keys, s.Len)
		b.decode(keys, simd.Mem{Base: to}, s.Count)
		b.Advance(from, s.Len*s.data.Size())
		b.Advance(to, s.Count*s.result.Size())
	})
	code := c.finish(b.Builder)

	p := &Program{}
	p.add(splitBy(s.Rows, keyWork*max(s.Len, s.lanes)), func(lo, hi int, m memory) {
		const batch = 16 // so that one NaN does not have many rows restored
		for ; lo < hi; lo += batch {
			args := struct {
				from, to unsafe.Pointer
				rows     int
			}{s.dataRow(m, lo), s.resultRow(m, lo), min(batch, hi-lo)}
			if code.Call(unsafe.Pointer(&args)) != 0 {
				for row := range args.rows {
					s.restore(m, lo+row)
				}
			}
		}
	})
	return p
}

// byRows gives each row to one worker.
func (s sorter) byRows(n *network) *Program {
	p := &Program{scratch: n.end * n.keyBytes()}
	p.add(splitBy(s.Rows, keyWork*s.Len), func(lo, hi int, m memory) {
		for row := lo; row < hi; row++ {
			lossy := n.sort(m, m.scratch, s.dataRow(m, row), 0, n.end)
			m.inBatches(s.Count, 1, func(from, to int) { n.decoding.run(m.scratch, s.resultRow(m, row), from, to) })
			if lossy && m.ctx.Err() == nil {
				s.restore(m, row)
			}
		}
	})
	return p
}

// byBlocks is for a few long rows. Each pass over runs longer than a block is a phase, whose chunks take some columns.
func (s sorter) byBlocks(n *network, block int) *Program {
	blocks, rowBytes := ceilDiv(n.end, block), n.end*n.keyBytes()
	p := &Program{shared: s.Rows * (rowBytes + blocks)}
	keys := func(m memory, row int) unsafe.Pointer { return unsafe.Add(m.shared, row*rowBytes) }
	lossy := func(m memory, row int) []bool {
		return view[bool](keys(m, s.Rows), s.Rows*blocks)[row*blocks:][:blocks]
	}
	eachBlock := func(do func(m memory, row, from, to int)) {
		p.addGrid(each(s.Rows), each(blocks), func(row, _, i, _ int, m memory) { do(m, row, i*block, min((i+1)*block, n.end)) })
	}

	eachBlock(func(m memory, row, from, to int) {
		lossy(m, row)[from/block] = n.sort(m, keys(m, row), s.dataRow(m, row), from, to)
	})
	for size := 2 * block; size/2 < n.end; size *= 2 {
		rest := n.firstPass(size)
		for ; rest.size > block; rest = rest.next() {
			pass := rest
			columns, parts := block>>pass.stages, pass.size/block
			p.addGrid(each(s.Rows), each(ceilDiv(n.end, pass.size)*parts), func(row, _, i, _ int, m memory) {
				n.runPass(keys(m, row), pass, i/parts*pass.size, i%parts*columns, (i%parts+1)*columns)
			})
		}
		eachBlock(func(m memory, row, from, to int) {
			n.merge(m, keys(m, row), rest, from, to)
			if size >= n.end {
				n.decoding.run(keys(m, row), s.resultRow(m, row), from, to)
			}
		})
	}
	if s.losesBits() {
		p.add(each(s.Rows), func(row, _ int, m memory) {
			if slices.Contains(lossy(m, row), true) {
				s.restore(m, row)
			}
		})
	}
	return p
}

// restore gives the zeros and NaNs of a sorted row the bits that they have in the data, in the data's order.
func (s sorter) restore(m memory, row int) {
	if s.data == tensor.Float32 {
		restoreEquals(m, view[float32](s.dataRow(m, row), s.Len), view[float32](s.resultRow(m, row), s.Len), s.descending)
	} else {
		restoreEquals(m, view[float64](s.dataRow(m, row), s.Len), view[float64](s.resultRow(m, row), s.Len), s.descending)
	}
}

func restoreEquals[T float](m memory, data, sorted []T, descending bool) {
	// The next zero and the next NaN go to these places.
	zero := sort.Search(len(sorted), func(i int) bool { return sorted[i] == 0 || (sorted[i] < 0) == descending })
	nan := 0
	if !descending {
		nan = len(sorted)
		m.inBatches(len(data), 1, func(lo, hi int) {
			for _, x := range data[lo:hi] {
				if math.IsNaN(float64(x)) {
					nan--
				}
			}
		})
	}
	m.inBatches(len(data), 1, func(lo, hi int) {
		for _, x := range data[lo:hi] {
			if x == 0 {
				sorted[zero] = x
				zero++
			} else if math.IsNaN(float64(x)) {
				sorted[nan] = x
				nan++
			}
		}
	})
}
