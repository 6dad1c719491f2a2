package onnx

import (
	"slices"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/graphir"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/tensor"
)

type pool struct {
	window
	ceil bool
}

// pool reads the attributes of a pool that has had ceil_mode and dilations since the given opsets.
func (c *call) pool(x *graph.Node, ceilSince, dilationsSince int) pool {
	w := c.window(c.kernelShape(x), c.opset >= dilationsSince)
	mode, ceil := c.autoPad(w), c.opset >= ceilSince && c.flag("ceil_mode")
	w.padSame(x, mode)
	return pool{w, ceil && mode == "NOTSET"} // auto_pad gives the same lengths in both modes
}

func (p pool) apply(name string, x *graph.Node, countPads bool) *graph.Node {
	op := p.composite(name, x)
	op.CeilMode, op.CountPads = p.ceil, countPads
	return graphir.Compose(op)
}

func averagePool(c *call) *graph.Node {
	x := c.image(0, ir.Floats)
	return c.pool(x, 10, 19).apply("AveragePool", x, c.opset >= 7 && c.flag("count_include_pad"))
}

// exponent returns an Lp pool's p, which was a float at first.
func (c *call) exponent() (p float64) {
	if c.opset < 2 {
		p = c.float("p", 2)
	} else {
		p = float64(c.integer("p", 2))
	}
	c.require(p > 0, "p is %v, but must be positive", p)
	return p
}

func lpPool(c *call) *graph.Node {
	return inFloats(c.image(0, ir.Floats), func(x *graph.Node) *graph.Node {
		p, exponent := c.pool(x, 18, 18), c.exponent()
		powers := lpPower(x, exponent)
		if p.ceil { // a last window that passes the pads must be divided by its whole size too
			for i, count := range c.sound(p.apply("AveragePool", x, true)).Shape()[2:] {
				p.after[i] = p.reach(i, count).Sub(p.before[i]).Sub(x.Dim(2 + i))
			}
			p.ceil = false
		}
		area := lengthAs(x, product(mapped(p.Size, fixed)))
		return lpRoot(p.apply("AveragePool", powers, true).Mul(area), exponent)
	})
}

func maxPool(c *call) []*graph.Node {
	x := c.image(0, ir.Numbers)
	p := c.pool(x, 10, 10)
	y := c.sound(p.apply("MaxPool", x, false))
	if c.opset < 8 {
		return []*graph.Node{y}
	}
	columnMajor := c.flag("storage_order")
	if !c.wants(1) {
		return []*graph.Node{y}
	}
	return []*graph.Node{y, p.indicesOf(y, x, columnMajor)}
}

// indicesOf returns where in all of x each of its pooled maxima first lies.
func (w window) indicesOf(maxima, x *graph.Node, columnMajor bool) *graph.Node {
	g, planes, lengths := x.Graph(), x.Shape()[:2], x.Shape()[2:]
	place, inside := w.places(g, lengths, maxima.Shape()[2:])
	candidates := x.Reshape(planes, product(lengths)).Take(place, 2)
	wins := candidates.Equal(withRank(maxima, candidates.Rank())).Or(candidates.NotEqual(candidates))
	area := g.DimValue(product(lengths))
	index := wins.And(inside).Where(place, area.Sub(g.Int(1))).Min(span(x.Rank(), candidates.Rank())...)
	if columnMajor {
		reversed := slices.Clone(lengths)
		slices.Reverse(reversed)
		index = g.Iota(product(lengths)).Reshape(reversed).Transpose().Reshape(-1).Take(index, 0)
	}
	return index.Add(withRank(g.Iota(product(planes)).Reshape(planes), x.Rank()).Mul(area))
}

func maxUnpool(c *call) *graph.Node {
	x, indices := c.image(0, ir.Floats), c.typedInput(1, ir.Integers)
	w, shape := c.window(c.kernelShape(x), false), x.Shape()
	for i, count := range x.Shape()[2:] {
		shape[2+i] = w.reach(i, count).Sub(w.before[i]).Sub(w.after[i])
	}
	wanted := shape
	if c.has(2) {
		wanted = c.shape(2)
		c.require(len(wanted) == x.Rank(), "output_shape %v does not suit the input %v", wanted, x.Shape())
	}
	// ONNX's own cases count indices in the shape that the attributes give, and then pad it to output_shape.
	// But those that a model computes come from a MaxPool and count in its input, which output_shape restores.
	if op := graphir.Node(indices).Op; op != ir.Input && op != ir.Const {
		shape = wanted
	}
	places := c.shaped(indices, x.Shape()).Cast(tensor.Int64).Reshape(product(x.Shape()))
	y := c.g.Zeros(x.DType(), product(shape)).Scatter(places, x.Reshape(places.Shape()), 0).Reshape(shape)
	for axis, length := range wanted {
		y = lengthened(y, axis, length)
	}
	return y
}

func globalPool(reduce reducer) func(*call) *graph.Node {
	return func(c *call) *graph.Node {
		x := c.image(0, ir.Floats)
		return reduce(x, spatialAxes(x)...).Unsqueeze(spatialAxes(x)...)
	}
}

func globalLpPool(c *call) *graph.Node {
	p := c.exponent()
	return globalPool(func(x *graph.Node, axes ...int) *graph.Node {
		return lpRoot(lpPower(widened(x), p).Sum(axes...), p).Cast(x.DType())
	})(c)
}
