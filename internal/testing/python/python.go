// Package python lets tests put their files before NumPy, safetensors, onnx and ONNX Runtime.
package python

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

// Run returns what a script prints. Without an interpreter it skips the test, or fails it when CI is set.
func Run(t *testing.T, script string, args ...string) []byte {
	t.Helper()
	interpreter := os.Getenv("TADPOLE_PYTHON")
	if interpreter == "" {
		const reason = "TADPOLE_PYTHON does not name a Python with NumPy, ml_dtypes, safetensors, onnx and onnxruntime; see .ci/python"
		if os.Getenv("CI") != "" {
			t.Fatal(reason)
		}
		t.Skip(reason)
	}
	var stderr strings.Builder
	command := exec.CommandContext(t.Context(), interpreter, append([]string{script}, args...)...)
	command.Stderr = &stderr
	out, err := command.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, &stderr)
	}
	return out
}
