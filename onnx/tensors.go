package onnx

import (
	"encoding/binary"
	"slices"
	"strconv"
	"unsafe"

	"github.com/x448/float16"

	"github.com/tadpole/tadpole/internal/array"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/onnx/internal/schema"
	"github.com/tadpole/tadpole/tensor"
)

type dataType struct {
	name  string
	dtype tensor.DType
}

// dataTypes holds ONNX's element types at their numbers.
var dataTypes = []dataType{
	{"UNDEFINED", 0}, {"FLOAT", tensor.Float32}, {"UINT8", tensor.Uint8}, {"INT8", tensor.Int8},
	{"UINT16", tensor.Uint16}, {"INT16", tensor.Int16}, {"INT32", tensor.Int32}, {"INT64", tensor.Int64},
	{"STRING", 0}, {"BOOL", tensor.Bool}, {"FLOAT16", tensor.Float16}, {"DOUBLE", tensor.Float64},
	{"UINT32", tensor.Uint32}, {"UINT64", tensor.Uint64}, {"COMPLEX64", 0}, {"COMPLEX128", 0},
	{"BFLOAT16", tensor.BFloat16}, {"FLOAT8E4M3FN", 0}, {"FLOAT8E4M3FNUZ", 0}, {"FLOAT8E5M2", 0},
	{"FLOAT8E5M2FNUZ", 0}, {"UINT4", 0}, {"INT4", 0}, {"FLOAT4E2M1", 0}, {"FLOAT8E8M0", 0}, {"UINT2", 0}, {"INT2", 0},
}

func dataTypeOf(number int) dataType {
	if number < 0 || number >= len(dataTypes) {
		return dataType{name: "number " + strconv.Itoa(number)}
	}
	return dataTypes[number]
}

func dtypeOf(number int32) tensor.DType { return dataTypeOf(int(number)).dtype }

// decode returns the elements of a tensor whose dtype is supported. It allocates only once it has seen them all,
// and takes over the memory of those that are large.
func decode(t *schema.Tensor, files *externalFiles) (*tensor.Tensor, error) {
	dtype, dims := dtypeOf(t.GetDataType()), clampedAll(t.Dims)
	if err := checkDims(dims, dtype); err != nil {
		return nil, err
	}
	const external = 1
	if t.GetDataLocation() == external {
		return files.read(t.ExternalData, dtype, dims)
	}
	if len(t.RawData) > 0 {
		if want := array.Count(dims) * dtype.Size(); len(t.RawData) != want {
			return nil, malformed("%v%v takes %d bytes, but there are %d", dtype, dims, want, len(t.RawData))
		}
		return fromLittleEndian(adopted(t.RawData, dtype, dims)), nil
	}
	switch dtype {
	case tensor.Float32:
		return fromList[float32](t.FloatData, dtype, dims)
	case tensor.Float64:
		return fromList[float64](t.DoubleData, dtype, dims)
	case tensor.Int64:
		return fromList[int64](t.Int64Data, dtype, dims)
	case tensor.Uint64:
		return fromList[uint64](t.Uint64Data, dtype, dims)
	case tensor.Uint32:
		return fromList[uint32](t.Uint64Data, dtype, dims)
	case tensor.Int32:
		return fromList[int32](t.Int32Data, dtype, dims)
	case tensor.Int16, tensor.Uint16, tensor.Float16, tensor.BFloat16: // the list holds the bits of halves
		return fromList[uint16](t.Int32Data, dtype, dims)
	case tensor.Bool:
		return fromList[uint8](mapped(t.Int32Data, func(v int32) uint32 { return min(uint32(v), 1) }), dtype, dims)
	default:
		return fromList[uint8](t.Int32Data, dtype, dims)
	}
}

func checkDims(dims []int, dtype tensor.DType) error {
	if len(dims) > array.MaxRank {
		return unsupported("rank %d is over the limit of %d", len(dims), array.MaxRank)
	}
	if slices.ContainsFunc(dims, func(n int) bool { return n < 0 }) || !array.Fits(dims, dtype.Size()) {
		return malformed("the shape %v is negative or overflows", dims)
	}
	return nil
}

// decodePacked returns the bytes of a tensor of integers that are narrower than one, as a vector.
func decodePacked(t *schema.Tensor, packed integerType, files *externalFiles) (*tensor.Tensor, error) {
	const uint8Number = 2
	dims, perByte := clampedAll(t.Dims), int64(8/packed.bits)
	if err := checkDims(dims, tensor.Int32); err != nil { // which leaves room to round up
		return nil, err
	}
	return decode(&schema.Tensor{
		Dims: []int64{(int64(array.Count(dims)) + perByte - 1) / perByte}, DataType: new(int32(uint8Number)),
		RawData: t.RawData, Int32Data: t.Int32Data, DataLocation: t.DataLocation, ExternalData: t.ExternalData,
	}, files)
}

func newArray(dtype tensor.DType, dims []int) array.Array {
	return array.New(uint8(dtype), dtype.Size(), dims)
}

// adopted returns an array of the elements, which have its size in all. It copies only those that are not aligned.
func adopted[T number](elements []T, dtype tensor.DType, dims []int) array.Array {
	const cacheLine = 64
	a := array.Array{Data: unsafe.Pointer(unsafe.SliceData(elements)), Type: uint8(dtype), Width: dtype.Size(), Layout: array.RowMajor(dims)}
	if len(elements) > 0 && uintptr(a.Data)%cacheLine == 0 {
		return a
	}
	aligned := newArray(dtype, dims)
	copy(unsafe.Slice((*T)(aligned.Data), len(elements)), elements)
	return aligned
}

type number interface {
	uint8 | uint16 | uint32 | uint64 | int32 | int64 | float32 | float64
}

// fromList converts each of a list to Element, which has dtype's width.
func fromList[Element, Listed number](list []Listed, dtype tensor.DType, dims []int) (*tensor.Tensor, error) {
	if want := array.Count(dims); len(list) != want {
		return nil, malformed("%v%v takes %d elements, but there are %d", dtype, dims, want, len(list))
	}
	if same, ok := any(list).([]Element); ok {
		return ir.TensorOf(adopted(same, dtype, dims)), nil
	}
	a := newArray(dtype, dims)
	elements := unsafe.Slice((*Element)(a.Data), len(list))
	for i, v := range list {
		elements[i] = Element(v)
	}
	return ir.TensorOf(a), nil
}

// fromLittleEndian turns a file's bytes into elements, in place.
func fromLittleEndian(a array.Array) *tensor.Tensor {
	data := a.Bytes()
	if tensor.DType(a.Type) == tensor.Bool {
		for i, b := range data {
			data[i] = min(b, 1)
		}
	}
	if binary.NativeEndian.Uint16([]byte{1, 0}) != 1 {
		for element := range slices.Chunk(data, a.Width) {
			slices.Reverse(element)
		}
	}
	return ir.TensorOf(a)
}

// floats returns the elements of a dense tensor of floats.
func floats(t *tensor.Tensor) []float64 {
	switch t.DType() {
	case tensor.Float16:
		return mapped(elements[float16.Float16](t), func(v float16.Float16) float64 { return float64(v.Float32()) })
	case tensor.BFloat16:
		return mapped(elements[tensor.BF16](t), func(v tensor.BF16) float64 { return float64(v.Float32()) })
	case tensor.Float32:
		return mapped(elements[float32](t), func(v float32) float64 { return float64(v) })
	default:
		return elements[float64](t)
	}
}
