package driver

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"unsafe"

	"github.com/tadpole/tadpole/backends/cuda/internal/standin"
	"github.com/tadpole/tadpole/internal/device/cudajob"
	"github.com/tadpole/tadpole/tensor"
)

// parameterNames returns the names that the headers give a function's parameters, joined by spaces.
func parameterNames(t *testing.T, headers string, f function) string {
	t.Helper()
	declaration := regexp.MustCompile(`\b` + symbols[f] + `\s*\(([^)]*\))`).FindStringSubmatch(headers)
	if declaration == nil {
		t.Fatalf("the headers do not declare %s", symbols[f])
	}
	var names []string
	for _, found := range regexp.MustCompile(`(\w+)\s*[,)]`).FindAllStringSubmatch(declaration[1], -1) {
		names = append(names, found[1])
	}
	return strings.Join(names, " ")
}

func TestCUBLASArgumentsAreInTheHeadersOrder(t *testing.T) {
	headers := compile(t, "-E", "")
	for f, want := range map[function]string{
		cublasCreate: "handle", cublasDestroy: "handle", cublasSetStream: "handle streamId",
		cublasSetWorkspace: "handle workspace workspaceSizeInBytes",
	} {
		if got := parameterNames(t, headers, f); got != want {
			t.Errorf("%s takes (%s), and is called with (%s)", symbols[f], got, want)
		}
	}

	g := &cudajob.Gemm{
		In: tensor.BFloat16, Out: tensor.Float32, TransA: true, M: 101, N: 102, K: 103, Batch: 104,
		A: cudajob.Matrix{Leading: 105, BatchStride: 106},
		B: cudajob.Matrix{Leading: 107, BatchStride: 108},
		C: cudajob.Matrix{Leading: 109, BatchStride: 110},
	}
	want := map[string]uintptr{
		"handle": 100, "transa": operations[true], "transb": operations[false], "m": 101, "n": 102, "k": 103, "batchCount": 104,
		"alpha": uintptr(unsafe.Pointer(&one32)), "beta": uintptr(unsafe.Pointer(&zero32)),
		"A": 111, "Atype": dataTypes[tensor.BFloat16], "lda": 105, "strideA": 106,
		"B": 112, "Btype": dataTypes[tensor.BFloat16], "ldb": 107, "strideB": 108,
		"C": 113, "Ctype": dataTypes[tensor.Float32], "ldc": 109, "strideC": 110,
		"computeType": computeTypes[tensor.Float32], "algo": defaultAlgorithm,
	}
	got := (&Handle{handle: 100}).gemmArguments(g, 111, 112, 113)
	names := strings.Fields(parameterNames(t, headers, cublasGemmStridedBatchedEx))
	if len(names) != len(got) {
		t.Fatalf("the parameters are %v, but there are %d arguments", names, len(got))
	}
	for i, name := range names {
		if value, known := want[name]; !known || got[i] != value {
			t.Errorf("%s is given %d, want %d", name, got[i], value)
		}
	}
}

func TestNVIDIAsStubOfCUBLASHasEverySymbol(t *testing.T) {
	if _, err := LoadCUBLAS(filepath.Join(standin.Toolkit(t), "targets", "x86_64-linux", "lib", "stubs", "libcublas.so")); err != nil {
		t.Error(err)
	}
}
