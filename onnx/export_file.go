package onnx

import (
	"bufio"
	"encoding/binary"
	"io"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/tadpole/tadpole/internal/array"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/onnx/internal/schema"
	"github.com/tadpole/tadpole/tensor"
)

// The versions that Export writes. Opset 20 is the first with Gelu, and came with version 9 of the IR.
const (
	exportOpset     = 20
	exportIRVersion = 9
)

// The numbers of the fields that are framed by hand.
const (
	modelProducerField    = 2
	modelGraphField       = 7
	graphNameField        = 2
	graphInitializerField = 5
	tensorRawDataField    = 9
)

// An exportedFile is the bytes of a model, in pieces. The weights' pieces are the tensors' own memory,
// which proto.Marshal would copy.
type exportedFile struct{ pieces [][]byte }

func (f *exportedFile) writeTo(w io.Writer) error {
	buffered := bufio.NewWriter(w)
	for _, piece := range f.pieces {
		_, _ = buffered.Write(piece) // Flush returns the first error
	}
	return buffered.Flush()
}

func (e *exporter) encode() (*exportedFile, error) {
	model, err := proto.Marshal(&schema.Model{
		IrVersion:   new(int64(exportIRVersion)),
		OpsetImport: []*schema.Opset{{Domain: new(""), Version: new(int64(exportOpset))}},
	})
	if err != nil {
		return nil, err
	}
	nodes, err := proto.Marshal(e.graph)
	if err != nil {
		return nil, err
	}
	graph := append(delimited(graphNameField, []byte("main")), nodes)
	for _, w := range e.weights {
		dims := mapped(w.value.Shape(), func(n int) int64 { return int64(n) })
		header, err := proto.Marshal(&schema.Tensor{Name: &w.name, DataType: new(int32(dataTypeNumber(w.value.DType()))), Dims: dims})
		if err != nil {
			return nil, err
		}
		stored := append([][]byte{header}, delimited(tensorRawDataField, littleEndian(w.value))...)
		graph = append(graph, delimited(graphInitializerField, stored...)...)
	}
	pieces := slices.Concat([][]byte{model}, delimited(modelProducerField, []byte("Tadpole")), delimited(modelGraphField, graph...))
	if size := totalLength(pieces); size > maxFileBytes {
		return nil, tooLargeToExport(float64(size))
	}
	return &exportedFile{pieces}, nil
}

func tooLargeToExport(size float64) error {
	return unsupported("the model takes %.0f bytes or more, and protobuf's limit is 2 GiB", size)
}

// delimited returns the pieces of a field whose contents are the given pieces.
func delimited(field protowire.Number, contents ...[]byte) [][]byte {
	header := protowire.AppendVarint(protowire.AppendTag(nil, field, protowire.BytesType), totalLength(contents))
	return append([][]byte{header}, contents...)
}

func totalLength(pieces [][]byte) (total uint64) {
	for _, piece := range pieces {
		total += uint64(len(piece))
	}
	return total
}

// littleEndian returns a dense tensor's elements as a file holds them.
func littleEndian(t *tensor.Tensor) []byte {
	data := ir.ArrayOf(t).Bytes()
	if binary.NativeEndian.Uint16([]byte{1, 0}) == 1 {
		return data
	}
	swapped := newArray(t.DType(), []int{array.Count(t.Shape())})
	copy(swapped.Bytes(), data)
	return ir.ArrayOf(fromLittleEndian(swapped)).Bytes()
}

func dataTypeNumber(t tensor.DType) int {
	return slices.IndexFunc(dataTypes, func(d dataType) bool { return d.dtype == t })
}
