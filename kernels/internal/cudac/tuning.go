package cudac

// These sizes decide speed, and at most the rounding of a reduction.
const (
	// mapPoints is how many points a thread of an elementwise kernel takes, and tilePoints a transposing block.
	mapPoints  = 8
	tilePoints = 4096
	// gatherBytes is how much of a gather's source a block copies to shared memory, if its rows are shorter.
	gatherBytes = 32 << 10
	// rowBytes is how much of a contiguous TAD a thread takes at a time, in a block of at least rowBlock threads.
	rowBytes = 64
	rowBlock = 256
	// columnPoints is how many elements of interleaved TADs a thread takes at a time,
	// and columnThreads how many threads lie side by side across them.
	columnPoints  = 16
	columnThreads = 32
	// sliceWaves is how many times over the slices of long TADs fill the device.
	sliceWaves = 4
	// leastTileSide is the fewest rows, and columns, for which a reduction is tiled.
	leastTileSide = 8
	// productWords bounds a tiled kernel's accumulators in registers, and nestedPoints its points if it is nested.
	productWords = 64
	nestedPoints = 32
	// packedDepth and packedBytes bound its tiles in shared memory.
	packedDepth = 16
	packedBytes = 22 << 10
	// leastGemmWork is the number of products from which cuBLAS is called.
	leastGemmWork = 1 << 22
)
