package routine

import (
	"math/bits"
	"unsafe"

	"github.com/tadpole/tadpole/kernels/internal/simd"
	"github.com/tadpole/tadpole/tensor"
)

const (
	// passStages is the most stages in one pass over memory. Its vectors lie a power of two apart, and so compete
	// for one set of the cache, which may have only eight ways.
	passStages = 3
	// tileBytes of keys stay in the first-level cache.
	tileBytes = 16 << 10
)

// A network sorts a row that is too long for the registers, by the stages of bitonic.go. Its work does not depend on
// the data. The stages at short distances run on a leaf, which is as many keys as the registers hold, and the others in
// passes over memory. Places and sizes count keys.
type network struct {
	keyFormat
	leaf, tile int
	// end is the row's length, rounded up to whole vectors.
	end                               int
	sortLeaves, mergeLeaves, decoding leafLoop
	// passes holds the code of a pass by its flip, its stages, and how many of its vectors lie before the end.
	passes [2][passStages + 1][1<<passStages + 1]*simd.Code
}

// leafKeys returns the number of keys that fill half the registers.
func leafKeys(f keyFormat, isa simd.ISA) int { return isa.Registers() / 2 / f.words * f.lanes }

// newNetwork compiles the sort of length elements, of which the first count are wanted.
func newNetwork(c *compiler, f keyFormat, length, count int) *network {
	n := &network{keyFormat: f, leaf: leafKeys(f, c.isa), tile: tileBytes / f.keyBytes(), end: ceilDiv(length, f.lanes) * f.lanes}
	n.sortLeaves = n.leafLoop(c, length, f.data.Size(), f.keyBytes(), func(b *keyBuilder, at leafPlace, length int) {
		keys := b.encode(at.from, length, at.position)
		b.sort(keys, length)
		b.storeKeys(keys, at.to)
	})
	n.mergeLeaves = n.leafLoop(c, n.end, f.keyBytes(), f.keyBytes(), func(b *keyBuilder, at leafPlace, length int) {
		keys := b.loadKeys(at.from, length)
		b.merge(keys, n.leaf/f.lanes)
		b.storeKeys(keys, at.to)
	})
	n.decoding = n.leafLoop(c, count, f.keyBytes(), f.result.Size(), func(b *keyBuilder, at leafPlace, length int) {
		b.decode(b.loadKeys(at.from, length), at.to, length)
	})
	for size := 2 * n.leaf; size/2 < n.end; size *= 2 {
		for p := n.firstPass(size); p.size > n.leaf; p = p.next() {
			rest := n.end % p.size
			for _, vectors := range []int{1 << p.stages, rest / p.stride(), ceilDiv(rest, p.stride())} {
				if code := &n.passes[p.flip][p.stages][vectors]; *code == nil && vectors > 1 {
					*code = n.compilePass(c, p, vectors)
				}
			}
		}
	}
	return n
}

// sort makes the keys of the data's elements [from, to), and sorts them. It reports whether they lose bits.
// A power of two that is at least their number divides from.
func (n *network) sort(m memory, keys, data unsafe.Pointer, from, to int) (lossy bool) {
	if size := ceilPowerOfTwo(to - from); size > n.tile {
		middle := from + size/2
		lossy = n.sort(m, keys, data, from, middle)
		if m.ctx.Err() == nil {
			lossy = n.sort(m, keys, data, middle, to) || lossy
			n.merge(m, keys, n.firstPass(size), from, to)
		}
		return lossy
	}
	lossy = n.sortLeaves.run(data, keys, from, to)
	for size := 2 * n.leaf; size/2 < to-from; size *= 2 {
		n.merge(m, keys, n.firstPass(size), from, to)
	}
	return lossy
}

// merge runs p and the rest of its merge on the keys [from, to). It goes depth first, to stay in the caches.
func (n *network) merge(m memory, keys unsafe.Pointer, p pass, from, to int) {
	switch part := max(p.size, n.tile); {
	case to-from > part:
		for ; from < to && m.ctx.Err() == nil; from += part {
			n.merge(m, keys, p, from, min(from+part, to))
		}
	case p.size == n.leaf:
		n.mergeLeaves.run(keys, keys, from, to)
	default:
		for run := from; run < to; run += p.size {
			for lo := 0; lo < p.stride() && (lo == 0 || m.ctx.Err() == nil); lo += n.tile {
				n.runPass(keys, p, run, lo, min(lo+n.tile, p.stride()))
			}
		}
		n.merge(m, keys, p.next(), from, to)
	}
}

// A pass is some stages of a merge, in each run of size keys. It sees a run as a matrix with 1<<stages rows,
// whose columns are independent.
type pass struct {
	size, stages int
	// flip is 1 if the first stage compares mirror images. The columns of the upper rows then count backwards.
	flip int
}

// firstPass starts the merges that give sorted runs of size. It leaves a whole number of full passes.
func (n *network) firstPass(size int) pass {
	stages := bits.TrailingZeros(uint(size / n.leaf))
	return pass{size: size, stages: (stages-1)%passStages + 1, flip: 1}
}

func (p pass) stride() int { return p.size >> p.stages }

func (p pass) next() pass { return pass{size: p.stride(), stages: passStages} }

// runPass does the columns [lo, hi) of the run that starts at a key.
func (n *network) runPass(keys unsafe.Pointer, p pass, run, lo, hi int) {
	if run+p.size <= n.end {
		n.runColumns(keys, p, run, lo, hi, 1<<p.stages)
		return
	}
	// The end cuts through a row, so the columns on one side of an edge have a vector more.
	rows, edge := (n.end-run)/p.stride(), (n.end-run)%p.stride()
	before, after := rows+1, rows
	if p.flip == 1 && rows >= 1<<p.stages/2 {
		edge, before, after = p.stride()-edge, after, before
	}
	n.runColumns(keys, p, run, lo, min(hi, edge), before)
	n.runColumns(keys, p, run, max(lo, edge), hi, after)
}

func (n *network) runColumns(keys unsafe.Pointer, p pass, run, lo, hi, vectors int) {
	if lo >= hi || vectors < 2 {
		return
	}
	upper := lo
	if p.flip == 1 {
		upper = p.stride() - n.lanes - lo
	}
	bytes := n.keyBytes()
	args := struct {
		keys                        unsafe.Pointer
		lower, upper, stride, turns int
	}{keys, (run + lo) * bytes, (run + p.size/2 + upper) * bytes, p.stride() * bytes, (hi - lo) >> bits.TrailingZeros(uint(n.lanes))}
	n.passes[p.flip][p.stages][vectors].Call(unsafe.Pointer(&args))
}

// compilePass returns the code that runColumns calls.
func (n *network) compilePass(c *compiler, p pass, vectors int) *simd.Code {
	b, half := newKeyBuilder(c.isa, n.keyFormat), 1<<p.stages/2
	lower, upper := b.AddScaled(b.Arg(0), b.Arg(1), 1), b.AddScaled(b.Arg(0), b.Arg(2), 1)
	rows := make([]simd.Mem, 2*half)
	rows[0].Base, rows[half].Base = lower, upper
	for i := 1; i < half; i++ {
		offset := b.AddScaled(b.Int(0), b.Arg(3), i)
		rows[i], rows[half+i] = simd.Mem{Base: lower, Index: offset, Scale: 1}, simd.Mem{Base: upper, Index: offset, Scale: 1}
	}
	b.LoopN(b.Arg(4), func() {
		var keys []keyVec
		for _, row := range rows[:vectors] {
			keys = append(keys, b.loadKeys(row, b.lanes)...)
		}
		step := b.lanes * b.keyBytes()
		upperStep := step
		if p.flip == 1 {
			b.compareMirrored(keys, 2*half)
			upperStep = -step
		}
		b.mergeVectors(keys, 2*half>>p.flip)
		for i, row := range rows[:vectors] {
			b.storeKeys(keys[i:i+1], row)
		}
		b.Advance(lower, step)
		b.Advance(upper, upperStep)
	})
	return c.finish(b.Builder)
}

// A leafLoop does the same to each leaf of a row, from one buffer to another. The last leaf may be short.
type leafLoop struct {
	whole, short       *simd.Code
	leaf, length       int
	fromBytes, toBytes int // for each key
}

// A leafPlace is where a leaf is read and written, and the position of its first element in the row.
type leafPlace struct {
	from, to simd.Mem
	position simd.Vec
}

func (n *network) leafLoop(c *compiler, length, fromBytes, toBytes int, body func(b *keyBuilder, at leafPlace, length int)) leafLoop {
	compile := func(keys int) *simd.Code {
		b := newKeyBuilder(c.isa, n.keyFormat)
		from, to, position := b.Arg(0), b.Arg(1), b.Arg(2)
		b.LoopN(b.Arg(3), func() {
			body(b, leafPlace{simd.Mem{Base: from}, simd.Mem{Base: to}, b.Splat(tensor.Int64, position)}, keys)
			b.Advance(from, keys*fromBytes)
			b.Advance(to, keys*toBytes)
			b.Advance(position, keys)
		})
		return c.finish(b.Builder)
	}
	l := leafLoop{leaf: n.leaf, length: length, fromBytes: fromBytes, toBytes: toBytes}
	if length >= n.leaf {
		l.whole = compile(n.leaf)
	}
	if length%n.leaf > 0 {
		l.short = compile(length % n.leaf)
	}
	return l
}

// run does the leaves that start in [lo, hi), and reports whether the code's result was set.
func (l *leafLoop) run(from, to unsafe.Pointer, lo, hi int) bool {
	call := func(code *simd.Code, first, leaves int) bool {
		args := struct {
			from, to         unsafe.Pointer
			position, leaves int
		}{unsafe.Add(from, first*l.fromBytes), unsafe.Add(to, first*l.toBytes), first, leaves}
		return code.Call(unsafe.Pointer(&args)) != 0
	}
	hi = min(hi, l.length)
	whole := (hi - lo) / l.leaf
	set := whole > 0 && call(l.whole, lo, whole)
	if rest := lo + whole*l.leaf; lo < hi && rest < hi {
		set = call(l.short, rest, 1) || set
	}
	return set
}

func ceilPowerOfTwo(n int) int { return 1 << bits.Len(uint(n-1)) }
