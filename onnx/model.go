package onnx

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"slices"

	"github.com/tadpole/tadpole/onnx/internal/schema"
	"github.com/tadpole/tadpole/tensor"
)

const (
	newestOpset = 27
	// maxFileBytes is protobuf's own limit. Larger models keep their weights in external data.
	maxFileBytes = math.MaxInt32
)

// Model is a loaded ONNX model. It does not change, and any number of goroutines may use it.
// The graphs that it is imported into share its weights.
type Model struct {
	opset int
	// nodes has each node after those that it reads, and no calls of the model's functions, unless there is a fault.
	nodes []*schema.Node
	fault error
	// inlinedOpsets holds the version of the standard ops for the nodes that came from a function.
	inlinedOpsets map[*schema.Node]int
	// producer holds the node that makes each value, and readers how often a node or an output reads it.
	producer map[string]*schema.Node
	readers  map[string]int
	// inputs includes those that have a weight as their default.
	inputs, outputs, weights []Value
	weightNamed              map[string]*schema.Tensor
	// tensors holds the elements of each weight and tensor attribute whose dtype is supported.
	// For integers of less than a byte it holds a vector of their bytes.
	tensors   map[*schema.Tensor]*tensor.Tensor
	subgraphs map[*schema.Graph]*subgraph
}

var errNoModel = errors.New("onnx: the model is nil, or did not come from Load or Parse")

func (m *Model) loaded() bool { return m != nil && m.outputs != nil }

// Load reads a model file and its external data, which must lie inside the file's folder. If the model is a link,
// its data may also be links into the folder that it leads to, as in a Hugging Face cache.
// It accepts any ops, so that a model can be inspected; [Model.Import] lists those that it lacks.
func Load(path string) (*Model, error) {
	info, err := os.Stat(path) // opening a pipe would block
	switch {
	case err != nil:
		return nil, fmt.Errorf("onnx: %w", err)
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("onnx: %s is not a regular file", path)
	case info.Size() > maxFileBytes:
		return nil, fmt.Errorf("onnx: %s: %w", path, malformed("it has %d bytes, and protobuf's limit is 2 GiB", info.Size()))
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("onnx: %w", err)
	}
	m, err := parse(file, int(info.Size()), path)
	if err = errors.Join(err, file.Close()); err != nil {
		return nil, fmt.Errorf("onnx: %s: %w", path, err)
	}
	return m, nil
}

// Parse is like [Load] for a model in memory, which can have no external data. It does not keep data.
func Parse(data []byte) (*Model, error) {
	m, err := parse(bytes.NewReader(data), len(data), "")
	if err != nil {
		return nil, fmt.Errorf("onnx: %w", err)
	}
	return m, nil
}

// parse reads size bytes from source. The path is empty for a model that has no file.
func parse(source io.ReaderAt, size int, path string) (*Model, error) {
	const lfsStart = "version https://git-lfs"
	r := newWireReader(source, size)
	if start, _ := r.Peek(len(lfsStart)); string(start) == lfsStart {
		return nil, malformed("it is a Git LFS pointer; fetch the file with git lfs pull")
	}
	var file schema.Model
	if err := cmp.Or(r.readMessage(file.ProtoReflect(), size, 0), r.reads.Wait()); err != nil {
		if _, unreadable := errors.AsType[*fs.PathError](err); unreadable {
			return nil, err
		}
		return nil, malformed("the file is cut short, or is not ONNX (%v)", err)
	}
	g := file.GetGraph()
	if g == nil {
		return nil, malformed("the file holds no graph")
	}
	opset, err := opsetOf(&file)
	if err != nil {
		return nil, err
	}
	m := &Model{
		opset:       opset,
		weightNamed: map[string]*schema.Tensor{},
		subgraphs:   map[*schema.Graph]*subgraph{},
		tensors:     map[*schema.Tensor]*tensor.Tensor{},
	}
	m.nodes, m.inlinedOpsets, m.fault = inline(append(sparseConstants(g), g.Node...), file.Functions)
	m.link(g)
	if err := m.readTensors(g, m.linkSubgraphs(m.nodes), path); err != nil {
		return nil, err
	}
	if err := m.describe(g); err != nil {
		return nil, err
	}
	return m, nil
}

func isStandard(domain string) bool { return domain == "" || domain == "ai.onnx" }

// opsetOf returns the version of the standard ops, or 0 if the model uses only those of other domains.
func opsetOf(file *schema.Model) (int, error) {
	const firstIRWithOpsets = 3
	if len(file.OpsetImport) == 0 {
		if version := file.GetIrVersion(); version > 0 && version < firstIRWithOpsets {
			return 1, nil
		}
		return 0, malformed("the file names no opset, so it may be cut short")
	}
	return standardOpset(file.OpsetImport), nil
}

func standardOpset(imports []*schema.Opset) int {
	var version int64
	for _, opset := range imports {
		if isStandard(opset.GetDomain()) {
			version = max(version, opset.GetVersion())
		}
	}
	return clamped(version)
}

// opsetAt returns the version of the standard ops that holds for a node.
func (m *Model) opsetAt(n *schema.Node) int { return cmp.Or(m.inlinedOpsets[n], m.opset) }

// sparseConstants returns a Constant node for each sparse initializer.
func sparseConstants(g *schema.Graph) []*schema.Node {
	return mapped(g.SparseInitializer, func(sparse *schema.SparseTensor) *schema.Node {
		return constantNode(sparse.GetValues().GetName(), &schema.Attribute{Name: new("sparse_value"), SparseTensor: sparse})
	})
}

func constantNode(name string, value *schema.Attribute) *schema.Node {
	return &schema.Node{Name: &name, OpType: new("Constant"), Output: []string{name}, Attribute: []*schema.Attribute{value}}
}

func (m *Model) readTensors(g *schema.Graph, nodes []*schema.Node, path string) (err error) {
	stored := slices.Clone(g.Initializer)
	for _, n := range nodes {
		for _, a := range n.Attribute {
			stored = append(stored, a.T, a.SparseTensor.GetValues(), a.SparseTensor.GetIndices())
		}
	}
	files := externalFiles{model: path, reads: newReads()}
	defer func() { err = cmp.Or(err, files.reads.Wait()) }()
	for _, t := range stored {
		switch packed := packedTypeOf(t); {
		case t == nil || m.tensors[t] != nil: // each call of a function shares its tensors
			continue
		case packed.bits != 0:
			m.tensors[t], err = decodePacked(t, packed, &files)
		case dtypeOf(t.GetDataType()) != 0:
			m.tensors[t], err = decode(t, &files)
		}
		if err != nil {
			return fmt.Errorf("tensor %q: %w", t.GetName(), err)
		}
		t.RawData, t.FloatData, t.DoubleData, t.Int32Data, t.Int64Data, t.Uint64Data = nil, nil, nil, nil, nil, nil
	}
	return nil
}

// Opset returns the version of ONNX's standard ops that the model uses.
func (m *Model) Opset() int { return m.opset }

// Inputs returns the inputs that a run must feed, in the file's order. It leaves out those that have a weight
// as their default, which may still be fed by name.
func (m *Model) Inputs() []Value {
	return slices.DeleteFunc(cloneValues(m.inputs), func(v Value) bool { return m.weightNamed[v.Name] != nil })
}

// Outputs returns the outputs as the file declares them, in its order.
func (m *Model) Outputs() []Value { return cloneValues(m.outputs) }

// Weights returns the model's initializers, in the file's order.
func (m *Model) Weights() []Value { return cloneValues(m.weights) }

func malformed(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrFormat, fmt.Sprintf(format, args...))
}

func unsupported(format string, args ...any) error {
	return fmt.Errorf("%w: %s", errors.ErrUnsupported, fmt.Sprintf(format, args...))
}

// clamped narrows v where an int has 32 bits. The ends of int64 mean "to the end" in a Slice, and still do.
func clamped(v int64) int { return int(max(min(v, math.MaxInt), math.MinInt)) }

func clampedAll(list []int64) []int { return mapped(list, clamped) }

func mapped[From, To any](list []From, f func(From) To) []To {
	result := make([]To, len(list))
	for i, v := range list {
		result[i] = f(v)
	}
	return result
}
