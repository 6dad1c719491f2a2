package onnx

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/graphir"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/onnx/internal/schema"
	"github.com/tadpole/tadpole/tensor"
)

// An axisChange is what a Resize does to one axis.
type axisChange struct {
	axis     int
	from, to graph.Dim
	// scale is 0 where it is the ratio of the lengths. Otherwise to has been rounded.
	scale float64
}

func resize(c *call) *graph.Node {
	x := c.input(0)
	if c.opset < 11 {
		return c.resizeByScales(x, c.choice("mode", "nearest", "linear"), c.numbers(1))
	}
	modes := []string{"half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric", "tf_crop_and_resize",
		"half_pixel_symmetric", "tf_half_pixel_for_nn"}
	r := ir.Resampling{
		Mode:           c.choice("mode", "nearest", "linear", "cubic"),
		Coordinates:    c.choice("coordinate_transformation_mode", modes...),
		Rounding:       c.choice("nearest_mode", "round_prefer_floor", "round_prefer_ceil", "floor", "ceil"),
		CubicA:         c.float("cubic_coeff_a", -0.75),
		ExcludeOutside: c.flag("exclude_outside"),
	}
	axes, policy := span(0, x.Rank()), "stretch"
	if c.opset >= 18 {
		axes, r.Antialias = c.distinctAxes(c.ints("axes"), x.Rank()), c.flag("antialias")
		policy = c.choice("keep_aspect_ratio_policy", "stretch", "not_larger", "not_smaller")
	}
	cropped, scaled, sized := c.nonEmpty(1), c.nonEmpty(2), c.nonEmpty(3)
	c.require(scaled != sized, "it takes either scales or sizes")
	var changes []axisChange
	if scaled {
		changes = c.byScales(x, axes, c.numbers(2))
	} else {
		changes = c.bySizes(x, axes, c.shape(3), policy)
	}
	if r.Crops() {
		r.Region = slices.Concat(make([]float64, len(axes)), slices.Repeat([]float64{1}, len(axes)))
		if cropped {
			r.Region = c.numbers(1)
			c.require(len(r.Region) == 2*len(axes), "the roi %v does not suit the axes %v", r.Region, axes)
		}
	}
	return c.resized(x, r, changes, c.scalar("extrapolation_value", 0))
}

// resized applies the changes. The fill, for what a crop finds outside x, may be nil if r does not crop.
func (c *call) resized(x *graph.Node, r ir.Resampling, changes []axisChange, fill *graph.Node) *graph.Node {
	if !r.Crops() {
		changes = slices.DeleteFunc(changes, func(a axisChange) bool { return is(a.to.Sub(a.from), 0) && a.scale == 0 })
	}
	if len(changes) == 0 {
		return x
	}
	dtype, rounds := x.DType(), r.Mode != "nearest" && !isFloat(x.DType())
	if rounds {
		x = x.Cast(tensor.Float64)
	}
	op := &ir.Composite{Name: "Resize", Operands: []*ir.Node{graphir.Node(x)}, Resampling: &r}
	if r.Crops() {
		op.Operands = append(op.Operands, graphir.Node(fill.Cast(tensor.Float64).Cast(x.DType())))
	}
	for _, a := range changes {
		op.Axes, op.Lengths = append(op.Axes, a.axis), append(op.Lengths, graphir.Dim(a.to))
	}
	if slices.ContainsFunc(changes, func(a axisChange) bool { return a.scale != 0 }) {
		r.Scales = mapped(changes, c.ratio)
	}
	if rounds {
		return graphir.Compose(op).Round().Cast(dtype)
	}
	return graphir.Compose(op)
}

func upsample(c *call) *graph.Node {
	x := c.input(0)
	switch {
	case c.opset >= 9:
		return c.resizeByScales(x, c.choice("mode", "nearest", "linear"), c.numbers(1))
	case c.opset >= 7:
		scales := mapped(c.required("scales", schema.Attribute_FLOATS).Floats, func(s float32) float64 { return float64(s) })
		return c.resizeByScales(x, c.choice("mode", "nearest", "linear"), scales)
	}
	scale := func(name string) float64 { return float64(c.required(name, schema.Attribute_FLOAT).GetF()) }
	mode := strings.TrimPrefix(c.choice("mode", "nearest", "bilinear"), "bi")
	return c.resizeByScales(x, mode, []float64{1, 1, scale("height_scale"), scale("width_scale")})
}

// resizeByScales is Resize before it had coordinate modes.
func (c *call) resizeByScales(x *graph.Node, mode string, scales []float64) *graph.Node {
	changes := c.byScales(x, span(0, x.Rank()), scales)
	for _, rounding := range []string{"ceil", "floor"} { // for the axes that shrink, and for those that grow
		some := slices.DeleteFunc(slices.Clone(changes), func(a axisChange) bool { return scales[a.axis] < 1 != (rounding == "ceil") })
		x = c.sound(c.resized(x, ir.Resampling{Mode: mode, Coordinates: "asymmetric", Rounding: rounding}, some, nil))
	}
	return x
}

func (c *call) byScales(x *graph.Node, axes []int, scales []float64) []axisChange {
	c.require(len(scales) == len(axes), "the scales %v do not suit the axes %v of %v", scales, axes, x.Shape())
	changes := mapped(span(0, len(axes)), func(i int) axisChange {
		from, scale := x.Dim(axes[i]), scales[i]
		c.require(scale > 0 && scale <= ir.MaxWindow, "the scale %v is out of range", scale)
		return axisChange{axis: axes[i], from: from, to: c.scaledLength(from, scale), scale: scale}
	})
	rounded := slices.ContainsFunc(changes, func(a axisChange) bool {
		if from, static := a.from.Static(); static {
			return float64(float32(from)*float32(a.scale)) != float64(c.static(a.to))
		}
		numerator, denominator, small := asFraction(a.scale)
		return !small || !is(a.to.Mul(denominator).Sub(a.from.Mul(numerator)), 0)
	})
	for i, a := range changes {
		if !rounded || a.scale == 1 {
			changes[i].scale = 0
		}
	}
	return changes
}

// asFraction returns a scale as a fraction if that is one of small numbers, with which Float32 products are exact.
func asFraction(scale float64) (numerator, denominator int, small bool) {
	const limit = 64
	for denominator = 1; denominator <= limit; denominator *= 2 {
		if n := scale * float64(denominator); n == math.Trunc(n) {
			return int(n), denominator, n <= limit || denominator == 1
		}
	}
	return 0, 0, false
}

// scaledLength multiplies in Float32, as ONNX's shape inference does: 10 times 0.7 is 7, and not just under it.
func (c *call) scaledLength(length graph.Dim, scale float64) graph.Dim {
	if numerator, denominator, small := asFraction(scale); small {
		return length.Mul(numerator).FloorDiv(denominator)
	}
	return fixed(int(min(float64(float32(c.static(length))*float32(scale)), beyond)))
}

func (c *call) bySizes(x *graph.Node, axes []int, sizes []graph.Dim, policy string) []axisChange {
	c.require(len(sizes) == len(axes), "the sizes %v do not suit the axes %v of %v", sizes, axes, x.Shape())
	changes := mapped(span(0, len(axes)), func(i int) axisChange {
		return axisChange{axis: axes[i], from: x.Dim(axes[i]), to: sizes[i]}
	})
	if policy == "stretch" || len(changes) == 0 {
		return changes
	}
	ratios := mapped(changes, c.ratio)
	scale := slices.Max(ratios)
	if policy == "not_larger" {
		scale = slices.Min(ratios)
	}
	c.require(scale > 0 && scale <= ir.MaxWindow, "the sizes %v do not suit %v", sizes, x.Shape())
	for i, change := range changes {
		if ratios[i] != scale {
			changes[i].to, changes[i].scale = fixed(int(min(scale*float64(c.static(change.from))+0.5, beyond))), scale
		}
	}
	return changes
}

// ratio returns an axis's scale as a number.
func (c *call) ratio(a axisChange) float64 {
	if a.scale != 0 {
		return a.scale
	}
	if is(a.to.Sub(a.from), 0) {
		return 1
	}
	return float64(c.static(a.to)) / float64(c.static(a.from))
}

// numbers returns an input of floats that decides a shape.
func (c *call) numbers(i int) []float64 {
	x := c.typedInput(i, ir.Floats)
	value := storedValue(x)
	if value == nil {
		var err error
		value, err = c.folder.evaluate(x)
		c.check(err)
	}
	if count := ir.ArrayOf(value).Len(); count > 2*ir.MaxRank {
		c.check(fmt.Errorf("%w: input %d has %d numbers", graph.ErrShape, i, count))
	}
	return floats(value)
}
