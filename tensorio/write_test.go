package tensorio_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tadpole/tadpole/internal/testing/python"
	"github.com/tadpole/tadpole/tensor"
	"github.com/tadpole/tadpole/tensorio"
)

type tensors = map[string]*tensor.Tensor

var formats = []tensorio.Format{tensorio.NPY, tensorio.NPZ, tensorio.Safetensors}

func encode(t testing.TB, format tensorio.Format, f *tensorio.File) []byte {
	t.Helper()
	var out bytes.Buffer
	if err := tensorio.Encode(&out, format, f); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func TestPythonReadsWhatWeWrite(t *testing.T) {
	folder := t.TempDir()
	written := map[string]*tensorio.File{}
	odd := &tensorio.File{Tensors: tensors{
		"": tensor.Scalar(1), "../up": tensor.Scalar(2), "a/": tensor.Scalar(3), "\"层\"\n<&>": tensor.Scalar(4),
		"view": tensor.Strided([]int16{1, 2, 3}, []int{2, 3}, []int{0, -1}),
	}}
	written[filepath.Join(folder, "odd.npz")], written[filepath.Join(folder, "odd.safetensors")] = odd, odd
	for name, want := range expectations(t) {
		if want.Refuse != "" {
			continue
		}
		f, err := tensorio.Read(filepath.Join("testdata", name), nil)
		if err != nil {
			t.Fatal(err)
		}
		written[filepath.Join(folder, name)], written[filepath.Join(folder, name+".safetensors")] = f, f
		if f.Metadata == nil {
			written[filepath.Join(folder, name+".npz")] = f
		}
	}
	for path, f := range written {
		if err := tensorio.Write(path, f); err != nil {
			t.Fatal(err)
		}
	}
	var read map[string]expectation
	if err := json.Unmarshal(python.Run(t, "testdata/python/read.py", slices.Collect(maps.Keys(written))...), &read); err != nil {
		t.Fatal(err)
	}
	for path, f := range written {
		if got := read[path].summary(); !maps.Equal(got, summary(f)) {
			t.Errorf("%s:\ngot  %v\nwant %v", filepath.Base(path), got, summary(f))
		}
	}
}

func TestNPYHasNumPysBytes(t *testing.T) {
	for _, name := range []string{"float16", "float64", "bool", "int8", "uint32", "vector", "scalar_int64", "empty_2x0x3", "rank5"} {
		want := contents(t, "testdata/"+name+".npy")
		f, err := decode(want, nil)
		if err != nil {
			t.Fatal(err)
		}
		if got := encode(t, tensorio.NPY, f); !bytes.Equal(got, want) {
			t.Errorf("%s:\ngot  %q\nwant %q", name, got, want)
		}
	}
}

func TestViewsAreWrittenRowMajor(t *testing.T) {
	data := make([]int32, 1500*1500) // more than the writer's buffer
	for i := range data {
		data[i] = int32(i)
	}
	for name, view := range map[string]*tensor.Tensor{
		"transposed": tensor.Of(data, 1, 1500, 1500).Transpose(0, 2, 1),
		"long rows":  tensor.Of(data, len(data)/2, 2).Transpose(),
		"reversed":   tensor.Strided(data, []int{len(data)}, []int{-1}),
		"repeated":   tensor.Strided(data, []int{700, 2000}, []int{0, 1}),
		"empty":      tensor.Of(data, 1500, 1500).Transpose().Slice(0, 3, 3),
	} {
		want, _ := tensor.Data[int32](view)
		for _, format := range formats {
			f, err := decode(encode(t, format, &tensorio.File{Tensors: tensors{"arr_0": view}}), nil)
			if err != nil {
				t.Fatal(err)
			}
			got, _ := tensor.Data[int32](f.Tensors["arr_0"])
			if !slices.Equal(got, want) || !slices.Equal(f.Tensors["arr_0"].Shape(), view.Shape()) {
				t.Errorf("%s as %s differs", name, format)
			}
		}
	}
}

func TestARefusedWriteLeavesTheOldFile(t *testing.T) {
	one, half := tensor.Scalar(1), tensor.Scalar(tensor.NewBF16(1))
	cases := []struct {
		name string
		file *tensorio.File
		want string
	}{
		{"x.npy", nil, "File is nil"},
		{"x.npy", &tensorio.File{}, "one tensor, not 0"},
		{"x.npy", &tensorio.File{Tensors: tensors{"a": one, "b": one}}, "one tensor, not 2"},
		{"x.npy", &tensorio.File{Tensors: tensors{"a": half}}, "NumPy has no bfloat16"},
		{"x.npz", &tensorio.File{Tensors: tensors{"a": one, "b": half}}, `"b": unsupported: NumPy has no bfloat16`},
		{"x.npz", &tensorio.File{Metadata: map[string]string{"a": "b"}}, "no metadata"},
		{"x.npz", &tensorio.File{Tensors: tensors{"a\x00b": one}}, "cannot hold the name"},
		{"x.npz", &tensorio.File{Tensors: tensors{"a": nil}}, "nil *Tensor"},
		{"x.npz", &tensorio.File{Tensors: tensors{"a": {}}}, "zero Tensor"},
		{"x.npz", &tensorio.File{Tensors: tensors{"a": one.Reshape(2)}}, "Reshape"},
		{"x.safetensors", &tensorio.File{Tensors: tensors{"\xff": one}}, "not UTF-8"},
		{"x.safetensors", &tensorio.File{Metadata: map[string]string{"a": "\xff"}}, "not UTF-8"},
		{"x.safetensors", &tensorio.File{Tensors: tensors{"__metadata__": one}}, "reserves the name"},
		{"x.csv", &tensorio.File{Tensors: tensors{"a": one}}, `".csv", and must be .npy, .npz or .safetensors`},
		{"x", &tensorio.File{Tensors: tensors{"a": one}}, "must be .npy"},
	}
	for _, c := range cases {
		path := filepath.Join(t.TempDir(), c.name)
		if err := os.WriteFile(path, []byte("old"), 0o600); err != nil {
			t.Fatal(err)
		}
		if err := tensorio.Write(path, c.file); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
		if left, _ := os.ReadDir(filepath.Dir(path)); len(left) != 1 || string(contents(t, path)) != "old" {
			t.Errorf("%q left %v", c.want, left)
		}
	}
	if err := tensorio.WriteTensor(filepath.Join(t.TempDir(), "absent", "x.npy"), one); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("into a missing folder: %v", err)
	}
}

type shortWriter struct{ room int }

var errFull = errors.New("full")

func (w *shortWriter) Write(p []byte) (int, error) {
	if w.room -= len(p); w.room < 0 {
		return 0, errFull
	}
	return len(p), nil
}

func TestAWritersErrorComesOut(t *testing.T) {
	f := &tensorio.File{Tensors: tensors{"a": tensor.Of(make([]float32, 100_000))}}
	for _, format := range formats {
		for _, room := range []int{0, 100_000, len(encode(t, format, f)) - 1} {
			if err := tensorio.Encode(&shortWriter{room}, format, f); !errors.Is(err, errFull) {
				t.Errorf("%s with room for %d bytes: %v", format, room, err)
			}
		}
	}
}
