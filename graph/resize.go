package graph

import (
	"cmp"
	"math"

	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/tensor"
)

// Interpolation is a way to find a value between the elements of an axis.
type Interpolation int

// The interpolations, which give the values of PyTorch's interpolate.
const (
	// Nearest copies element i*old/new, rounded down. It takes any dtype.
	Nearest Interpolation = iota
	// Linear blends the two nearest elements along each axis.
	Linear
	// Cubic blends the four nearest, and may overshoot them.
	Cubic
)

// ResizeOptions says how [Node.Resize] interpolates. Nil means the defaults.
type ResizeOptions struct {
	Mode Interpolation
	// AlignCorners lines up the centres of the first and last elements, and not their outer edges.
	AlignCorners bool
	// Antialias widens the filter along an axis that shrinks, so that every element counts, as image libraries do.
	// It needs Linear or Cubic, and no AlignCorners.
	Antialias bool
}

// Resize gives the last axes of x new lengths, one for each of dims, and interpolates. So for [N, C, H, W],
// two dims are the new height and width.
func (x *Node) Resize(o *ResizeOptions, dims ...any) *Node {
	o = cmp.Or(o, &ResizeOptions{})
	lengths := x.Graph().shape(dims)
	r := &ir.Resampling{Coordinates: "half_pixel", Antialias: o.Antialias, ExcludeOutside: o.Antialias}
	switch {
	case len(lengths) == 0 || len(lengths) > x.Rank():
		return x.fail(ErrShape, "it takes from 1 to %d new lengths, not %v", x.Rank(), lengths)
	case o.Antialias && (o.Mode == Nearest || o.AlignCorners):
		return x.fail(ErrValue, "Antialias needs Linear or Cubic, and no AlignCorners")
	case o.Mode == Nearest && o.AlignCorners:
		r.Mode, r.Rounding = "nearest", "round_prefer_ceil"
	case o.Mode == Nearest:
		r.Mode, r.Rounding, r.Coordinates = "nearest", "floor", "asymmetric"
	case o.Mode == Linear:
		r.Mode = "linear"
	case o.Mode == Cubic && o.Antialias:
		r.Mode, r.CubicA = "cubic", -0.5
	case o.Mode == Cubic:
		r.Mode, r.CubicA = "cubic", -0.75
	default:
		return x.fail(ErrValue, "there is no interpolation %d", o.Mode)
	}
	if o.AlignCorners {
		r.Coordinates = "align_corners"
	}
	axes := upTo(x.Rank())[x.Rank()-len(lengths):]
	return compose(&ir.Composite{Name: "Resize", Operands: records(x), Axes: axes, Lengths: lengths, Resampling: r})
}

func resize(x *Node, c *ir.Composite) *Node {
	resample := func(x *Node) *Node {
		var outside []*Node
		for i, axis := range c.Axes {
			if x.Err() != nil {
				return x
			}
			a := resizedAxis{Resampling: c.Resampling, g: x.Graph(), axis: axis, from: x.shape()[axis], to: c.Lengths[i]}
			if a.Scales != nil {
				a.scale = a.Scales[i]
			}
			if a.Crops() {
				a.start, a.end = a.Region[i], a.Region[len(c.Axes)+i]
			}
			if a.changesNothing() {
				continue
			}
			sources := a.sources()
			if a.Crops() {
				outside = append(outside, a.isOutside(sources).leading(x.Rank()-axis))
			}
			x = a.resample(x, sources)
		}
		for _, mask := range outside {
			x = mask.Where(wrap(c.Operands[1]).Cast(x.DType()), x)
		}
		return x
	}
	if c.Resampling.Mode == "nearest" {
		return resample(x)
	}
	return x.inFloats(resample)
}

// A resizedAxis is one axis of a Resize. Its positions and weights are nodes, in Float64, so the lengths may be named.
type resizedAxis struct {
	*ir.Resampling
	g        *Graph
	axis     int
	from, to ir.Dim
	// scale, unless 0, stands in for to/from.
	scale float64
	// start and end are the region to crop.
	start, end float64
}

func (a resizedAxis) changesNothing() bool {
	shifts := a.Coordinates == "tf_half_pixel_for_nn" || a.Crops() && (a.start != 0 || a.end != 1)
	return a.from.Equal(a.to) && (a.scale == 0 || a.scale == 1) && !shifts
}

func (a resizedAxis) number(d ir.Dim) *Node { return a.g.DimValue(wrapDim(d)).Cast(tensor.Float64) }

func (a resizedAxis) last() *Node { return a.number(a.from.Sub(ir.Fixed(1))) }

func (a resizedAxis) isOutside(positions *Node) *Node {
	return positions.Less(a.g.Int(0)).Or(positions.Greater(a.last()))
}

// unscaled turns distances in the result into distances in the operand. It divides last, so that a position
// which is exactly on an element, or halfway between two, comes out exact.
func (a resizedAxis) unscaled(distances *Node) *Node {
	if a.scale != 0 {
		distances = distances.Div(a.g.Scalar(a.scale))
		if a.Mode == "nearest" { // ONNX's scales are Float32, where 0.6 is a little more, and yet 3 / 0.6 must be 5
			return distances.Cast(tensor.Float32).Cast(tensor.Float64)
		}
		return distances
	}
	return distances.Mul(a.number(a.from)).Div(a.number(a.to.Max(ir.Fixed(1))))
}

// sources returns where in the operand each position of the result lies.
func (a resizedAxis) sources() *Node {
	positions, half, one := a.g.Iota(wrapDim(a.to)).Cast(tensor.Float64), a.g.Scalar(0.5), a.g.Scalar(1)
	centres := func() *Node { return a.unscaled(positions.Add(half)).Sub(half) }
	exactLength := func() *Node { // before it was rounded down
		if a.scale != 0 {
			return a.number(a.from).Mul(a.g.Scalar(a.scale))
		}
		return a.number(a.to)
	}
	switch a.Coordinates {
	case "asymmetric":
		return a.unscaled(positions)
	case "tf_half_pixel_for_nn":
		return a.unscaled(positions.Add(half))
	case "pytorch_half_pixel":
		return a.number(a.to).Greater(one).Where(centres(), a.g.Scalar(0))
	case "half_pixel_symmetric":
		lost := one.Sub(a.number(a.to).DivOrZero(exactLength()))
		return centres().Add(lost.Mul(a.number(a.from)).Mul(half))
	case "align_corners":
		return positions.Mul(a.last()).DivOrZero(exactLength().Sub(one))
	case "tf_crop_and_resize":
		width, gaps := a.last().Mul(a.g.Scalar(a.end-a.start)), exactLength().Sub(one)
		offsets := gaps.Greater(a.g.Scalar(0)).Where(positions.Mul(width).DivOrZero(gaps), width.Mul(half))
		return offsets.Add(a.last().Mul(a.g.Scalar(a.start)))
	default:
		return centres()
	}
}

// indices returns whole positions as indices, with those past an end moved to it.
func (a resizedAxis) indices(positions *Node) *Node {
	return clamped(positions.Cast(tensor.Int64), a.g.DimValue(wrapDim(a.from)))
}

func (a resizedAxis) resample(x, sources *Node) *Node {
	if a.Mode == "nearest" {
		return x.Take(a.indices(a.rounded(sources)), a.axis)
	}
	taps, weights := a.filter(sources.Unsqueeze(1))
	indices, weights := a.indices(taps), weights.Cast(x.DType())
	count, static := taps.Dim(1).Static()
	if !static || count > 4 {
		return x.Take(indices, a.axis).Mul(weights.leading(x.Rank() + 1 - a.axis)).Sum(a.axis + 1)
	}
	// A few taps are quicker as elementwise ops than as a reduction.
	var sum *Node
	for tap := range count {
		column := func(table *Node) *Node { return table.Slice(1, tap, tap+1).Squeeze(1) }
		term := x.Take(column(indices), a.axis).Mul(column(weights).leading(x.Rank() - a.axis))
		if tap > 0 {
			term = sum.Add(term)
		}
		sum = term
	}
	return sum
}

func (a resizedAxis) rounded(sources *Node) *Node {
	switch a.Rounding {
	case "round_prefer_floor":
		return sources.Sub(a.g.Scalar(0.5)).Ceil()
	case "round_prefer_ceil":
		return sources.Add(a.g.Scalar(0.5)).Floor()
	case "ceil":
		return sources.Ceil()
	default:
		return sources.Floor()
	}
}

// filter returns, for a column of sources, a row of the whole positions around each and a row of their weights.
func (a resizedAxis) filter(sources *Node) (taps, weights *Node) {
	zero, one, radius := a.g.Scalar(0), a.g.Scalar(1), a.radius()
	offsets := a.g.Iota(wrapDim(radius.Mul(ir.Fixed(2)))).Cast(tensor.Float64).Sub(a.number(radius.Sub(ir.Fixed(1))))
	taps = sources.Floor().Add(offsets)
	distances := taps.Sub(sources).Abs()
	if a.Antialias {
		distances = distances.Div(a.unscaled(one.Cast(tensor.Float64)).Maximum(one))
	}
	if a.Mode == "cubic" {
		weights = cubicWeights(distances, a.CubicA)
	} else {
		weights = one.Sub(distances).Maximum(zero)
	}
	if a.ExcludeOutside {
		weights = a.isOutside(taps).Where(zero, weights)
	}
	if a.ExcludeOutside || a.Antialias {
		weights = weights.DivOrZero(weights.keptSum([]int{1}))
	}
	return taps, weights
}

// radius returns the number of taps on each side of a source.
func (a resizedAxis) radius() ir.Dim {
	plain := 1
	if a.Mode == "cubic" {
		plain = 2
	}
	switch radius := ir.Fixed(plain); {
	case !a.Antialias:
		return radius
	case a.scale != 0:
		return ir.Fixed(int(math.Ceil(float64(plain) / min(a.scale, 1))))
	default:
		to := a.to.Max(ir.Fixed(1))
		return a.from.Mul(radius).Add(to).Sub(ir.Fixed(1)).Div(to).Max(radius)
	}
}

// cubicWeights is Keys's cubic convolution kernel with the coefficient a, at distances that are not negative.
func cubicWeights(d *Node, a float64) *Node {
	n := d.scalar
	near := d.Mul(n(a + 2)).Sub(n(a + 3)).Mul(d.Square()).Add(n(1))
	far := d.Sub(n(5)).Mul(d).Add(n(8)).Mul(d).Sub(n(4)).Mul(n(a))
	return d.Less(n(1)).Where(near, d.Less(n(2)).Where(far, n(0)))
}
