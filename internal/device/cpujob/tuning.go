package cpujob

import (
	"cmp"
	"math"
	"sync"
)

// Tuning holds the sizes that vector code is fitted to. They change its speed and never its results.
type Tuning struct {
	// L1 and L2 are the bytes in a core's data caches. Operands larger than L2 are prefetched.
	L1, L2 int
	// Stream is the bytes of output from which stores bypass the caches.
	Stream int64
	// WriteBuffer is about the bytes that a core's queue of stores holds.
	WriteBuffer int
	// Call is the most cycles for one call of machine code.
	Call int64
}

// HostTuning returns the tuning for this machine's processor. Any goroutine may call it.
var HostTuning = sync.OnceValue(func() Tuning { return hostProcessor().tuning() })

// A processor is what the hardware or the system says of itself. What it does not say is zero.
type processor struct {
	// caches holds the bytes of data cache at levels 1, 2 and 3.
	caches [3]int
	// intel says that family and model are Intel's.
	intel         bool
	family, model int
}

// skylakeServer is the model, in Intel's family 6, of the Skylake, Cascade Lake and Cooper Lake Xeons.
const skylakeServer = 0x55

func (p processor) tuning() Tuning {
	// A virtual machine may report anything, and a cache that several cores share is not all one core's.
	within := func(bytes, usual, least, most int) int { return min(max(cmp.Or(bytes, usual), least), most) }
	t := Tuning{
		L1: within(p.caches[0], 32<<10, 16<<10, 128<<10),
		L2: within(p.caches[1], 512<<10, 256<<10, 2<<20),
		// A smaller output may still be in the last cache, beside its operands, when the next step reads it.
		Stream:      int64(within(p.caches[2]/4, 8<<20, 2<<20, 16<<20)),
		WriteBuffer: 4 << 10,
		Call:        1 << 20,
	}
	if p.intel && p.family == 6 && p.model == skylakeServer {
		t.Stream = math.MaxInt64 // one of its cores writes memory faster through the caches
	}
	return t
}
