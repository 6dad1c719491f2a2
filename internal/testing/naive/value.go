package naive

import (
	"fmt"
	"math"
	"slices"
	"unsafe"

	"github.com/tadpole/tadpole/internal/array"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/tensor"
)

// Value is what a node evaluates to.
type Value struct {
	Type tensor.DType
	Dims []int
	// Elements are in row-major order.
	Elements []Element

	// slack, unless nil, holds how far from each element a correct device may be.
	slack []float64
	// looseZeros says that a zero may have either sign.
	looseZeros bool
	// roundedProducts says that a sum could differ by taking the elements' factors into an FMA.
	roundedProducts bool
}

// unknown is the slack of an element that may be anything. Integers have this slack or none.
var unknown = math.Inf(1)

// New returns a value of zeros.
func New(t tensor.DType, dims []int) *Value {
	return &Value{Type: t, Dims: dims, Elements: make([]Element, array.Count(dims))}
}

// Read returns a copy of a tensor's elements.
func Read(t *tensor.Tensor) *Value {
	v := New(t.DType(), t.Shape())
	eachAddress(t, func(i int, at unsafe.Pointer) {
		var bits uint64
		switch v.Type.Size() {
		case 1:
			bits = uint64(*(*uint8)(at))
		case 2:
			bits = uint64(*(*uint16)(at))
		case 4:
			bits = uint64(*(*uint32)(at))
		default:
			bits = *(*uint64)(at)
		}
		v.Elements[i] = decode(v.Type, bits)
	})
	return v
}

// Write stores the elements in a tensor of the same dtype and shape.
func (v *Value) Write(t *tensor.Tensor) {
	eachAddress(t, func(i int, at unsafe.Pointer) {
		switch bits := encode(v.Type, v.Elements[i]); v.Type.Size() {
		case 1:
			*(*uint8)(at) = uint8(bits)
		case 2:
			*(*uint16)(at) = uint16(bits)
		case 4:
			*(*uint32)(at) = uint32(bits)
		default:
			*(*uint64)(at) = bits
		}
	})
}

// Tensor returns the elements as a new dense tensor.
func (v *Value) Tensor() *tensor.Tensor {
	t := ir.TensorOf(array.New(uint8(v.Type), v.Type.Size(), v.Dims))
	v.Write(t)
	return t
}

// Check returns why a correct device could not have given got for v, or nil if it could.
func (v *Value) Check(got *tensor.Tensor) error {
	if got.DType() != v.Type || !slices.Equal(got.Shape(), v.Dims) {
		return fmt.Errorf("got %v%v, want %v%v", got.DType(), got.Shape(), v.Type, v.Dims)
	}
	var first string
	wrong, elements := 0, Read(got).Elements
	each(v.Dims, func(i int, at []int) {
		if v.allows(i, elements[i]) {
			return
		}
		if wrong++; wrong == 1 {
			first = fmt.Sprintf("at %v got %s, want %s within %g",
				at, elements[i].Text(v.Type), v.Elements[i].Text(v.Type), v.slackAt(i))
		}
	})
	if wrong > 0 {
		return fmt.Errorf("%d of the %d elements of %v%v are wrong: %s", wrong, len(elements), v.Type, v.Dims, first)
	}
	return nil
}

func (v *Value) allows(i int, got Element) bool {
	want, slack := v.Elements[i], v.slackAt(i)
	switch {
	case got == want, slack == unknown:
		return true
	case !isFloat(v.Type):
		return false
	case math.IsNaN(want.Float()):
		return math.IsNaN(got.Float())
	}
	return (slack > 0 || v.looseZeros) && math.Abs(got.Float()-want.Float()) <= slack
}

// Unknown returns the number of elements for which Check accepts anything.
func (v *Value) Unknown() (count int) {
	for _, slack := range v.slack {
		if slack == unknown {
			count++
		}
	}
	return count
}

func (v *Value) slackAt(i int) float64 {
	if v.slack == nil {
		return 0
	}
	return v.slack[i]
}

func (v *Value) set(i int, e Element, slack float64) {
	v.Elements[i] = e
	if slack == 0 && v.slack == nil {
		return
	}
	if v.slack == nil {
		v.slack = make([]float64, len(v.Elements))
	}
	v.slack[i] = slack
}

// each visits the coordinates of a shape in row-major order.
func each(dims []int, visit func(i int, at []int)) {
	at := make([]int, len(dims))
	for i := range array.Count(dims) {
		visit(i, at)
		for axis := len(dims) - 1; axis >= 0; axis-- {
			if at[axis]++; at[axis] < dims[axis] {
				break
			}
			at[axis] = 0
		}
	}
}

func eachAddress(t *tensor.Tensor, visit func(i int, address unsafe.Pointer)) {
	a := ir.ArrayOf(t)
	each(a.Dims, func(i int, at []int) {
		offset := 0
		for axis, coordinate := range at {
			offset += coordinate * a.Strides[axis]
		}
		visit(i, unsafe.Add(a.Data, offset*a.Width))
	})
}

// flat returns the row-major position of coordinates.
func flat(dims, at []int) (position int) {
	for axis, d := range dims {
		position = position*d + at[axis]
	}
	return position
}
