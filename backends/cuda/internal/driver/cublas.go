package driver

import (
	"path/filepath"
	"strings"
	"unsafe"

	"github.com/tadpole/tadpole/internal/device"
	"github.com/tadpole/tadpole/internal/device/cudajob"
	"github.com/tadpole/tadpole/tensor"
)

// CUBLAS is NVIDIA's library of matrix products.
type CUBLAS struct{ library }

// LoadCUBLAS loads cuBLAS from a path, or by the loader's search if path is a bare name.
func LoadCUBLAS(path string) (*CUBLAS, error) {
	// cuBLAS needs cuBLASLt, which lies beside it. Once that is loaded, the loader need not know the directory.
	if directory, name := filepath.Split(path); directory != "" && strings.HasPrefix(name, "libcublas.so.") {
		_, _ = dlopen(directory + strings.Replace(name, "cublas", "cublasLt", 1))
	}
	b := new(CUBLAS)
	return b, b.load(path, cublasCreate, cublasGemmStridedBatchedEx)
}

var cublasStatuses = map[int]string{
	1: "NOT_INITIALIZED", 3: "ALLOC_FAILED", 7: "INVALID_VALUE", 8: "ARCH_MISMATCH", 11: "MAPPING_ERROR",
	13: "EXECUTION_FAILED", 14: "INTERNAL_ERROR", 15: "NOT_SUPPORTED", 16: "LICENSE_ERROR",
}

func cublasError(f function, result uintptr) error {
	code := int(int32(result))
	if code == 0 {
		return nil
	}
	e := &Error{Call: symbols[f], Name: "CUBLAS_STATUS_" + cublasStatuses[code], Code: code}
	if code == 3 {
		e.kind = device.ErrMemory
	}
	return e
}

// Handle is cuBLAS tied to one stream. One goroutine may use it at a time.
type Handle struct {
	blas   *CUBLAS
	handle uintptr
}

// NewHandle returns a handle that queues its work on s. Having a workspace, it allocates
// nothing while it is being captured.
func (b *CUBLAS) NewHandle(s Stream, workspace Pointer, bytes int) (*Handle, error) {
	captures.Lock()
	defer captures.Unlock()
	h := &Handle{blas: b}
	if err := cublasError(cublasCreate, b.lend(cublasCreate, uintptr(unsafe.Pointer(&h.handle)))); err != nil {
		return nil, err
	}
	err := h.do(cublasSetStream, h.handle, uintptr(s))
	if err == nil { // in this order, since setting the stream forgets the workspace
		err = h.do(cublasSetWorkspace, h.handle, uintptr(workspace), uintptr(bytes))
	}
	if err != nil {
		b.call(cublasDestroy, h.handle)
		return nil, err
	}
	return h, nil
}

func (h *Handle) do(f function, args ...uintptr) error {
	return cublasError(f, h.blas.call(f, args...))
}

// Destroy releases the handle.
func (h *Handle) Destroy() error {
	captures.Lock()
	defer captures.Unlock()
	return h.do(cublasDestroy, h.handle)
}

// The values of cudaDataType, and of cublasComputeType_t for exact arithmetic in a type: never TF32.
var (
	dataTypes    = map[tensor.DType]uintptr{tensor.Float32: 0, tensor.Float64: 1, tensor.Float16: 2, tensor.BFloat16: 14}
	computeTypes = map[tensor.DType]uintptr{tensor.Float32: 68, tensor.Float64: 70}
	operations   = map[bool]uintptr{false: 0, true: 1}
)

const defaultAlgorithm = ^uintptr(0)

var (
	one32, zero32 float32 = 1, 0
	one64, zero64 float64 = 1, 0
)

// Multiply queues g's products of the matrices that start at a and b, into those that start at c.
func (h *Handle) Multiply(g *cudajob.Gemm, a, b, c Pointer) error {
	args := h.gemmArguments(g, a, b, c)
	return h.do(cublasGemmStridedBatchedEx, args[:]...)
}

func (h *Handle) gemmArguments(g *cudajob.Gemm, a, b, c Pointer) [maxArgs]uintptr {
	alpha, beta := unsafe.Pointer(&one32), unsafe.Pointer(&zero32)
	if g.Out == tensor.Float64 {
		alpha, beta = unsafe.Pointer(&one64), unsafe.Pointer(&zero64)
	}
	return [...]uintptr{
		h.handle, operations[g.TransA], operations[g.TransB],
		uintptr(g.M), uintptr(g.N), uintptr(g.K), uintptr(alpha),
		uintptr(a), dataTypes[g.In], uintptr(g.A.Leading), uintptr(g.A.BatchStride),
		uintptr(b), dataTypes[g.In], uintptr(g.B.Leading), uintptr(g.B.BatchStride), uintptr(beta),
		uintptr(c), dataTypes[g.Out], uintptr(g.C.Leading), uintptr(g.C.BatchStride),
		uintptr(g.Batch), computeTypes[g.Out], defaultAlgorithm,
	}
}
