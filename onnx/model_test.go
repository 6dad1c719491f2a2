package onnx

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/onnx/internal/schema"
	"github.com/tadpole/tadpole/tensor"
)

// withWeight returns a model whose output is the weight w, given in protobuf's text format.
func withWeight(t testing.TB, weights ...string) []byte {
	file := sketch(18, "y = Identity w")
	for i, text := range weights {
		extend(t, file.Graph, fmt.Sprintf(`initializer {name: "w%s" %s}`, strings.Repeat("w", i), text))
	}
	return encode(t, file)
}

var storedTensors = map[string]string{
	`dims: 2 data_type: 3 int32_data: [-128,5]`:               "int8[2] [-128 5]",
	`dims: 2 data_type: 5 int32_data: [-300,5]`:               "int16[2] [-300 5]",
	`dims: 2 data_type: 9 int32_data: [256,0]`:                "bool[2] [true false]",
	`dims: 2 data_type: 9 raw_data: "\2\0"`:                   "bool[2] [true false]",
	`data_type: 10 int32_data: 0xc100`:                        "float16[] -2.5",
	`data_type: 16 int32_data: 0xc020`:                        "bfloat16[] -2.5",
	`data_type: 11 double_data: 0.1`:                          "float64[] 0.1",
	`data_type: 12 uint64_data: 4294967295`:                   "uint32[] 4294967295",
	`data_type: 13 uint64_data: 18446744073709551615`:         "uint64[] 18446744073709551615",
	`dims: [1,1] data_type: 6 raw_data: "\1\1\0\0"`:           "int32[1 1] [[257]]",
	`dims: [0,3] data_type: 1`:                                "float32[0 3] []",
	`dims: 2 data_type: 1 float_data: 1`:                      "takes 2 elements, but there are 1",
	`dims: 1 data_type: 1 raw_data: "\0\0\0\0\0"`:             "takes 4 bytes, but there are 5",
	`dims: [10000,10000] data_type: 1 raw_data: "\0"`:         "but there are 1",
	`dims: [10000,10000] data_type: 1`:                        "but there are 0",
	`dims: [-1,-1] data_type: 1 float_data: 1`:                "negative",
	`dims: [4294967296,4294967296] data_type: 1`:              "overflows",
	`data_type: 1 data_location: 1` + entry("location", "w1"): "use Load",
}

func TestStoredTensors(t *testing.T) {
	for text, want := range storedTensors {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		m, err := Parse(withWeight(t, text))
		if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 10<<20 {
			t.Errorf("%s: allocated %d bytes", text, after.TotalAlloc-before.TotalAlloc)
		}
		if got := outcome(t, m, err); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func outcome(t *testing.T, m *Model, err error) string {
	if err != nil {
		return err.Error()
	}
	return must(runOnce(t, m, nil))(t)
}

// Large weights are read apart from the rest of the file, and at the same time.
func TestLargeWeightsKeepTheirElements(t *testing.T) {
	file, want := sketch(18, "y = Concat a b c axis=0"), []byte{}
	for i, name := range []string{"a", "b", "c"} {
		data := mapped(span(0, largeField<<(3*i)+i), func(n int) byte { return byte(n % (251 - i)) })
		weight := &schema.Tensor{Name: &name, DataType: typeNumber("UINT8"), Dims: []int64{int64(len(data))}, RawData: data}
		file.Graph.Initializer, want = append(file.Graph.Initializer, weight), append(want, data...)
	}
	got := must(newRunner(t, must(Parse(encode(t, file)))(t)).Run(t.Context(), nil))(t)["y"]
	if !bytes.Equal(elements[byte](got), want) {
		t.Error("the elements differ")
	}
}

func TestEveryCutIsRefused(t *testing.T) {
	data := must(os.ReadFile("testdata/mlp_digits/model.onnx"))(t)
	for n := range data {
		if n > 200 && n < len(data)-200 && n%101 != 0 {
			continue
		}
		m, err := Parse(data[:n])
		if err == nil {
			_, err = m.Import(graph.New(), nil)
		}
		if !errors.Is(err, ErrFormat) {
			t.Fatalf("cut to %d of %d bytes: %v", n, len(data), err)
		}
	}
}

func entry(key, value string) string {
	return fmt.Sprintf(" external_data {key: %q value: %q}", key, value)
}

func TestExternalData(t *testing.T) {
	outside := t.TempDir()
	folder := filepath.Join(outside, "model")
	err := errors.Join(
		os.MkdirAll(filepath.Join(folder, "sub"), 0o700),
		os.WriteFile(filepath.Join(folder, "sub", "data"), []byte{1, 2, 3}, 0o600),
		os.WriteFile(filepath.Join(outside, "other"), []byte{7, 8, 9}, 0o600),
		os.Symlink("../other", filepath.Join(folder, "away")),
		os.Symlink("..", filepath.Join(folder, "up")),
		os.Symlink("sub/data", filepath.Join(folder, "near")),
	)
	if err != nil {
		t.Fatal(err)
	}
	at := func(location string) string {
		return "dims: 2 data_type: 2 data_location: 1" + entry("location", location)
	}
	for _, c := range []struct {
		weights []string
		want    string
	}{
		{[]string{at("sub/data")}, "uint8[2] [1 2]"},
		{[]string{at("./near") + entry("offset", "1") + entry("length", "2")}, "uint8[2] [2 3]"},
		{[]string{at("sub/data"), at("sub/../sub/data")}, "uint8[2] [1 2]"},
		{[]string{at("sub/data"), at("sub/data") + entry("offset", "1")}, "overlap"},
		{[]string{at("sub/data") + entry("offset", "2")}, "too few"},
		{[]string{at("sub/data") + entry("offset", "9223372036854775807")}, "too few"},
		{[]string{at("sub/data") + " dims: 1000000000"}, "too few"},
		{[]string{at("sub/data") + entry("offset", "-1")}, "the offset"},
		{[]string{at("sub/data") + entry("length", "3")}, "the length"},
		{[]string{at("sub")}, "not a regular file"},
		{[]string{at("absent")}, `"absent"`},
		{[]string{at("")}, "inside the model's folder"},
		{[]string{at("../other")}, "inside the model's folder"},
		{[]string{at(filepath.Join(outside, "other"))}, "inside the model's folder"},
		{[]string{at("away")}, "inside the model's folder"},
		{[]string{at("up/other")}, "inside the model's folder"},
	} {
		path := filepath.Join(folder, "model.onnx")
		if err := os.WriteFile(path, withWeight(t, c.weights...), 0o600); err != nil {
			t.Fatal(err)
		}
		m, err := Load(path)
		if got := outcome(t, m, err); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s, want %s", c.weights, got, c.want)
		}
	}
}

// A Hugging Face cache keeps every file in one folder of blobs, and a model's folder holds only links.
func TestLinksIntoOneFolderOfBlobs(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, folder := range []string{"blobs/sub", "snapshots/main"} {
		if err := os.MkdirAll(folder, 0o700); err != nil {
			t.Fatal(err)
		}
	}
	err := errors.Join(os.Symlink("../../blobs/model", "snapshots/main/model.onnx"), os.Symlink("snapshots/main", "latest"))
	for link, target := range map[string]string{"data": "blobs/data", "deeper": "blobs/sub/data", "away": "other"} {
		err = errors.Join(err, os.WriteFile(target, []byte{1, 2}, 0o600), os.Symlink("../../"+target, "snapshots/main/"+link))
	}
	if err = errors.Join(err, os.Symlink("data", "snapshots/main/twin")); err != nil {
		t.Fatal(err)
	}
	for locations, want := range map[string]string{
		"data": "uint8[2] [1 2]", "data twin": "overlap", "deeper": "leads out", "away": "leads out", "../../blobs/data": "inside",
	} {
		weights := mapped(strings.Fields(locations), func(location string) string {
			return "dims: 2 data_type: 2 data_location: 1" + entry("location", location)
		})
		if err := os.WriteFile("blobs/model", withWeight(t, weights...), 0o600); err != nil {
			t.Fatal(err)
		}
		for _, path := range []string{"snapshots/main/model.onnx", "latest/model.onnx", must(filepath.Abs("latest/model.onnx"))(t)} {
			m, err := Load(path)
			if got := outcome(t, m, err); !strings.Contains(got, want) {
				t.Errorf("%s in %s: got %s, want %s", locations, path, got, want)
			}
		}
	}
}

func TestNodesMayBeInAnyOrder(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 6))
	for range 20 {
		file := sketch(18, "input s INT64 1; k = Abs s; a = ConstantOfShape k; b = Exp a; c,d = Split b num_outputs=2; e = Add c c; y = Sub d e")
		nodes := file.Graph.Node
		rng.Shuffle(len(nodes), func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] })
		if got, err := runOnce(t, must(Parse(encode(t, file)))(t), tensors{"s": tensor.Of([]int{-4})}); got != "float32[2] [-1 -1]" {
			t.Fatalf("%v: got %s, %v", nodes, got, err)
		}
	}
	for _, text := range []string{"y = Neg y", "a = Neg b; b = Add a 1.; y = Neg b"} {
		if _, err := runOnce(t, parsed(t, 18, text), nil); !errors.Is(err, ErrFormat) || !strings.Contains(err.Error(), "cycle") {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestWeightsAreHeldOnce(t *testing.T) {
	const count, size = 1 << 20, 2 * 4 << 20
	raw := func(name string) *schema.Tensor {
		return &schema.Tensor{Name: &name, DataType: typeNumber("FLOAT"), Dims: []int64{count}, RawData: make([]byte, 4*count)}
	}
	file := sketch(18, "input i INT64 *; c = Constant; a = Gather c i; b = Gather w i; y = Add a b")
	file.Graph.Initializer = append(file.Graph.Initializer, raw("w"))
	file.Graph.Node[0].Attribute = []*schema.Attribute{{Name: new("value"), T: raw("")}}
	path := filepath.Join(t.TempDir(), "model.onnx")
	if err := os.WriteFile(path, encode(t, file), 0o600); err != nil {
		t.Fatal(err)
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	r := newRunner(t, must(Load(path))(t))
	for n := range 3 { // each needs an import of its own
		must(r.Run(t.Context(), tensors{"i": tensor.Of(span(0, n+1))}))(t)
	}
	if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > size*3/2 {
		t.Errorf("%d bytes of weights took %d", size, after.TotalAlloc-before.TotalAlloc)
	}
}

// FuzzWire holds the streaming decoder to protobuf's own.
func FuzzWire(f *testing.F) {
	large := sketch(18, "c = Constant; y = Add c [1.]")
	large.Graph.Initializer[0].FloatData = make([]float32, largeField)
	large.Graph.Node[0].Attribute = []*schema.Attribute{{T: &schema.Tensor{RawData: slices.Repeat([]byte{1, 2}, largeField)}}}
	f.Add(encode(f, large))
	f.Add(slices.Repeat(encode(f, large), 2))
	f.Add(encode(f, large)[:2*largeField])
	f.Add(must(os.ReadFile("testdata/mlp_digits/model.onnx"))(f))
	f.Fuzz(func(t *testing.T, data []byte) {
		var got, want schema.Model
		r := newWireReader(bytes.NewReader(data), len(data))
		err := errors.Join(r.readMessage(got.ProtoReflect(), len(data), 0), r.reads.Wait())
		wantErr := proto.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(data, &want)
		// ONNX has no groups, and the streaming decoder refuses one of any length.
		mayHaveGroup := slices.ContainsFunc(data, func(b byte) bool { return b&7 == 3 })
		if err == nil && (wantErr != nil || !proto.Equal(&got, &want)) || err != nil && wantErr == nil && !mayHaveGroup {
			t.Errorf("the decoders differ: %v, %v", err, wantErr)
		}
	})
}
