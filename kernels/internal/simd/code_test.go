package simd

import (
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"unsafe"

	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/kernels/internal/simd/machine"
	"github.com/tadpole/tadpole/tensor"
)

const f32 = tensor.Float32

func TestEveryAdvertisedISAPassesItsSelfCheck(t *testing.T) {
	if !slices.Equal(Available(), advertised()) || (Unavailable() == nil) != (len(Available()) > 0) {
		t.Errorf("Available() = %v of %v, and Unavailable() = %v", Available(), advertised(), Unavailable())
	}
}

// faulty is a target whose FMA subtracts.
type faulty struct{ machine.Target }

type faultySelector struct{ machine.Selector }

func (f faulty) Select(p *machine.Program) machine.Selector {
	return faultySelector{f.Target.Select(p)}
}

func (s faultySelector) Apply(op machine.Prim, t tensor.DType, x, y, z machine.Value) machine.Value {
	if op == machine.FMA {
		op = machine.FNMA
	}
	return s.Selector.Apply(op, t, x, y, z)
}

func TestSelfCheckRejectsWrongCode(t *testing.T) {
	forEachISA(t, func(t *testing.T, isa ISA) {
		wrong := ISA{"wrong", faulty{isa.target}}
		if got, err := sift([]ISA{wrong, isa}); !slices.Equal(got, []ISA{isa}) || err != nil {
			t.Errorf("with a sound one to fall back on, got %v, %v", got, err)
		}
		if got, err := sift([]ISA{wrong}); got != nil || err == nil || !strings.Contains(err.Error(), "self-check") {
			t.Errorf("alone, got %v, %v", got, err)
		}
	})
}

// innermost returns the mnemonics of the first innermost loop that b built, and the whole listing.
func innermost(b *Builder) (mnemonics []string, listing string) {
	listing = b.assemble().Listing()
	for line := range strings.Lines(listing) {
		name := strings.Fields(line)[0]
		if mnemonics = append(mnemonics, name); strings.HasPrefix(name, "loop") {
			mnemonics = nil
		} else if strings.Contains(line, " loop") {
			break
		}
	}
	return mnemonics, listing
}

// sgemm builds a matrix product's nest, with values that live across the inner loop and an epilogue.
func sgemm(b *Builder, rows, vectors int) {
	lanes := b.ISA().Lanes()
	scale, floor := b.Broadcast(f32, arg(b, 3)), b.Broadcast(f32, arg(b, 4))
	left, out := b.Arg(0), b.Arg(2)
	b.Loop(10, func() {
		right, bias := b.Arg(1), b.Load(f32, arg(b, 5), lanes)
		b.Loop(10, func() {
			var sums, columns []Vec
			for range rows * vectors {
				sums = append(sums, b.Var(b.Const(f32, 0), lanes))
			}
			row := b.Offset(left, 0)
			b.Loop(256, func() {
				for j := range vectors {
					columns = append(columns, b.Load(f32, Mem{Base: right, Disp: 4 * lanes * j}, lanes))
				}
				for i := range rows {
					x := b.Broadcast(f32, Mem{Base: row, Disp: 4 * i})
					for j, sum := range sums[i*vectors:][:vectors] {
						b.Set(sum, b.FMA(x, columns[j], sum))
					}
				}
				b.Advance(row, 4*rows)
				b.Advance(right, 4*lanes*vectors)
			})
			for i, sum := range sums {
				sum = b.Apply(ir.Maximum, f32, b.FMA(sum, scale, bias), floor)
				b.Store(b.Apply(ir.Minimum, f32, sum, b.float(f32, 6)), Mem{Base: out, Disp: 4 * lanes * i}, lanes)
			}
			b.Advance(out, 4*lanes*len(sums))
		})
		b.Advance(left, 1024)
	})
}

func TestMatrixProductLoopHasNoSpillOrMove(t *testing.T) {
	for _, isa := range everyISA {
		rows, vectors := 6, isa.Registers()/8
		b := New(isa)
		sgemm(b, rows, vectors)
		want := vectors + rows + rows*vectors + 4 // two pointers, the counter and the branch
		if got, listing := innermost(b); len(got) != want {
			t.Errorf("%s: the inner loop has %d instructions, want %d:\n%s", isa.Name(), len(got), want, listing)
		}
	}
}

func TestLoadsFoldAndUnusedCodeGoes(t *testing.T) {
	for i, want := range []string{
		"vaddps vmaxps lea dec jnz",
		"vaddps vmaxps lea dec jnz",
		"ldr fadd fmax add subs b.ne",
	} {
		b := New(everyISA[i])
		lanes, at, unused := b.ISA().Lanes(), arg(b, 0), arg(b, 1)
		sum, idle := b.Var(b.Const(f32, 0), lanes), b.Var(b.Const(f32, 0), lanes)
		b.Loop(100, func() {
			b.Set(idle, b.Apply(ir.Mul, f32, idle, b.Load(f32, unused, lanes)))
			b.Set(sum, b.Apply(ir.Maximum, f32, b.Apply(ir.Add, f32, b.Load(f32, at, lanes), sum), b.Const(f32, 0)))
			b.Advance(at.Base, 4*lanes)
			b.Advance(unused.Base, 4*lanes)
		})
		b.Store(sum, at, lanes)
		if got, listing := innermost(b); strings.Join(got, " ") != want {
			t.Errorf("%s: want the loop %q:\n%s", b.ISA().Name(), want, listing)
		}
	}
}

func TestMaximumIsTwoOperationsOnAVX512(t *testing.T) {
	b := New(everyISA[0])
	lanes, at := b.ISA().Lanes(), arg(b, 0)
	var best [4]Vec
	for i := range best {
		best[i] = b.Var(b.Const(f32, 0), lanes)
	}
	b.Loop(100, func() {
		for i, v := range best {
			b.Set(v, b.Apply(ir.Maximum, f32, v, b.Load(f32, at.Plus(4*lanes*i), lanes)))
		}
	})
	for _, v := range best {
		b.Store(v, at, lanes)
	}
	got, listing := innermost(b)
	got = slices.DeleteFunc(got, func(name string) bool { return name == "vmovaps" }) // these cost no execution port
	if want := strings.Repeat("vmovups vcmpps vmaxps ", len(best)) + "dec jnz"; strings.Join(got, " ") != want {
		t.Errorf("want the loop %q:\n%s", want, listing)
	}
}

// reverser builds a function that loads some vectors and only then stores them, backwards.
func reverser(isa ISA, count int) (*Code, error) {
	b := New(isa)
	at, lanes := arg(b, 0), isa.Lanes()
	var loaded []Vec
	for i := range count {
		loaded = append(loaded, b.Load(tensor.Int32, at.Plus(4*lanes*i), lanes))
	}
	for i, v := range loaded {
		b.Store(v, at.Plus(4*lanes*(count-1-i)), lanes)
	}
	return b.Finish()
}

func TestTooMuchSpillingIsAnError(t *testing.T) {
	forEachISA(t, func(t *testing.T, isa ISA) {
		if _, err := reverser(isa, hugeFrame/(4*isa.Lanes())+100); err == nil || !strings.Contains(err.Error(), "spill") {
			t.Errorf("got %v", err)
		}
	})
}

// TestConcurrentCalls fills each size of spill area completely, from new goroutines whose stacks
// must grow, while the collector runs.
func TestConcurrentCalls(t *testing.T) {
	forEachISA(t, func(t *testing.T, isa ISA) {
		for _, frame := range []int{smallFrame, largeFrame, hugeFrame} {
			lanes := isa.Lanes()
			count := isa.Registers() + frame/(4*lanes) - 1
			code, err := reverser(isa, count)
			if err != nil || code.assembly.FrameBytes != frame {
				t.Fatalf("got %+v, %v; want a frame of %d", code, err, frame)
			}
			var group sync.WaitGroup
			for id := range 32 {
				group.Go(func() {
					data := make([]int32, count*lanes)
					for i := range data {
						data[i] = int32(id + i/lanes)
					}
					args := struct{ data *int32 }{&data[0]}
					for range 101*largeFrame/max(frame, largeFrame) | 1 { // an odd number of reversals
						code.Call(unsafe.Pointer(&args))
					}
					for i, got := range data {
						if want := id + count - 1 - i/lanes; int(got) != want {
							t.Errorf("element %d is %d, want %d", i, got, want)
							return
						}
					}
				})
				if id%8 == 0 {
					group.Go(runtime.GC)
				}
			}
			group.Wait()
			code.Free()
			code.Free()
		}
	})
}

func TestCallAllocatesNothing(t *testing.T) {
	forEachISA(t, func(t *testing.T, isa ISA) {
		code, err := reverser(isa, 2)
		if err != nil {
			t.Fatal(err)
		}
		defer code.Free()
		allocations := testing.AllocsPerRun(10, func() {
			var data [32]int32
			args := struct{ data *[32]int32 }{&data}
			code.Call(unsafe.Pointer(&args))
		})
		if allocations != 0 {
			t.Errorf("a call allocates %v times", allocations)
		}
	})
}

// BenchmarkFinish builds, maps and frees chains of about as many instructions as each name says.
func BenchmarkFinish(bench *testing.B) {
	if len(Available()) == 0 {
		bench.Skip(Unavailable())
	}
	for name, length := range map[string]int{"30": 10, "300": 100, "30000": 10000} {
		bench.Run(name, func(bench *testing.B) {
			for bench.Loop() {
				b := New(Available()[0])
				at, lanes := arg(b, 0), b.ISA().Lanes()
				b.Loop(100, func() {
					for i := range length {
						x := b.Load(f32, at.Plus(64*i), lanes)
						b.Store(b.FMA(x, x, b.float(f32, float64(i%20))), at.Plus(64*i), lanes)
					}
				})
				code, err := b.Finish()
				if err != nil {
					bench.Fatal(err)
				}
				code.Free()
			}
		})
	}
}
