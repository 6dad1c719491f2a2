package simd

import (
	"fmt"

	"github.com/tadpole/tadpole/kernels/internal/simd/machine"
	"github.com/tadpole/tadpole/tensor"
)

// LoadTransposed reads some adjacent numbers from each row. Result j has element j of row i in lane i.
// It finishes with a row before it starts the next, since rows a page apart evict each other from the cache.
func (b *Builder) LoadTransposed(t tensor.DType, rows []Mem, cols int) []Vec {
	if t == tensor.Bool || cols < 1 {
		panic(fmt.Sprintf("simd: cannot transpose %d columns of %v", cols, t))
	}
	if t.Size() >= 4 {
		return b.transposeLanes(t, rows, cols*t.Size())
	}
	// Narrow elements move in words, and are then shifted out of them.
	words, columns := b.transposeLanes(tensor.Uint32, rows, cols*t.Size()), make([]Vec, cols)
	for j := range columns {
		offset := j * t.Size()
		columns[j] = b.wrap(b.shiftBy(machine.ShiftRight, words[offset/4], uint64(offset%4*8)).as(t))
	}
	return columns
}

// transposeLanes is LoadTransposed for 32- or 64-bit elements, of which the last may be cut short.
func (b *Builder) transposeLanes(t tensor.DType, rows []Mem, bytes int) []Vec {
	n, size := b.checkLanes(len(rows)), t.Size()
	cols := (bytes + size - 1) / size
	side, perPart := chunkBytes/size, b.vectorBytes/size
	// For each part and each side columns, side registers whose chunks of one index hold side successive rows.
	squares := make([][2][4]machine.Value, (cols+side-1)/side)
	for i, row := range rows {
		for group := range squares {
			square, first := &squares[group][i/perPart], group*side
			chunk := b.loadBytes(row.address().Plus(first*size), min(chunkBytes, bytes-first*size))
			if i%perPart == 0 { // so that missing rows are something
				*square = [4]machine.Value{chunk, chunk, chunk, chunk}
			}
			square[i%side] = b.withChunk(square[i%side], chunk, i%perPart/side)
		}
	}
	columns := make([]Vec, 0, cols)
	for _, parts := range squares {
		for part := range (len(rows) + perPart - 1) / perPart {
			parts[part] = b.transposeSquares(parts[part], side)
		}
		for j := range min(side, cols-len(columns)) {
			columns = append(columns, b.each(t, uint8(size), n, func(part int) machine.Value { return parts[part][j] }))
		}
	}
	return columns
}

// StoreTransposed undoes LoadTransposed for 32- and 64-bit elements: it writes lane i of each column to adjacent elements of row i.
func (b *Builder) StoreTransposed(columns []Vec, rows []Mem) {
	size := columns[0].t.Size()
	side, perPart := chunkBytes/size, b.vectorBytes/size
	for first := 0; first < len(columns); first += side {
		width := min(side, len(columns)-first)
		var squares [4]machine.Value
		for i, row := range rows {
			if i%perPart == 0 {
				for j := range side {
					squares[j] = columns[first+min(j, width-1)].parts[i/perPart]
				}
				squares = b.transposeSquares(squares, side)
			}
			chunk := squares[i%side]
			if index := i % perPart / side; index != 0 {
				chunk = b.selector.Chunk(chunk, index)
			}
			b.storeBytes(chunk, row.address().Plus(first*size), width*size)
		}
	}
}

func (b *Builder) transposeSquares(r [4]machine.Value, side int) [4]machine.Value {
	zip := func(t tensor.DType, x, y machine.Value) (low, high machine.Value) {
		return b.selector.Apply(machine.ZipLow, t, x, y, machine.None), b.selector.Apply(machine.ZipHigh, t, x, y, machine.None)
	}
	if side == 2 {
		r[0], r[1] = zip(tensor.Float64, r[0], r[1])
		return r
	}
	topLeft, topRight := zip(tensor.Float32, r[0], r[1])
	bottomLeft, bottomRight := zip(tensor.Float32, r[2], r[3])
	r[0], r[1] = zip(tensor.Float64, topLeft, bottomLeft)
	r[2], r[3] = zip(tensor.Float64, topRight, bottomRight)
	return r
}
