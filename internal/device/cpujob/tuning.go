package cpujob

// Thresholds are the sizes at which vector code treats its work as large.
type Thresholds struct {
	// Near is the bytes of cache beside a core that a kernel may count on. Larger operands are read in slabs,
	// and from twice that they are prefetched.
	Near int64
	// Stream is the bytes of output from which stores go past the cache. What is smaller may be read again from it.
	Stream int64
	// Outbox is about the bytes that a processor's queue of stores holds.
	Outbox int
	// Call is the most cycles for one call of machine code.
	Call int64
}

// Tuning suits any recent processor. Only tests change it, so that small tensors take the paths of large ones.
var Tuning = Thresholds{Near: 256 << 10, Stream: 8 << 20, Outbox: 4 << 10, Call: 1 << 20}
