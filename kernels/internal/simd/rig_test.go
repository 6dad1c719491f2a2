package simd

import (
	"encoding/binary"
	"runtime"
	"slices"
	"testing"
	"unsafe"

	"github.com/tadpole/tadpole/kernels/internal/simd/machine"
	"github.com/tadpole/tadpole/tensor"
)

// rig runs a suite's kernels on one instruction set, or only collects them for their encodings.
type rig struct {
	*testing.T
	isa     ISA
	collect func(*machine.Assembly)
}

// caller runs a kernel with a pointer to each buffer as its arguments.
type caller func(buffers ...[]byte) uint64

// kernel builds a function and, if the rig runs code, checks it.
func (r *rig) kernel(build func(b *Builder), check func(call caller)) {
	b := New(r.isa)
	build(b)
	if r.collect != nil {
		r.collect(b.assemble())
		return
	}
	code, err := b.Finish()
	if err != nil {
		r.Fatal(err)
	}
	defer code.Free()
	check(func(buffers ...[]byte) uint64 {
		args := make([]unsafe.Pointer, len(buffers))
		for i, buffer := range buffers {
			args[i] = unsafe.Pointer(unsafe.SliceData(buffer))
		}
		return code.Call(unsafe.Pointer(unsafe.SliceData(args)))
	})
	if r.Failed() {
		r.Fatalf("the kernel was:\n%s", code.Listing())
	}
}

// counts returns counts of lanes on both sides of each boundary between registers.
func (r *rig) counts() []int {
	lanes := r.isa.Lanes()
	return []int{1, lanes / 2, lanes/2 + 1, lanes}
}

var suites = []struct {
	name string
	run  func(*rig)
}{
	{"apply", applySuite},
	{"constant operands", constantSuite},
	{"float extras", floatSuite},
	{"scale", scaleSuite},
	{"dot products of bytes", dotSuite},
	{"masks", maskSuite},
	{"adjacent elements", adjacentSuite},
	{"separate elements", separateSuite},
	{"transposes", transposeSuite},
	{"lanes", laneSuite},
	{"lookup", lookupSuite},
	{"registers", registerSuite},
	{"random programs", randomSuite},
}

func TestBuilder(t *testing.T) {
	forEachISA(t, func(t *testing.T, isa ISA) {
		for _, suite := range suites {
			t.Run(suite.name, func(t *testing.T) { suite.run(&rig{T: t, isa: isa}) })
		}
	})
}

// TestDotWithoutExtension runs what older processors get.
func TestDotWithoutExtension(t *testing.T) {
	forEachISA(t, func(t *testing.T, isa ISA) {
		base := everyISA[slices.IndexFunc(everyISA, func(other ISA) bool { return other.name == isa.name })]
		dotSuite(&rig{T: t, isa: base})
	})
}

func forEachISA(t *testing.T, test func(*testing.T, ISA)) {
	if len(Available()) == 0 {
		t.Skipf("no machine code runs on this %s: %v", runtime.GOARCH, Unavailable())
	}
	for _, isa := range Available() {
		t.Run(isa.Name(), func(t *testing.T) { test(t, isa) })
	}
}

func arg(b *Builder, i int) Mem { return Mem{Base: b.Arg(i)} }

func allTypes() (types []tensor.DType) {
	for t := tensor.Bool; t <= tensor.Float64; t++ {
		types = append(types, t)
	}
	return types
}

// element and setElement see a buffer as the zero-extended bits of its elements.
func element(t tensor.DType, buffer []byte, i int) uint64 {
	var word [8]byte
	copy(word[:t.Size()], buffer[i*t.Size():])
	return binary.LittleEndian.Uint64(word[:])
}

func setElement(t tensor.DType, buffer []byte, i int, bits uint64) {
	var word [8]byte
	binary.LittleEndian.PutUint64(word[:], bits)
	copy(buffer[i*t.Size():], word[:t.Size()])
}

func bufferOf(t tensor.DType, count int, bits func(i int) uint64) []byte {
	buffer := make([]byte, count*t.Size())
	for i := range count {
		setElement(t, buffer, i, bits(i))
	}
	return buffer
}

// scramble gives each number well mixed bits that are valid for a type.
func scramble(t tensor.DType, i int) uint64 {
	x := uint64(i+1) * 0x9E37_79B9_7F4A_7C15
	x = (x ^ x>>29) * 0xBF58_476D_1CE4_E5B9
	if t == tensor.Bool {
		return x >> 63
	}
	return x >> (64 - 8*t.Size())
}

func scrambled(t tensor.DType, count int) []byte {
	return bufferOf(t, count, func(i int) uint64 { return scramble(t, i) })
}
