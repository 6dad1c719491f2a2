package simd

import (
	"golang.org/x/sys/cpu"

	"github.com/tadpole/tadpole/kernels/internal/simd/neon"
)

// advertised returns NEON, without which Go does not run on arm64.
func advertised() []ISA {
	if cpu.ARM64.HasASIMDDP {
		return []ISA{{"neon", neon.DotProduct}}
	}
	return []ISA{{"neon", neon.Target}}
}
