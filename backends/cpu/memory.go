package cpu

import (
	"context"
	"slices"
	"unsafe"

	"github.com/tadpole/tadpole/internal/array"
	"github.com/tadpole/tadpole/internal/device"
)

// A block is aligned memory that grows on demand, and loses its contents when it does.
type block struct {
	data  unsafe.Pointer
	bytes int
}

// reserve returns at least so many bytes, with undefined contents.
func (b *block) reserve(ctx context.Context, bytes int) unsafe.Pointer {
	if b.data == nil || bytes > b.bytes {
		b.discard()
		// Go allows no pointer just past an allocation, which is where an empty buffer at the end would start.
		const padding = 64
		b.data, b.bytes = unsafe.Pointer(&array.Allocate(ctx, bytes+padding)[0]), bytes
	}
	return b.data
}

// discard empties the block, and does not leave a large one to swell the process until the next collection.
func (b *block) discard() {
	array.Discard(unsafe.Slice((*byte)(b.data), b.bytes))
	*b = block{}
}

// variable is a variable's memory.
type variable struct{ block }

func (s *session) Alloc(ctx context.Context, bytes int) (device.Memory, error) {
	v := &variable{}
	v.reserve(ctx, bytes)
	return v, nil
}

func (v *variable) Write(ctx context.Context, from *array.Array) error {
	to := v.shapedLike(from)
	if !from.Dense() {
		array.Copy(to, from)
		return nil
	}
	const bytesPerCheck = 4 << 20 // about a millisecond
	rest := to.Bytes()
	for chunk := range slices.Chunk(from.Bytes(), bytesPerCheck) {
		if err := ctx.Err(); err != nil {
			return err
		}
		rest = rest[copy(rest, chunk):]
	}
	return nil
}

func (v *variable) Read(into *array.Array) error {
	array.Copy(into, v.shapedLike(into))
	return nil
}

func (v *variable) Free() { v.block = block{} }

func (v *variable) shapedLike(a *array.Array) *array.Array {
	return &array.Array{Data: v.data, Type: a.Type, Width: a.Width, Layout: array.RowMajor(a.Dims)}
}
