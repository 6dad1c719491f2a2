// Package cudajob holds the records that the CUDA C emitter writes and the CUDA backend runs.
package cudajob

import "github.com/tadpole/tadpole/tensor"

// Options says what the device offers, and what the rest of the plan does.
type Options struct {
	// BLAS lets a Job hold calls to cuBLAS.
	BLAS bool
	// BFloat16 says that cuBLAS multiplies BFloat16 matrices on this GPU. If not, they are widened to Float32 first.
	BFloat16 bool
	// NoChecks says that no step of the plan sets the error word, so commit steps need not read it.
	NoChecks bool
	// Multiprocessors is how many the GPU has, which decides how finely work is divided.
	Multiprocessors int
}

// Job is the work of one step.
type Job struct {
	// Launches run one after another. A step with nothing to do has none.
	Launches []Launch
	// Scratch is the bytes of device memory, aligned like a buffer, that the launches have to themselves
	// while they run. It need not be cleared.
	Scratch int
}

// NoFault is the value that the error word, a uint32 on the device, must have when a run starts.
// A failing check lowers the word to its step's ID, and a commit step does nothing once it is lowered.
const NoFault = 1<<32 - 1

// Launch is one kernel, or else one call to cuBLAS.
//
// A kernel's parameters are a device pointer for each of Buffers, then the scratch pointer (null if there is
// none), the error word's pointer, and the step's ID as a uint32. Buffers are dense and 256-byte aligned.
type Launch struct {
	// Name is a digest of the source and the prelude, so equal names mean equal code.
	Name string
	// Source defines the extern "C" kernel Name and nothing else. A program is the prelude followed by
	// any kernels of distinct names, and is compiled with --fmad=false and --std=c++17.
	Source string
	// Buffers holds places in the step's list of buffers.
	Buffers []int
	// Grid counts blocks and Block their threads, both along x alone.
	Grid, Block int
	// Shared is the bytes of static shared memory that the source declares. No kernel has dynamic shared memory.
	Shared int
	// Strategy says how threads share the work, such as "warp per TAD".
	Strategy string

	// Gemm, unless nil, stands in for all of the above but Strategy.
	Gemm *Gemm
}

// Gemm holds the arguments of cublasGemmStridedBatchedEx, in its column-major terms, with alpha 1 and beta 0.
// Every size and leading dimension fits an int32.
type Gemm struct {
	// In is the type of A and B, and Out that of C and of the arithmetic: both Float32, both Float64,
	// or a half type and Float32.
	In, Out        tensor.DType
	TransA, TransB bool
	M, N, K, Batch int
	A, B, C        Matrix
}

// Matrix is an operand of a Gemm.
type Matrix struct {
	// Buffer is a place in the step's list of buffers, or InScratch.
	Buffer int
	// Offset counts bytes from the buffer's start.
	Offset int
	// Leading and BatchStride count elements.
	Leading, BatchStride int
}

// InScratch is the Buffer of a Matrix that lies in the job's scratch memory.
const InScratch = -1
