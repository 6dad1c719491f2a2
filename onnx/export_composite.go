package onnx

import (
	"slices"

	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/onnx/internal/schema"
	"github.com/tadpole/tadpole/tensor"
)

// exportedComposites holds the composites that ONNX has an op for. Each function returns nil for a use that the op
// cannot express, or on which runtimes disagree. The primitives beneath are then written instead.
var exportedComposites = map[string]func(*ir.Composite) exportRule{
	"Relu":          activationRule("Relu"),
	"Softplus":      activationRule("Softplus"),
	"Gelu":          activationRule("Gelu"),
	"GeluTanh":      activationRule("Gelu", textAttribute("approximate", "tanh")),
	"Clip":          clipRule,
	"Softmax":       softmaxRule,
	"LogSoftmax":    softmaxRule,
	"LayerNorm":     layerNormRule,
	"Conv":          convRule,
	"ConvTranspose": convTransposeRule,
	"MaxPool":       poolRule,
	"AveragePool":   poolRule,
	"Resize":        resizeRule,
	"PadReflect":    padRule("reflect"),
	"PadEdge":       padRule("edge"),
	"PadWrap":       padRule("wrap"),
}

// compositeOf returns the composite that n marks, or nil. A gradient rule that is named for one describes it as well.
func compositeOf(n *ir.Node) *ir.Composite {
	if mark := n.Gradient; n.Composite == nil && mark != nil {
		if c := (&ir.Composite{Name: mark.Rule, Operands: mark.Of, Axes: mark.Axes}); c.Check() == nil {
			return c
		}
	}
	return n.Composite
}

// onShortFloats reports whether c works on Float32 or halves. Runtimes seldom have these ops for any other dtype.
func onShortFloats(c *ir.Composite) bool {
	return isFloat(c.Operands[0].Type) && c.Operands[0].Type != tensor.Float64
}

// oneOp returns the rule that is an ONNX op on all of a composite's operands.
func oneOp(opType string, attributes ...*schema.Attribute) exportRule {
	return func(e *exporter, n *ir.Node, x []exported) exported {
		return asOp(opType, commonTypes)(e, n, x).with(attributes...)
	}
}

func activationRule(opType string, attributes ...*schema.Attribute) func(*ir.Composite) exportRule {
	return func(c *ir.Composite) exportRule {
		if !onShortFloats(c) || len(c.Operands) != 1 {
			return nil
		}
		return oneOp(opType, attributes...)
	}
}

func clipRule(c *ir.Composite) exportRule {
	if !onShortFloats(c) || len(c.Operands) != 3 || len(c.Operands[1].Shape)+len(c.Operands[2].Shape) > 0 {
		return nil
	}
	return oneOp("Clip")
}

func softmaxRule(c *ir.Composite) exportRule {
	if len(c.Axes) != 1 || len(c.Operands) != 1 {
		return nil
	}
	return oneOp(c.Name, intAttribute("axis", c.Axes[0]))
}

func layerNormRule(c *ir.Composite) exportRule {
	shape := c.Operands[0].Shape
	first := len(shape) - len(c.Axes)
	if !onShortFloats(c) || len(c.Axes) == 0 || slices.Min(c.Axes) != first {
		return nil
	}
	return func(_ *exporter, _ *ir.Node, operands []exported) exported {
		x := operands[0].in(commonTypes)
		return x.op("LayerNormalization", x.whole(1).expanded(shape[first:])).
			with(intAttribute("axis", first), floatAttribute("epsilon", c.Epsilon))
	}
}

// padsAttribute returns the pads of windows of so many taps, or nil if they crop or depend on lengths in a way of their own.
func padsAttribute(c *ir.Composite, taps []ir.Dim) *schema.Attribute {
	w, lengths, after := c.Window, c.Operands[0].Shape[2:], slices.Clone(c.After)
	same := !c.CeilMode
	for i, length := range lengths {
		stride, span := ir.Fixed(w.Strides[i]), w.Span(i, taps[i])
		start, end := w.SamePads(i, length, taps[i], false)
		isSame := start.Equal(c.Before[i]) && end.Equal(c.After[i]) && !c.CeilMode
		if isSame {
			after[i] = end.Max(ir.Fixed(0)) // what Same crops is too short for another window
		}
		same = same && isSame && w.Dilations[i] == 1 && span.Max(stride).Equal(span)
	}
	switch pads, static := ir.StaticShape(slices.Concat(c.Before, after)); {
	case static && slices.Min(pads) >= 0:
		return intsAttribute("pads", pads)
	case same:
		return textAttribute("auto_pad", "SAME_UPPER")
	}
	return nil
}

func convRule(c *ir.Composite) exportRule {
	kernel := c.Operands[1]
	if !isFloat(kernel.Type) || ir.CheckConvRanks(c.Operands[0].Shape, kernel.Shape) != nil {
		return nil
	}
	pads := padsAttribute(c, kernel.Shape[2:])
	if pads == nil {
		return nil
	}
	return oneOp("Conv", append(windowAttributes(c.Window), pads)...)
}

func convTransposeRule(c *ir.Composite) exportRule {
	before, staticBefore := ir.StaticShape(c.Before)
	after, staticAfter := ir.StaticShape(c.After)
	if !isFloat(c.Operands[0].Type) || !staticBefore || !staticAfter || slices.Min(before) < 0 {
		return nil
	}
	extra := make([]int, len(after))
	for i, pad := range after {
		if after[i], extra[i] = max(pad, 0), max(-pad, 0); extra[i] >= c.Window.Strides[i] {
			return nil
		}
	}
	pads := intsAttribute("pads", slices.Concat(before, after))
	return oneOp("ConvTranspose", append(windowAttributes(c.Window), pads, intsAttribute("output_padding", extra))...)
}

func poolRule(c *ir.Composite) exportRule {
	w := c.Window
	pads := padsAttribute(c, ir.FixedShape(w.Size))
	if pads == nil || !onShortFloats(c) {
		return nil
	}
	for i, pad := range clampedAll(pads.Ints) {
		axis, atEnd := i%len(w.Size), i >= len(w.Size)
		// Before opset 22, ONNX keeps a last window that starts in the pad, and some runtimes do not.
		mayStartInPad := c.CeilMode && atEnd && pad+w.Strides[axis] > (w.Size[axis]-1)*w.Dilations[axis]+1
		if mayStartInPad || pad >= w.Size[axis] {
			return nil
		}
	}
	if c.Name == "AveragePool" && c.CountPads && (len(pads.Ints) == 0 || slices.Min(pads.Ints) != slices.Max(pads.Ints)) {
		return nil // ONNX Runtime 1.24 counts uneven pads wrongly
	}
	attributes := append(windowAttributes(w), pads, flagAttribute("ceil_mode", c.CeilMode))
	if c.Name == "AveragePool" {
		attributes = append(attributes, flagAttribute("count_include_pad", c.CountPads))
	}
	return oneOp(c.Name, attributes...)
}

// wholeFactors returns the number by which Resize multiplies each axis, or nil if one is not whole.
func wholeFactors(c *ir.Composite) []float32 {
	shape := c.Operands[0].Shape
	factors := slices.Repeat([]float32{1}, len(shape))
	for i, axis := range c.Axes {
		factor, static := c.Lengths[i].Div(shape[axis]).Static()
		exact := static && factor > 0 && factor <= ir.MaxWindow && shape[axis].Mul(ir.Fixed(factor)).Equal(c.Lengths[i])
		if scales := c.Resampling.Scales; !exact || scales != nil && scales[i] != float64(factor) {
			return nil
		}
		factors[axis] = float32(factor)
	}
	return factors
}

func resizeRule(c *ir.Composite) exportRule {
	r, from, factors := c.Resampling, c.Operands[0].Shape, wholeFactors(c)
	to := slices.Clone(from)
	for i, axis := range c.Axes {
		to[axis] = c.Lengths[i]
	}
	isImage := (len(from) == 4 || len(from) == 5 && r.Mode != "cubic") && ir.SameShape(from[:2], to[:2])
	switch {
	case !onShortFloats(c), !isImage, r.Crops(), r.Coordinates == "tf_half_pixel_for_nn":
		return nil
	case factors == nil && (r.Scales != nil || r.Mode == "nearest"):
		return nil // ONNX's scales are Float32, whose rounding can change a length, or which element is the nearest
	}
	attributes := []*schema.Attribute{textAttribute("mode", r.Mode), textAttribute("coordinate_transformation_mode", r.Coordinates)}
	switch r.Mode {
	case "nearest":
		attributes = append(attributes, textAttribute("nearest_mode", r.Rounding))
	case "cubic":
		attributes = append(attributes, floatAttribute("cubic_coeff_a", r.CubicA))
		fallthrough
	default:
		attributes = append(attributes, flagAttribute("antialias", r.Antialias), flagAttribute("exclude_outside", r.ExcludeOutside))
	}
	return func(e *exporter, _ *ir.Node, x []exported) exported {
		if factors != nil {
			return x[0].in(wideTypes).op("Resize", exported{}, e.weight("", tensor.Of(factors))).with(attributes...)
		}
		return x[0].in(wideTypes).op("Resize", exported{}, exported{}, e.dims(to...)).with(attributes...)
	}
}

func padRule(mode string) func(*ir.Composite) exportRule {
	return func(c *ir.Composite) exportRule {
		shape := c.Operands[0].Shape
		pads := make([]ir.Dim, 2*len(shape))
		for i, axis := range c.Axes {
			pads[axis], pads[len(shape)+axis] = c.Before[i], c.After[i]
			longest, static := c.Before[i].Max(c.After[i]).Static()
			// Runtimes do not go round an axis more than once.
			if length, fixed := shape[axis].Static(); !static || mode != "edge" && fixed && longest >= length {
				return nil
			}
		}
		return func(e *exporter, _ *ir.Node, x []exported) exported {
			return x[0].in(commonTypes).op("Pad", e.dims(pads...)).with(textAttribute("mode", mode))
		}
	}
}
