package simd

import (
	"bytes"
	"math"
	"slices"
	"strconv"

	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/tensor"
)

// expect compares the first elements of a buffer.
func (r *rig) expect(what string, t tensor.DType, buffer []byte, n int, want func(i int) uint64) {
	for i := range n {
		if got := element(t, buffer, i); got != want(i) {
			r.Errorf("%s: element %d of %d %v is %#x, want %#x", what, i, n, t, got, want(i))
			return
		}
	}
}

// ends returns a number of bytes at each end of a page.
func ends(page []byte, size int) [][]byte { return [][]byte{page[:size], page[len(page)-size:]} }

func adjacentSuite(r *rig) {
	from, to, lanes := guardedPage(r.T), guardedPage(r.T), r.isa.Lanes()
	for _, t := range allTypes() {
		copies := func(n int, want func(i int) uint64) func(caller) {
			return func(call caller) {
				for end, src := range ends(from, n*t.Size()) {
					dst := ends(to, len(src))[end]
					copy(src, scrambled(t, n))
					copy(to, bytes.Repeat([]byte{0xEE}, len(to)))
					call(src, dst)
					r.expect("copy", t, dst, n, want)
					if clear(dst); bytes.Count(to, []byte{0xEE}) != len(to)-len(dst) {
						r.Errorf("a store of %d %v wrote beyond them", n, t)
					}
				}
			}
		}
		each := func(i int) uint64 { return scramble(t, i) }
		for n := 1; n <= lanes; n++ {
			r.kernel(func(b *Builder) { b.Store(b.Load(t, arg(b, 0), n), arg(b, 1), n) }, copies(n, each))
			r.kernel(func(b *Builder) {
				b.Store(b.Broadcast(t, arg(b, 0).Plus((n-1)*t.Size())), arg(b, 1), n)
			}, copies(n, func(int) uint64 { return scramble(t, n-1) }))
		}
		r.kernel(func(b *Builder) {
			b.Prefetch(arg(b, 0).Plus(-100))
			b.Prefetch(arg(b, 0).Plus(4096))
			b.Stream(b.Load(t, arg(b, 0), lanes), arg(b, 1))
		}, copies(lanes, each))
	}
}

func separateSuite(r *rig) {
	page := guardedPage(r.T)
	for _, t := range allTypes() {
		for n := 1; n <= r.isa.Lanes(); n++ {
			size := t.Size()
			r.kernel(func(b *Builder) {
				src, dst := arg(b, 0), arg(b, 1)
				pair := b.LoadLanesAt(t, n, []int{0, size}, func(lane int) Mem { return src.Plus(2 * size * (n - 1 - lane)) })
				b.Store(pair[0], dst, n)
				b.Store(pair[1], dst.Plus(n*size), n)
				first := b.LoadLanes(t, n, func(lane int) Mem { return Mem{Base: src.Base, Index: b.Int(lane), Scale: size} })
				b.StoreLanes(first, n, func(lane int) Mem { return src.Plus(size * (2*lane + 1)) })
			}, func(call caller) {
				for _, src := range ends(page, 2*n*size) {
					dst := make([]byte, len(src))
					copy(src, scrambled(t, 2*n))
					call(src, dst)
					r.expect("LoadLanesAt", t, dst, 2*n, func(i int) uint64 { return scramble(t, 2*(n-1-i%n)+i/n) })
					r.expect("StoreLanes", t, src, 2*n, func(i int) uint64 { return scramble(t, i>>(i%2)) })
				}
			})
		}
	}
}

func transposeSuite(r *rig) {
	page, backPage := guardedPage(r.T), guardedPage(r.T)
	for _, t := range []tensor.DType{tensor.Float32, tensor.Int64, tensor.Float16, tensor.Int8} {
		for n := 1; n <= r.isa.Lanes(); n++ {
			for _, cols := range []int{1, 2, 3, 4, 7, 16} {
				r.kernel(func(b *Builder) {
					src, dst, rows := arg(b, 0), arg(b, 1), make([]Mem, n)
					for i := range rows {
						rows[i] = src.Plus(i * cols * t.Size())
					}
					columns := b.LoadTransposed(t, rows, cols)
					for j, column := range columns {
						b.Store(column, dst.Plus(j*n*t.Size()), n)
					}
					for i := range rows {
						rows[i].Base = arg(b, 2).Base
					}
					if t.Size() >= 4 {
						b.StoreTransposed(columns, rows)
					}
				}, func(call caller) {
					src, dst := page[len(page)-n*cols*t.Size():], make([]byte, n*cols*t.Size())
					copy(src, scrambled(t, n*cols))
					back := backPage[len(backPage)-len(src):]
					clear(back)
					call(src, dst, back)
					if t.Size() >= 4 {
						r.expect("StoreTransposed", t, back, n*cols, func(i int) uint64 { return scramble(t, i) })
					}
					r.expect("LoadTransposed", t, dst, n*cols, func(i int) uint64 { return scramble(t, i%n*cols+i/n) })
				})
			}
		}
	}
}

// maps checks a function from a full scrambled Vec to n lanes.
func (r *rig) maps(what string, t tensor.DType, n int, f func(*Builder, Vec) Vec, want func(i int) uint64) {
	lanes := r.isa.Lanes()
	r.kernel(func(b *Builder) { b.Store(f(b, b.Load(t, arg(b, 0), lanes)), arg(b, 1), n) }, func(call caller) {
		dst := make([]byte, 8*lanes)
		call(scrambled(t, lanes), dst)
		r.expect(what, t, dst, n, want)
	})
}

func laneSuite(r *rig) {
	lanes := r.isa.Lanes()
	for _, t := range allTypes() {
		for distance := 1; distance < lanes; distance++ {
			swapped := func(i int) uint64 { return scramble(t, i^distance) }
			r.maps("SwapLanes", t, lanes, func(b *Builder, v Vec) Vec { return b.SwapLanes(v, distance) }, swapped)
			r.maps("SwapLanes in place", t, lanes, func(b *Builder, v Vec) Vec {
				v = b.Var(v, lanes)
				b.Loop(3, func() { b.Set(v, b.SwapLanes(v, distance)) })
				return v
			}, swapped)
		}
		r.maps("Uniform", t, lanes, (*Builder).Uniform, func(int) uint64 { return scramble(t, 0) })
		r.maps("a Cast of a Var before a Set", t, lanes, func(b *Builder, v Vec) Vec {
			v = b.Var(v, lanes)
			before := b.Apply(ir.Cast, t, v)
			b.Set(v, b.Const(t, 0))
			return before
		}, func(i int) uint64 { return scramble(t, i) })
		if t == tensor.Bool || ir.Halves.Has(t) {
			continue
		}
		r.maps("Ramp", t, lanes, func(b *Builder, _ Vec) Vec { return b.Ramp(t, 100, lanes) },
			func(i int) uint64 { return referenceCast(t, tensor.Int64, uint64(100*i)) })
		r.maps("Splat", t, lanes, func(b *Builder, _ Vec) Vec { return b.Splat(t, b.Int(-12345)) },
			func(int) uint64 { return cut(t, math.MaxUint64-12344) })
	}

	for _, t := range []tensor.DType{tensor.Int32, tensor.Int64} {
		for lane := range lanes {
			r.maps("Extract", t, lanes, func(b *Builder, v Vec) Vec { return b.Splat(t, b.Extract(v, lane)) },
				func(int) uint64 { return scramble(t, lane) })
			r.maps("Extract from a constant", t, 1, func(b *Builder, _ Vec) Vec { return b.Splat(t, b.Extract(b.Ramp(t, 3, lanes), lane)) },
				func(int) uint64 { return uint64(3 * lane) })
		}
		r.maps("SwapLanes of a comparison", t, lanes, func(b *Builder, v Vec) Vec {
			return b.Apply(ir.Cast, t, b.SwapLanes(b.NotLessEqual(v, b.Const(t, 0)), lanes/2))
		}, func(i int) uint64 { return bit(signed(t, scramble(t, i^lanes/2)) > 0) })
	}
}

func lookupSuite(r *rig) {
	for _, t := range []tensor.DType{tensor.Uint32, tensor.Uint64} {
		for _, index := range []tensor.DType{tensor.Int32, tensor.Uint64} {
			for length := 1; length <= 128; length *= 2 {
				table := make([]uint64, length)
				for i := range table {
					table[i] = scramble(t, i)
				}
				r.check(lanewise{
					name: "Lookup", operands: []tensor.DType{index}, result: t,
					build: func(b *Builder, v []Vec) Vec { return b.Lookup(t, table, v[0]) },
					want:  func(v []uint64) uint64 { return table[v[0]%uint64(length)] },
				}, boundaries, 0, r.isa.Lanes()/2+1, r.isa.Lanes())
			}
		}
	}
}

// gives checks the value of a general register, in a kernel whose first argument points to some Int32s.
func (r *rig) gives(what string, want int, f func(b *Builder) Reg) {
	r.kernel(func(b *Builder) { b.Store(b.Splat(tensor.Int64, f(b)), arg(b, 1), 1) }, func(call caller) {
		dst := make([]byte, 8)
		call(bufferOf(tensor.Int32, 8, func(i int) uint64 { return uint64(-i) }), dst)
		r.expect(what, tensor.Int64, dst, 1, func(int) uint64 { return uint64(want) })
	})
}

func registerSuite(r *rig) {
	numbers := []int{0, 1, 2, 3, 8, 16, 127, 128, 255, 256, 4095, 4096, 4097, 8128, 8192, 65536, 1 << 24, math.MaxInt32}
	if strconv.IntSize == 64 {
		numbers = append(numbers, math.MaxInt>>32+1, math.MaxInt>>20, math.MaxInt)
	}
	for _, c := range slices.Clone(numbers) {
		numbers = append(numbers, -c, -c-1)
	}
	for _, c := range numbers {
		r.gives("Int", c, func(b *Builder) Reg { return b.Int(c) })
		r.gives("Offset", 5+c, func(b *Builder) Reg { return b.Offset(b.Int(5), c) })
		r.gives("AddScaled", 5-3*c, func(b *Builder) Reg { return b.AddScaled(b.Int(5), b.Int(-3), c) })
		r.gives("Bound", int(min(uint(c), 255)), func(b *Builder) Reg { return b.Bound(b.Int(c), 256) })
		r.gives("Advance", 3*c, func(b *Builder) Reg {
			sum := b.Int(0)
			b.Loop(3, func() { b.Advance(sum, c) })
			return sum
		})
		for _, scale := range []int{0, 1, 2, 4, 8} {
			far := func(b *Builder) Mem {
				m := Mem{Base: b.Offset(b.Arg(0), 8-c+scale), Disp: c}
				if scale != 0 {
					m.Index, m.Scale = b.Int(-1), scale
				}
				return m
			}
			r.gives("LoadInt", -2, func(b *Builder) Reg { return b.LoadInt(tensor.Int32, far(b)) })
			r.gives("Load", -2, func(b *Builder) Reg { return b.Extract(b.Load(tensor.Int32, far(b), 4), 0) })
		}
	}
	for count := range 4 {
		r.gives("LoopN", 11*count, func(b *Builder) Reg {
			sum, turns := b.Int(0), b.Int(count)
			b.LoopN(turns, func() { b.Advance(sum, 10) })
			return b.AddScaled(sum, turns, 1)
		})
	}
}
