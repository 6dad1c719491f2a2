package sample

import (
	"math"
	"math/rand/v2"

	"pgregory.net/rapid"

	"github.com/tadpole/tadpole/internal/array"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/testing/naive"
	"github.com/tadpole/tadpole/tensor"
)

// source fills tensors, whose elements are too many to draw one by one.
func (d dice) source() *rand.Rand { return rand.New(rand.NewPCG(rapid.Uint64().Draw(d.t, "seed"), 0)) }

func filled(t tensor.DType, dims []int, next func(i int) naive.Element) *naive.Value {
	v := naive.New(t, dims)
	for i := range v.Elements {
		v.Elements[i] = next(i)
	}
	return v
}

// values mostly returns small whole numbers, which tie often and add up exactly.
// One in wildness of the results has special values among them.
func (d dice) values(t tensor.DType, dims []int, wildness int) *naive.Value {
	r := d.source()
	whole := func(low, high int64) func(int) naive.Element {
		if !ir.Signed.Has(t) && !ir.Floats.Has(t) {
			low = max(low, 0)
		}
		return func(int) naive.Element { return naive.Int(t, low+r.Int64N(high-low+1)) }
	}
	anything := func(int) naive.Element {
		if ir.Floats.Has(t) {
			return naive.Float(t, r.NormFloat64())
		}
		return naive.Int(t, r.Int64()>>r.IntN(64)*(2*r.Int64N(2)-1))
	}
	// Against a plain background, a few other values put extremes and their ties anywhere in a long TAD.
	background := pick(d, whole(-4, 4), whole(-4, 4), whole(-100, 100), anything, anything, whole(0, 0), whole(1, 1))
	if len(dims) > array.MaxRank {
		d.t.Skip("too many axes")
	}
	v := filled(t, dims, background)
	n := len(v.Elements)
	for range min(n, d.below(8)) {
		v.Elements[r.IntN(n)] = pick(d, whole(-2, 2), whole(101, 102), whole(-102, 0))(0)
	}
	if d.oneIn(wildness) {
		special := specials(t)
		for range min(n, pick(d, 1, 4, n/2)) {
			v.Elements[r.IntN(n)] = special[r.IntN(len(special))]
		}
	}
	return v
}

// specials returns the values at which ops on a dtype tend to go wrong.
func specials(t tensor.DType) (list []naive.Element) {
	switch {
	case t == tensor.Bool:
		return []naive.Element{0, 1}
	case ir.Floats.Has(t):
		for _, f := range []float64{0, 1, 0.5, 2.5, 3, 0.1, math.Inf(1), math.NaN(), 100, smallest[t], largest[t]} {
			list = append(list, naive.Float(t, f), naive.Float(t, -f))
		}
		return list
	}
	bits := int64(8 * t.Size())
	half := int64(1) << (bits - 1)
	for _, n := range []int64{0, 1, -1, 2, -2, 3, 7, -7, bits - 1, bits, bits + 1, 100, half - 1, half, half + 1, half / 3} {
		list = append(list, naive.Int(t, n))
	}
	return list
}

var (
	smallest = map[tensor.DType]float64{
		tensor.Float16: 0x1p-24, tensor.BFloat16: 0x1p-133, tensor.Float32: 0x1p-149, tensor.Float64: 0x1p-1074,
	}
	largest = map[tensor.DType]float64{
		tensor.Float16: 65504, tensor.BFloat16: 0x1.fep127, tensor.Float32: math.MaxFloat32, tensor.Float64: math.MaxFloat64,
	}
)

// edges returns specials, and the values on either side of each limit of a Cast or of a function's range.
func edges(t tensor.DType) []naive.Element {
	list := specials(t)
	if !ir.Floats.Has(t) {
		for _, bits := range []int{7, 8, 11, 15, 16, 24, 25, 31, 32, 53, 54, 60, 62} {
			power := int64(1) << bits
			// The last three lie just past a tie of a narrower float, which rounding twice would miss.
			for _, above := range []int64{-1, 0, 1, 3, power>>8 + 1, power>>11 + 1, power>>24 + 1} {
				list = append(list, naive.Int(t, power+above), naive.Int(t, -power-above))
			}
		}
		return list
	}
	floats := []float64{
		1e-40, 1e-30, 1e-8, 1e-4, 0.49999997, 0.49999999999999994, 0.9, 1.0000001, 1.5, math.Pi / 2, math.Pi, 4, 9.5, 20,
		87.5, 88.7, 89, 103, 709.7, 710, 744, 746, 1e5, 1e10, 1e22, 65519.99, 65520, 0x1p-25, 0x1.00000001p-25,
		1 + 0x1p-8 + 0x1p-30, 1 + 0x1p-11 + 0x1p-30,
	}
	for _, bits := range []int{7, 8, 15, 16, 23, 24, 31, 32, 52, 63, 64} {
		power := math.Ldexp(1, bits)
		floats = append(floats, power, power-0.5, power+1, power*(1-0x1p-24), math.Nextafter(power, 0))
	}
	for _, f := range floats {
		list = append(list, naive.Float(t, f), naive.Float(t, -f))
	}
	return list
}
