package graph_test

import (
	"math"
	"strings"
	"testing"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/tensor"
)

// A slider is a random window, and an image that it fits.
type slider struct{ size, strides, dilations, pads, image []int }

func (d *draw) slider() (s slider) {
	axes := 1 + d.IntN(3)
	s.pads = make([]int, 2*axes)
	for i := range axes {
		size, dilation := 1+d.IntN(5-axes), 1+d.IntN(2)
		span := (size-1)*dilation + 1
		s.pads[i], s.pads[axes+i] = d.IntN(size), d.IntN(size)
		s.size, s.strides, s.dilations = append(s.size, size), append(s.strides, 1+d.IntN(3)), append(s.dilations, dilation)
		s.image = append(s.image, max(span-s.pads[i]-s.pads[axes+i], dilation)+d.IntN(6-axes))
	}
	return s
}

func (s slider) operand(d *draw, channels int) node {
	return d.signed(append([]int{1 + d.IntN(2), channels}, s.image...)...)
}

func windowCases() map[string]func(*draw) node {
	cases := map[string]func(*draw) node{
		"Conv": func(d *draw) node {
			s, groups, in := d.slider(), 1+d.IntN(2), 1+d.IntN(2)
			o := &graph.ConvOptions{Strides: s.strides, Dilations: s.dilations, Pads: s.pads, Groups: groups}
			if d.IntN(3) == 0 {
				o.Pads, o.Same = nil, true
			}
			return s.operand(d, in*groups).Conv(d.signed(append([]int{groups * (1 + d.IntN(2)), in}, s.size...)...), o)
		},
		"ConvTranspose": func(d *draw) node {
			s, groups := d.slider(), 1+d.IntN(2)
			o, in := &graph.ConvOptions{Strides: s.strides, Dilations: s.dilations, Groups: groups, Same: d.IntN(2) == 0}, groups*(1+d.IntN(2))
			for range s.size {
				o.OutputPadding = append(o.OutputPadding, d.IntN(4))
			}
			return s.operand(d, in).ConvTranspose(d.signed(append([]int{in, 1 + d.IntN(2)}, s.size...)...), o)
		},
		"Resize": func(d *draw) node {
			o := &graph.ResizeOptions{Mode: graph.Interpolation(d.IntN(3)), AlignCorners: d.IntN(3) == 0}
			o.Antialias = o.Mode != graph.Nearest && !o.AlignCorners && d.IntN(2) == 0
			x := d.signed(2, d.length(), 1+d.IntN(7))
			return x.Resize(o, x.Dim(1).Add(d.IntN(3)), d.length())
		},
		"the gradients of windows": func(d *draw) node {
			x, kernel := d.signed(1, 2, 8), d.signed(2, 2, 2)
			y := x.Conv(kernel, &graph.ConvOptions{Strides: []int{1 + d.IntN(4)}}).AveragePool([]int{2}, nil)
			grads := graph.Grad(y.Sin().Sum(), x, kernel)
			return graph.Concat(0, grads[0].Reshape(-1), grads[1].Reshape(-1))
		},
	}
	for name, op := range map[string]func(node, []int, *graph.PoolOptions) node{"MaxPool": node.MaxPool, "AveragePool": node.AveragePool} {
		cases[name] = func(d *draw) node {
			s := d.slider()
			o := &graph.PoolOptions{Strides: s.strides, Dilations: s.dilations, Pads: s.pads, CeilMode: d.IntN(2) == 0, CountPads: d.IntN(2) == 0}
			return op(s.operand(d, 1), s.size, o)
		}
	}
	for name, op := range map[string]func(node, int, any, any) node{
		"PadReflect": node.PadReflect, "PadEdge": node.PadEdge, "PadWrap": node.PadWrap,
	} {
		cases[name] = func(d *draw) node {
			dims := d.shape(1)
			x, axis := d.signed(dims...), d.axis(dims)
			return op(x, axis, d.IntN(6), x.Dim(axis))
		}
	}
	return cases
}

func windowMistakes() []mistake {
	type conv = graph.ConvOptions
	type pool = graph.PoolOptions
	g := graph.New()
	x, k, empty := g.Input("x", f32, 1, 4, 5, 5), g.Input("k", f32, 3, 2, 3, 3), g.Input("empty", f32, 0)
	whole, i, two := g.Input("whole", f32, 4, 4, 3, 3), x.Cast(i32), []int{2, 2}
	const xk, xWhole, ofX = "(float32[1 4 5 5], float32[3 2 3 3])", "(float32[1 4 5 5], float32[4 4 3 3])", "(float32[1 4 5 5])"
	shape, dtype, value := graph.ErrShape, graph.ErrDType, graph.ErrValue
	return []mistake{
		{"Conv", shape, xk, func() node { return x.Conv(k, &conv{Pads: two}) }},
		{"Conv", shape, "there are 4 channels, but the kernel, in 1 group(s), takes 2", func() node { return x.Conv(k, nil) }},
		{"Conv", shape, "2 equal groups", func() node { return x.Conv(k, &conv{Groups: 2}) }},
		{"Conv", value, "at least 1 group", func() node { return x.Conv(k, &conv{Groups: -1}) }},
		{"Conv", shape, "the same rank", func() node { return x.Conv(empty, nil) }},
		{"Conv", graph.ErrNode, "nil", func() node { return x.Conv(nil, nil) }},
		{"Conv", dtype, "(int32[1 4 5 5], float32[4 4 3 3])", func() node { return i.Conv(whole, &conv{Pads: two}) }},
		{"Conv", shape, "spans 7 positions, but the axis has only 5", func() node { return x.Conv(whole, &conv{Dilations: []int{1, 3}}) }},
		{"Conv", shape, "at least 1 element", func() node { return x.Conv(whole.Slice(2, 0, 0), nil) }},
		{"Conv", value, "the strides [2] must number 2", func() node { return x.Conv(whole, &conv{Strides: []int{2}}) }},
		{"Conv", value, xWhole, func() node { return x.Conv(whole, &conv{Strides: []int{0, 1}}) }},
		{"Conv", value, "not be negative", func() node { return x.Conv(whole, &conv{Pads: []int{-1, 0}}) }},
		{"Conv", value, "over the limit", func() node { return x.Conv(whole, &conv{Pads: []int{math.MaxInt, 0}}) }},
		{"Conv", value, "Same", func() node { return x.Conv(whole, &conv{Pads: two, Same: true}) }},
		{"Conv", value, "only ConvTranspose", func() node { return x.Conv(whole, &conv{OutputPadding: two}) }},
		{"ConvTranspose", shape, xk, func() node { return x.ConvTranspose(k, nil) }},
		{"ConvTranspose", shape, "exceed", func() node { return x.ConvTranspose(whole, &conv{Pads: []int{4, 4}}) }},
		{"ConvTranspose", value, "output padding", func() node { return x.ConvTranspose(whole, &conv{OutputPadding: []int{1}}) }},
		{"MaxPool", shape, ofX, func() node { return x.MaxPool([]int{2}, nil) }},
		{"MaxPool", shape, ofX, func() node { return x.MaxPool([]int{8, 8}, &pool{Pads: []int{1, 1}}) }},
		{"MaxPool", value, "must be from 1 to 16777216", func() node { return x.MaxPool([]int{1, 1 << 30}, nil) }},
		{"MaxPool", value, "a pad of 2 must be less", func() node { return x.MaxPool(two, &pool{Pads: two}) }},
		{"AveragePool", dtype, "(int32[1 4 5 5])", func() node { return i.AveragePool(two, nil) }},
		{"Resize", shape, ofX, func() node { return x.Resize(nil) }},
		{"Resize", shape, "negative", func() node { return x.Resize(nil, -1, 2) }},
		{"Resize", dtype, "floats", func() node { return i.Resize(&graph.ResizeOptions{Mode: graph.Linear}, 2) }},
		{"Resize", value, "Antialias", func() node { return x.Resize(&graph.ResizeOptions{Antialias: true}, 2) }},
		{"Resize", graph.ErrIndex, "empty", func() node { return empty.Resize(nil, 2) }},
		{"PadReflect", shape, "at least 0, not -1", func() node { return x.PadReflect(2, -1, 1) }},
		{"PadEdge", graph.ErrIndex, "(float32[0])", func() node { return empty.PadEdge(0, 1, 1) }},
		{"PadWrap", graph.ErrAxis, ofX, func() node { return x.PadWrap(4, 1, 1) }},
	}
}

func TestAPlanNamesWindowsAsTheyWereWritten(t *testing.T) {
	g := graph.New()
	x := g.Input("x", f32, 1, 2, 8, 8)
	y := x.Conv(g.Ones(f32, 3, 2, 3, 3).CumSum(0), nil).MaxPool([]int{2, 2}, nil).Resize(nil, 5, 5)
	program, err := start(t, g).Compile(graph.Func{Outputs: []node{y}})
	if err != nil {
		t.Fatal(err)
	}
	plan, err := program.Plan(x.From(tensor.Of(make([]float32, 128), 1, 2, 8, 8)))
	if err != nil {
		t.Fatal(err)
	}
	for op, wanted := range map[string]bool{"Conv": true, "MaxPool": true, "Resize": true, "Unfold": false, "Take": false} {
		if strings.Contains(plan.String(), op) != wanted {
			t.Errorf("%s: want %v in\n%v", op, wanted, plan)
		}
	}
}
