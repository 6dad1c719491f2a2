// Package host describes the machine that the process runs on.
package host

import (
	"math"
	"sync"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/pbnjay/memory"
)

// Memory returns the least of the machine's memory, its container's limit and the address space.
var Memory = sync.OnceValue(func() int64 {
	limit := uint64(math.MaxInt)
	if total := memory.TotalMemory(); total > 0 {
		limit = min(limit, total)
	}
	if container, err := memlimit.FromCgroup(); err == nil {
		limit = min(limit, container)
	}
	return int64(limit)
})
