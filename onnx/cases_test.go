package onnx

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/onnx/internal/schema"
	"github.com/tadpole/tadpole/tensor"
)

type tensors = map[string]*tensor.Tensor

type tolerance struct{ relative, absolute float64 }

var (
	onnxTolerance  = tolerance{1e-3, 1e-7}
	modelTolerance = tolerance{1e-4, 1e-5}
)

// TestConformance runs the cases in a folder that has the layout of ONNX's onnx/backend/test/data/node.
func TestConformance(t *testing.T) {
	folder := os.Getenv("TADPOLE_ONNX_CASES")
	if folder == "" {
		t.Skip("set TADPOLE_ONNX_CASES to a folder of ONNX's node cases")
	}
	cases := glob(t, filepath.Join(folder, "*", "model.onnx"))
	for i, path := range cases {
		if testing.Short() && i%16 != 0 {
			continue
		}
		t.Run(filepath.Base(filepath.Dir(path)), func(t *testing.T) {
			t.Parallel()
			runCase(t, filepath.Dir(path), onnxTolerance)
		})
	}
}

func TestExportedModels(t *testing.T) {
	for _, name := range []string{"mlp_digits", "encoder", "encoder_torchscript"} {
		t.Run(name, func(t *testing.T) {
			if r := runCase(t, filepath.Join("testdata", name), modelTolerance); len(r.specific) > 0 {
				t.Error("one graph should serve both batch sizes")
			}
		})
	}
}

// runCase runs each data set of a case on one runner, and returns that.
func runCase(t *testing.T, folder string, within tolerance) *Runner {
	m := must(Load(filepath.Join(folder, "model.onnx")))(t)
	r := newRunner(t, m)
	for _, set := range glob(t, filepath.Join(folder, "test_data_set_*")) {
		got := must(r.Run(t.Context(), readSet(t, set, "input", m.Inputs())))(t)
		for name, want := range readSet(t, set, "output", m.Outputs()) {
			if err := compare(got[name], want, within); err != nil {
				t.Errorf("%s, %s: %v", filepath.Base(set), name, err)
			}
		}
	}
	return r
}

func newRunner(t *testing.T, m *Model) *Runner {
	t.Helper()
	r := must(NewRunner(m, nil))(t)
	t.Cleanup(func() {
		if err := r.Close(); err != nil {
			t.Error(err)
		}
	})
	return r
}

func must[T any](v T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

func glob(t testing.TB, pattern string) []string {
	paths := must(filepath.Glob(pattern))(t)
	if len(paths) == 0 {
		t.Fatalf("nothing matches %s", pattern)
	}
	return paths
}

func readSet(t *testing.T, folder, role string, values []Value) tensors {
	set := tensors{}
	for i, v := range values {
		var stored schema.Tensor
		data := must(os.ReadFile(filepath.Join(folder, fmt.Sprintf("%s_%d.pb", role, i))))(t)
		if err := proto.Unmarshal(data, &stored); err != nil {
			t.Fatal(err)
		}
		set[v.Name] = must(decode(&stored, &externalFiles{}))(t)
	}
	return set
}

func compare(got, want *tensor.Tensor, within tolerance) error {
	if got.DType() != want.DType() || !slices.Equal(got.Shape(), want.Shape()) {
		return fmt.Errorf("got %v%v, want %v%v", got.DType(), got.Shape(), want.DType(), want.Shape())
	}
	if !isFloat(got.DType()) {
		if !slices.Equal(ir.ArrayOf(got).Bytes(), ir.ArrayOf(want).Bytes()) {
			return fmt.Errorf("got %v\nwant %v", got, want)
		}
		return nil
	}
	wanted := floats(want)
	for i, g := range floats(got) {
		w := wanted[i]
		near := !math.IsInf(w, 0) && math.Abs(g-w) <= within.absolute+within.relative*math.Abs(w)
		if !near && g != w && (!math.IsNaN(g) || !math.IsNaN(w)) {
			return fmt.Errorf("element %d is %v, want %v", i, g, w)
		}
	}
	return nil
}
