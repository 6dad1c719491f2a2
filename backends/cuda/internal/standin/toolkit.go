package standin

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

const toolkitVariable = "TADPOLE_CUDA_TOOLKIT"

// Toolkit returns the root of the CUDA toolkit, under which targets/x86_64-linux holds include/cuda.h
// and lib/libnvrtc.so.13. If there is none it skips the test, or fails it when CI is set.
func Toolkit(t testing.TB) string {
	t.Helper()
	if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
		t.Skip("the stand-in driver runs only on linux/amd64")
	}
	root := os.Getenv(toolkitVariable)
	if root == "" {
		missing(t, toolkitVariable+" does not name a CUDA toolkit")
	}
	root, err := filepath.Abs(root)
	if err != nil {
		t.Fatal(err)
	}
	for _, file := range []string{"include/cuda.h", "include/nvrtc.h", "include/cublas_v2.h", "lib/libnvrtc.so.13"} {
		if _, err := os.Stat(inTarget(root, file)); err != nil {
			t.Fatalf("%s names an incomplete toolkit, which .ci/cuda-tools completes: %v", toolkitVariable, err)
		}
	}
	return root
}

func inTarget(toolkit, path string) string {
	return filepath.Join(toolkit, "targets", "x86_64-linux", path)
}

// missing ends a test that lacks a tool.
func missing(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatal(reason)
	}
	t.Skip(reason)
}
