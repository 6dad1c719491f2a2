package driver

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tadpole/tadpole/backends/cuda/internal/standin"
	"github.com/tadpole/tadpole/tensor"
)

// compile gives g++ a source text that follows cuda.h, nvrtc.h and cublas_v2.h, and returns what it prints.
func compile(t *testing.T, mode, source string) string {
	t.Helper()
	include := filepath.Join(standin.Toolkit(t), "targets", "x86_64-linux", "include")
	command := exec.Command("g++", mode, "-P", "-isystem", include, "-x", "c++", "-")
	command.Stdin = strings.NewReader("#include <cuda.h>\n#include <nvrtc.h>\n#include <cublas_v2.h>\n" + source)
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("g++: %v\n%s", err, output)
	}
	return string(output)
}

func TestSymbolsAreWhatTheHeadersMean(t *testing.T) {
	bound := symbols[:]
	suffix := regexp.MustCompile(`(_v\d+|WithFlags)$`)
	const marker = "the_names_follow"
	source := marker
	for _, symbol := range bound {
		source += " " + suffix.ReplaceAllString(symbol, "")
	}
	headers, names, _ := strings.Cut(compile(t, "-E", source), marker)
	meant := strings.Fields(names)
	if len(meant) != len(bound) {
		t.Fatalf("%d names became %d", len(bound), len(meant))
	}
	for i, symbol := range bound {
		if meant[i] != symbol {
			t.Errorf("%s is bound, but the headers mean %s", symbol, meant[i])
		}
		if !regexp.MustCompile(`\b` + symbol + `\s*\(`).MatchString(headers) {
			t.Errorf("the headers do not declare %s", symbol)
		}
	}
}

func TestConstantsAreTheHeaders(t *testing.T) {
	var source strings.Builder
	for name, value := range map[string]int{
		"CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR": attributeMajor,
		"CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR": attributeMinor,
		"CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT":     attributeMultiprocessors,
		"CU_STREAM_NON_BLOCKING":                       streamNonBlocking,
		"CU_EVENT_DISABLE_TIMING":                      eventUntimed,
		"CU_STREAM_CAPTURE_MODE_THREAD_LOCAL":          captureThreadLocal,
		"CUDA_ERROR_NO_DEVICE":                         NoDevice,
		"CUDA_ERROR_OUT_OF_MEMORY":                     outOfMemory,

		"CUDA_R_16F":          int(dataTypes[tensor.Float16]),
		"CUDA_R_16BF":         int(dataTypes[tensor.BFloat16]),
		"CUDA_R_32F":          int(dataTypes[tensor.Float32]),
		"CUDA_R_64F":          int(dataTypes[tensor.Float64]),
		"CUBLAS_COMPUTE_32F":  int(computeTypes[tensor.Float32]),
		"CUBLAS_COMPUTE_64F":  int(computeTypes[tensor.Float64]),
		"CUBLAS_OP_N":         int(operations[false]),
		"CUBLAS_OP_T":         int(operations[true]),
		"CUBLAS_GEMM_DEFAULT": -int(^defaultAlgorithm) - 1,
	} {
		fmt.Fprintf(&source, "static_assert(%s == %d);\n", name, value)
	}
	for code, name := range cublasStatuses {
		fmt.Fprintf(&source, "static_assert(CUBLAS_STATUS_%s == %d);\n", name, code)
	}
	compile(t, "-fsyntax-only", source.String())
}

func TestNVIDIAsStubHasEverySymbol(t *testing.T) {
	cuda, err := LoadCUDA(filepath.Join(standin.Toolkit(t), "targets", "x86_64-linux", "lib", "stubs", "libcuda.so"))
	if err != nil {
		t.Fatal(err)
	}
	if err := cuda.Init(); err == nil || !strings.Contains(err.Error(), "(34)") {
		t.Errorf("starting the stub gave %v, want its code 34", err)
	}
}
