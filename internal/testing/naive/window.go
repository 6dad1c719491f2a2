package naive

import (
	"math"
	"slices"

	"github.com/tadpole/tadpole/internal/ir"
)

// windowCount counts the windows that fit in a length along their ith axis.
func windowCount(w *ir.Window, i, length, taps int) (count int) {
	for count*w.Strides[i]+(taps-1)*w.Dilations[i] < length {
		count++
	}
	return count
}

// tapPosition fills in where the element of an Unfold at the coordinates at lies in its operand.
func tapPosition(w *ir.Window, axes, position, at []int) {
	copy(position, at)
	for i, axis := range axes {
		position[axis] = at[axis]*w.Strides[i] + at[len(position)+i]*w.Dilations[i]
	}
}

func unfold(x *Value, axes []int, w *ir.Window) *Value {
	dims := slices.Concat(x.Dims, w.Size)
	for i, axis := range axes {
		dims[axis] = windowCount(w, i, x.Dims[axis], w.Size[i])
	}
	return arrange(x, dims, func(from, at []int) { tapPosition(w, axes, from, at) })
}

func fold(x *Value, axes []int, w *ir.Window, dims []int) *Value {
	z, to := New(x.Type, dims), make([]int, len(dims))
	sums := z.totals()
	each(x.Dims, func(i int, at []int) {
		tapPosition(w, axes, to, at)
		sums[flat(dims, to)].add(x, i)
	})
	return z.summed(sums)
}

func (v *Value) totals() []total { return slices.Repeat([]total{{dtype: v.Type}}, len(v.Elements)) }

func (v *Value) summed(sums []total) *Value {
	v.looseZeros = true
	for i := range sums {
		e, slack := sums[i].result()
		v.set(i, e, slack)
	}
	return v
}

// eachProduct visits the products of a convolution, as positions in its input, kernel and output.
func eachProduct(w *ir.Window, x, kernel, y []int, visit func(inX, inKernel, inY int)) {
	at := make([]int, len(x))
	each(y, func(inY int, out []int) {
		group := out[1] / (kernel[0] / w.Groups)
		each(kernel[1:], func(_ int, tap []int) {
			at[0], at[1] = out[0], group*kernel[1]+tap[0]
			for i := range w.Strides {
				at[2+i] = out[2+i]*w.Strides[i] + tap[1+i]*w.Dilations[i]
			}
			visit(flat(x, at), flat(kernel, append([]int{out[1]}, tap...)), inY)
		})
	})
}

func conv(x, kernel *Value, w *ir.Window) *Value {
	dims := []int{x.Dims[0], kernel.Dims[0]}
	for i, taps := range kernel.Dims[2:] {
		dims = append(dims, windowCount(w, i, x.Dims[2+i], taps))
	}
	y := New(x.Type, dims)
	sums := y.totals()
	eachProduct(w, x.Dims, kernel.Dims, dims, func(i, k, o int) { sums[o].addProduct(x, i, kernel, k) })
	return y.summed(sums)
}

func convTranspose(y, kernel *Value, w *ir.Window, dims []int) *Value {
	x := New(y.Type, dims)
	sums := x.totals()
	eachProduct(w, dims, kernel.Dims, y.Dims, func(i, k, o int) { sums[i].addProduct(y, o, kernel, k) })
	// A device may read zeros past the ends of the operand, and zero times a weight that is not finite is NaN.
	notFinite := func(e Element) bool { return math.IsNaN(e.Float() - e.Float()) }
	if isFloat(x.Type) && (kernel.Unknown() > 0 || slices.ContainsFunc(kernel.Elements, notFinite)) {
		for i := range sums {
			sums[i].slack = unknown
		}
	}
	return x.summed(sums)
}

func convKernel(x, y *Value, w *ir.Window, dims []int) *Value {
	kernel := New(x.Type, dims)
	sums := kernel.totals()
	eachProduct(w, x.Dims, dims, y.Dims, func(i, k, o int) { sums[k].addProduct(x, i, y, o) })
	return kernel.summed(sums)
}
