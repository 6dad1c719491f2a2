package simd

import (
	"golang.org/x/sys/cpu"

	"github.com/tadpole/tadpole/kernels/internal/simd/x86"
)

// advertised returns the instruction sets that the processor and the system claim, best first.
func advertised() []ISA {
	// F16C has no flag in package cpu, but is older than AVX2 in every maker's processors.
	if !cpu.X86.HasAVX2 || !cpu.X86.HasFMA {
		return nil
	}
	avx2, avx512 := ISA{"avx2", x86.AVX2}, ISA{"avx512", x86.AVX512}
	if cpu.X86.HasAVXVNNI {
		avx2.target = x86.AVX2VNNI
	}
	if cpu.X86.HasAVX512VNNI {
		avx512.target = x86.AVX512VNNI
	}
	if cpu.X86.HasAVX512F && cpu.X86.HasAVX512BW && cpu.X86.HasAVX512DQ && cpu.X86.HasAVX512VL {
		return []ISA{avx512, avx2}
	}
	return []ISA{avx2}
}
