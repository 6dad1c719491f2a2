package suite

import (
	"bytes"
	"errors"
	"unsafe"

	"github.com/tadpole/tadpole/internal/array"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/testing/naive"
	"github.com/tadpole/tadpole/internal/testing/suite/sample"
	"github.com/tadpole/tadpole/tensor"
)

// poison fills memory that holds no element. Repeated, it is an ordinary number of every dtype but Bool.
const poison = 0x5b

// tooLongToWatch is the extent from which the gaps in a tensor are left alone, so that they take no memory.
const tooLongToWatch = 1 << 26

func fillWithPoison(memory []byte) {
	for done := copy(memory, []byte{poison}); done < len(memory); done *= 2 {
		copy(memory[done:], memory[:done])
	}
}

// placed is a tensor that lies against a guard page.
type placed struct {
	*tensor.Tensor
	memory []byte
	free   func() error
	// before is the memory as it was when the run began.
	before []byte
}

// place returns a tensor that holds value, or poison if that is nil.
func place(t tensor.DType, p sample.Placement, value *naive.Value) (*placed, error) {
	low, high, width := 0, -1, t.Size()
	if p.Len() > 0 {
		low, high = p.Reach()
	}
	size := (high - low + 1) * width
	memory, free, err := guarded(size + (p.Skip+1)*width)
	if err != nil {
		return nil, err
	}
	first := p.Skip * width
	if p.AtEnd && size > 0 {
		first = len(memory) - size
	}
	a := array.Array{Data: unsafe.Pointer(&memory[first-low*width]), Type: uint8(t), Width: width, Layout: p.Clone()}
	view := ir.TensorOf(a)
	if size >= tooLongToWatch {
		memory = memory[:0]
	}
	fillWithPoison(memory)
	if value != nil {
		value.Write(view)
	}
	return &placed{view, memory, free, bytes.Clone(memory)}, nil
}

func (p *placed) checkUnchanged() error {
	if !bytes.Equal(p.memory, p.before) {
		return errors.New("memory was written that belongs to no result")
	}
	return nil
}

func denseCopy(t *tensor.Tensor) *tensor.Tensor {
	from := ir.ArrayOf(t)
	result := ir.TensorOf(array.New(from.Type, from.Width, t.Shape()))
	array.Copy(ir.ArrayOf(result), from)
	return result
}

// collect returns a copy of a destination's elements, puts poison back, and checks the gaps between them.
func (p *placed) collect() (*tensor.Tensor, error) {
	result := denseCopy(p.Tensor)
	a, element := ir.ArrayOf(p.Tensor), uint64(poison*0x0101010101010101)
	array.Copy(a, &array.Array{
		Data:   unsafe.Pointer(&element),
		Width:  a.Width,
		Layout: array.Layout{Dims: a.Dims, Strides: make([]int, len(a.Dims))},
	})
	return result, p.checkUnchanged()
}
