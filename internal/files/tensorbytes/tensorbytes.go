// Package tensorbytes moves a tensor's elements between memory and the bytes that files hold.
package tensorbytes

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"math/bits"
	"slices"
	"unsafe"

	"github.com/tadpole/tadpole/internal/array"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/tensor"
)

// HostIsBigEndian is this machine's byte order.
var HostIsBigEndian = binary.NativeEndian.Uint16([]byte{0, 1}) == 1

// Size returns the bytes in a tensor, or why no tensor has the shape.
func Size(dtype tensor.DType, shape []int) (int64, error) {
	switch {
	case len(shape) > array.MaxRank:
		return 0, fmt.Errorf("rank %d is above the limit of %d", len(shape), array.MaxRank)
	case len(shape) > 0 && slices.Min(shape) < 0:
		return 0, fmt.Errorf("shape %v has a negative length", shape)
	case !array.Fits(shape, dtype.Size()):
		return 0, fmt.Errorf("the size of shape %v overflows an int", shape)
	}
	return int64(array.Count(shape) * dtype.Size()), nil
}

// Read reads row-major elements straight into a new tensor, whose shape has passed Size.
// Every Bool that is not 0 becomes 1, as Go and the kernels require.
func Read(r io.Reader, dtype tensor.DType, shape []int, bigEndian bool) (*tensor.Tensor, error) {
	a := array.New(uint8(dtype), dtype.Size(), shape)
	data := a.Bytes()
	if _, err := io.ReadFull(r, data); err != nil {
		return nil, err
	}
	if dtype == tensor.Bool {
		for i, b := range data {
			data[i] = min(b, 1)
		}
	}
	if bigEndian != HostIsBigEndian {
		swapBytes(&a)
	}
	return ir.TensorOf(a), nil
}

// Write writes the elements of a sound tensor, row-major and little-endian.
// A view goes through a buffer of bounded size, however many elements it stands for.
func Write(w io.Writer, t *tensor.Tensor) error {
	var buffer array.Array
	return write(w, t, &buffer)
}

func write(w io.Writer, t *tensor.Tensor, buffer *array.Array) error {
	const bufferBytes = 4 << 20
	a := ir.ArrayOf(t)
	size := a.Len() * a.Width
	switch {
	case a.Dense() && !HostIsBigEndian:
	case size <= bufferBytes:
		buffer.Prepare(context.Background(), a.Type, a.Width, a.Dims)
		array.Copy(buffer, a)
		if a = buffer; HostIsBigEndian {
			swapBytes(a)
		}
	default:
		axis := slices.IndexFunc(a.Dims, func(d int) bool { return d > 1 })
		length := a.Dims[axis]
		band := max(1, bufferBytes/(size/length))
		for start := 0; start < length; start += band {
			if err := write(w, t.Slice(axis, start, min(start+band, length)), buffer); err != nil {
				return err
			}
		}
		return nil
	}
	_, err := w.Write(a.Bytes())
	return err
}

func swapBytes(dense *array.Array) {
	switch dense.Width {
	case 2:
		swapEach(dense, bits.ReverseBytes16)
	case 4:
		swapEach(dense, bits.ReverseBytes32)
	case 8:
		swapEach(dense, bits.ReverseBytes64)
	}
}

func swapEach[T uint16 | uint32 | uint64](dense *array.Array, swap func(T) T) {
	words := unsafe.Slice((*T)(dense.Data), dense.Len())
	for i, word := range words {
		words[i] = swap(word)
	}
}
