package array

import (
	"context"
	"slices"
	"strings"
	"unsafe"
)

// alignment is a cache line, and the width of the widest vector.
const alignment = 64

// room is the memory that an array may reuse, because neither the caller nor a view lent it.
type room struct {
	// owner is the array that the room belongs to. A copy of that array has no right to it.
	owner    *Array
	elements []byte
	layout   []int
}

// New returns a dense array of zeros, aligned to 64 bytes. It copies dims, which must satisfy Fits.
func New(dtype uint8, width int, dims []int) Array {
	layout := RowMajor(slices.Clone(dims))
	return Array{Data: start(allocateZeros(layout.Len() * width)), Type: dtype, Width: width, Layout: layout}
}

// Prepare makes a the destination of a result, whose dims must satisfy Fits.
//
// An array that has the dtype and shape stays as it is. Any other becomes dense, with undefined
// contents, in storage of its own; it allocates only when that storage is too small, as Allocate does.
// It returns the bytes that it allocated.
func (a *Array) Prepare(ctx context.Context, dtype uint8, width int, dims []int) (allocated int) {
	if a.Err == nil && a.Type == dtype && slices.Equal(a.Dims, dims) {
		return 0
	}
	a.describe(dtype, width, dims)
	if bytes := a.Len() * width; bytes > len(a.room.elements) {
		a.room.elements, allocated = Allocate(ctx, bytes), bytes
	}
	a.Data = start(a.room.elements)
	return allocated
}

// Repoint makes a a dense view of the caller's memory. It allocates only for a first or a higher rank.
func (a *Array) Repoint(data unsafe.Pointer, dtype uint8, width int, dims []int) {
	a.describe(dtype, width, dims)
	a.Data = data
	// The caller may still hold an earlier result that lies there.
	a.room.elements = nil
}

// Adopt makes a copy of the layout that a later Repoint or Prepare can reuse.
func (a *Array) Adopt() {
	strides := a.Strides
	a.describe(a.Type, a.Width, a.Dims)
	copy(a.Strides, strides)
}

// describe gives a the dtype and the dense layout of dims.
func (a *Array) describe(dtype uint8, width int, dims []int) {
	const usualRank = 4
	if a.room.owner != a {
		a.room = room{owner: a}
	}
	rank := len(dims)
	if len(a.room.layout) < 2*rank {
		a.room.layout = make([]int, 2*max(rank, usualRank))
	}
	a.Dims, a.Strides = a.room.layout[:rank:rank], a.room.layout[rank:2*rank:2*rank]
	copy(a.Dims, dims)
	a.pack()
	a.Type, a.Width, a.Err = dtype, width, nil
}

// Allocate returns memory with undefined contents, aligned to 64 bytes. It takes little time whatever the size:
// it does not clear the memory, and once the context ends it stops preparing huge pages.
func Allocate(ctx context.Context, bytes int) []byte {
	const slowToClear = 1 << 15
	if bytes < slowToClear {
		return allocateZeros(bytes)
	}
	// make would clear memory that the heap has used before, which nothing can interrupt. A Builder does not,
	// and its string is only the way to the address of its buffer.
	var b strings.Builder
	b.Grow(bytes + alignment - 1)
	b.WriteByte(0)
	block := unsafe.Slice(unsafe.StringData(b.String()), b.Cap())
	adviseHuge(ctx, block)
	return aligned(block, bytes)
}

func allocateZeros(bytes int) []byte {
	if bytes == 0 {
		return nil
	}
	block := make([]byte, bytes+alignment-1)
	adviseHuge(context.Background(), block)
	return aligned(block, bytes)
}

func aligned(block []byte, bytes int) []byte {
	skip := int(-uintptr(start(block)) % alignment)
	return block[skip : skip+bytes]
}

func start(block []byte) unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(block)) }
