package ir

import (
	"errors"
	"fmt"
	"math"
	"slices"
)

// Composite describes an op that is made of primitives, as the user wrote it. It sits on the Identity whose
// operand is the decomposition, so a stage that ignores it, or does not know its name, is still right.
//
// A file can hold any record. The rules check its attributes, but not that the decomposition matches it, so
// a stage that runs a kernel of its own in its place must check the shapes that the kernel relies on.
type Composite struct {
	// Name is that of the method in package graph.
	Name     string
	Operands []*Node
	// Axes are the axes of the first operand that it works along. For a window they are the spatial ones.
	Axes []int

	// Epsilon is LayerNorm's.
	Epsilon float64
	// Window is that of Conv, ConvTranspose, MaxPool and AveragePool.
	Window *Window
	// Before and After hold the pads of those four and of PadReflect, PadEdge and PadWrap, one for each of Axes.
	// A window's may be negative, which crops. ConvTranspose's are taken off its result, so its output
	// padding is a smaller After.
	Before, After []Dim
	// CeilMode and CountPads are as in graph.PoolOptions.
	CeilMode, CountPads bool
	// Lengths, one for each of Axes, and Resampling are Resize's.
	Lengths    []Dim
	Resampling *Resampling
	// Causal and Scale are as in graph.AttentionOptions. Attention's operands are q, k, v and perhaps a mask.
	Causal bool
	Scale  float64
}

// Compose builds a composite from its record. Package graph, which has the decompositions, sets it.
var Compose func(*Composite) *Node

// Resampling says how Resize computes its result. The fields and their words are those of ONNX's Resize.
type Resampling struct {
	// Mode is "nearest", "linear" or "cubic".
	Mode string `json:"mode"`
	// Coordinates is a coordinate_transformation_mode, and Rounding, which only "nearest" reads, a nearest_mode.
	Coordinates string `json:"coordinates"`
	Rounding    string `json:"rounding,omitempty"`
	// Scales, unless nil, holds for each axis the factor to use in place of its new length over its old one.
	Scales []float64 `json:"scales,omitempty"`
	// CubicA is the cubic's coefficient, most often -0.75.
	CubicA         float64 `json:"cubic_a,omitempty"`
	ExcludeOutside bool    `json:"exclude_outside,omitempty"`
	Antialias      bool    `json:"antialias,omitempty"`
	// Region, for "tf_crop_and_resize", holds the start of each axis and then the end of each, as fractions.
	// What falls outside the operand is the Composite's second operand, a scalar.
	Region []float64 `json:"region,omitempty"`
}

// The words of a Resampling.
var (
	resizeModes       = []string{"nearest", "linear", "cubic"}
	resizeRoundings   = []string{"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}
	resizeCoordinates = []string{
		"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric",
		"tf_half_pixel_for_nn", "tf_crop_and_resize",
	}
)

// Crops reports whether r reads a Region.
func (r *Resampling) Crops() bool { return r.Coordinates == "tf_crop_and_resize" }

func (r *Resampling) check(axes int) error {
	notFinite := func(v float64) bool { return math.IsNaN(v - v) }
	badScale := func(v float64) bool { return notFinite(v) || v < 1.0/MaxWindow }
	switch {
	case !slices.Contains(resizeModes, r.Mode):
		return fmt.Errorf("the mode %.40q is not one of %q", r.Mode, resizeModes)
	case !slices.Contains(resizeCoordinates, r.Coordinates):
		return fmt.Errorf("the coordinates %.40q are not one of %q", r.Coordinates, resizeCoordinates)
	case r.Mode == "nearest" && !slices.Contains(resizeRoundings, r.Rounding):
		return fmt.Errorf("the rounding %.40q is not one of %q", r.Rounding, resizeRoundings)
	case r.Scales != nil && len(r.Scales) != axes || slices.ContainsFunc(r.Scales, badScale):
		return fmt.Errorf("the scales %v must be %d finite numbers of at least 1/%d", r.Scales, axes, MaxWindow)
	case r.Crops() && len(r.Region) != 2*axes || slices.ContainsFunc(r.Region, notFinite):
		return fmt.Errorf("the region %v must be %d finite numbers", r.Region, 2*axes)
	case notFinite(r.CubicA):
		return fmt.Errorf("the cubic's coefficient is %v", r.CubicA)
	}
	return nil
}

// Check returns why c's attributes do not suit its name and each other. Its operands must be sound.
func (c *Composite) Check() error {
	if c.Name == "" || len(c.Operands) == 0 {
		return errors.New("a composite needs a name and an operand")
	}
	rank := len(c.Operands[0].Shape)
	for i, axis := range c.Axes {
		if axis < 0 || axis >= rank || slices.Contains(c.Axes[:i], axis) {
			return fmt.Errorf("%v are not distinct axes for rank %d", c.Axes, rank)
		}
	}
	if math.IsNaN(c.Scale - c.Scale) {
		return fmt.Errorf("the scale is %v", c.Scale)
	}
	switch c.Name {
	case "Attention":
		if len(c.Operands) != 3 && len(c.Operands) != 4 {
			return errors.New("it takes queries, keys, values and perhaps a mask")
		}
	case "Conv", "ConvTranspose":
		return c.checkWindow(2, true)
	case "MaxPool", "AveragePool":
		return c.checkWindow(1, false)
	case "PadReflect", "PadEdge", "PadWrap":
		return c.checkPads()
	case "Resize":
		if c.Resampling == nil || len(c.Lengths) != len(c.Axes) || c.Resampling.Crops() != (len(c.Operands) == 2) {
			return errors.New("it needs a resampling, a length for each axis, and a second operand only if it crops")
		}
		return c.Resampling.check(len(c.Axes))
	}
	return nil
}

func (c *Composite) checkPads() error {
	if len(c.Before) != len(c.Axes) || len(c.After) != len(c.Axes) {
		return fmt.Errorf("the pads %v and %v must number %d each, one for each axis", c.Before, c.After, len(c.Axes))
	}
	return nil
}

func (c *Composite) checkWindow(operands int, convolution bool) error {
	spatial := len(c.Operands[0].Shape) - 2
	if len(c.Operands) != operands || len(c.Axes) != spatial || !slices.IsSorted(c.Axes) || spatial < 1 || c.Axes[0] != 2 {
		return fmt.Errorf("it takes %d operand(s), and slides along every axis from the third on", operands)
	}
	if err := c.Window.Check(spatial, convolution); err != nil {
		return err
	}
	if err := c.checkPads(); err != nil {
		return err
	}
	for i, d := range slices.Concat(c.Before, c.After) {
		pad, _ := d.Static()
		if pad > MaxWindow {
			return fmt.Errorf("a pad of %d is over the limit of %d", pad, MaxWindow)
		}
		if convolution {
			continue
		}
		if span := c.Window.Span(i%spatial, Fixed(c.Window.Size[i%spatial])); pad >= span.size {
			return fmt.Errorf("a pad of %d must be less than the %v positions that a window spans", pad, span)
		}
	}
	return nil
}

// Composing makes errors in the nodes that g gains, until done is called, name c and its operands
// in place of their own op. Of nested composites the outermost counts.
func (g *Graph) Composing(c *Composite) (done func()) {
	if g.composing != nil {
		return func() {}
	}
	origin, site := g.Origin, g.site()
	if site.Called == "Compose" {
		site.Called = c.Name
	}
	g.Origin, g.composing = &site, c
	return func() { g.Origin, g.composing = origin, nil }
}

// OpName returns the name of the composite that n marks, or else that of its op.
func (n *Node) OpName() string {
	if n.Composite != nil {
		return n.Composite.Name
	}
	return n.Op.String()
}

func (c *checker) composite() {
	mark := c.Composite
	if c.err = c.Graph.CheckOperands(mark.Operands); c.err != nil {
		return
	}
	for _, operand := range mark.Operands {
		c.typed(operand, "an operand of a composite", AllTypes)
	}
	if err := mark.Check(); err != nil {
		c.fail(ErrValue, "%w", err)
	}
	pads := slices.Concat(mark.Before, mark.After)
	c.givenDims(pads)
	c.givenDims(mark.Lengths)
	if mark.Window == nil {
		for _, pad := range pads {
			c.atMost(Fixed(0), pad, ErrShape, "a pad must be at least %v, not %v")
		}
	}
}
