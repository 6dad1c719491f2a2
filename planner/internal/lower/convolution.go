package lower

import (
	"slices"

	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/planner/internal/affine"
	"github.com/tadpole/tadpole/planner/internal/layout"
	"github.com/tadpole/tadpole/planner/internal/tir"
)

// Note on convolutions. Each is a contraction that reads its image where it lies, through a map whose windows
// overlap, so there is no im2col buffer. Images are [N, channels, spatial...] and lie channels last.
// Within this file a kernel is [groups, out, in, taps...].

const whyGroupsLast = "the groups are too narrow to fill a vector, so vectors run across them, in another order of channels"

// fewColumns is the number of a product's columns up to which vectors are better spent on another axis.
const fewColumns = 4

func (l *lowering) lowerWindows(args []operand, dims []int) operand {
	if slices.ContainsFunc(args, func(x operand) bool { return x.Size() == 0 }) {
		return l.zeros(dims)
	}
	n, x := l.Node, l.computable(args[0], l.order())
	switch n.Op {
	case ir.Fold:
		return l.rounded(l.fold(x, dims))
	case ir.ConvKernel:
		x, y := l.computable(args[0], layout.ChannelsLast), l.computable(args[1], layout.ChannelsLast)
		return l.rounded(l.kernelGradient(x, y, dims))
	}
	kernel := l.computable(args[1], layout.RowMajor)
	kernel.Map = kernel.Split(0, kernel.Dims[0]/n.Window.Groups)
	if n.Op == ir.ConvTranspose {
		return l.rounded(l.convolveTransposed(x, kernel.through(kernel.Move(2, 1)), dims))
	}
	slides := make([]slide, len(dims)-2)
	for i := range slides {
		slides[i] = slide{
			windows: dims[2+i], phases: 1, taps: kernel.Dims[3+i],
			stride: n.Window.Strides[i], dilation: n.Window.Dilations[i], tapStep: 1,
		}
	}
	return l.rounded(opened(l.result(l.convolve(x, kernel, slides), dims)))
}

// A slide is how windows move along one axis. Tap t of window w reads the image at start + w*stride + t*dilation.
// A window gives a result for each of its phases p, with the kernel at firstTap + p + t*tapStep.
type slide struct {
	windows, phases, taps   int
	start, stride, dilation int
	firstTap, tapStep       int
}

// overImage returns an image's map as [N, windows, phases, windows, phases..., channels..., taps...].
// It takes the map as [N, spatial..., channels...].
func overImage(m affine.Map, slides []slide) affine.Map {
	for i, s := range slides {
		axis := 1 + 2*i
		taps := affine.Line(s.taps, m.Strides[axis]*s.dilation)
		m = m.Slice(axis, s.start, s.windows, s.stride).Insert(axis+1, s.phases, 0).Then(taps)
	}
	return m
}

// overKernel is overImage for a kernel, which it takes as [channels..., taps...].
func overKernel(m affine.Map, batch int, slides []slide) affine.Map {
	positions, firstAxis := affine.Line(batch, 0), len(m.Dims)-len(slides)
	for i, s := range slides {
		positions = positions.Then(affine.Line(s.windows, 0)).Then(affine.Line(s.phases, m.Strides[firstAxis+i]))
		m = m.Slice(firstAxis+i, s.firstTap, s.taps, s.tapStep)
	}
	return positions.Then(m)
}

// convolve returns the sums over windows as [N, windows, phases, windows, phases..., channels].
func (l *lowering) convolve(x, kernel operand, slides []slide) *tir.Value {
	if f := l.chooseFilter(x, kernel, slides); f != nil {
		return l.winograd(f, x, kernel, slides)
	}
	groups, out, in := kernel.Dims[0], kernel.Dims[1], kernel.Dims[2]
	x = l.inGroups(x, groups, out)
	groupAxis := 1 + 2*len(slides)
	last := groupAxis + 2 + len(slides)
	return l.contractGroups(product{
		a:    x.through(overImage(x.Map, slides).Move(groupAxis+1, last-1).Insert(groupAxis+1, out, 0)),
		b:    kernel.through(overKernel(kernel.Map, x.Dims[0], slides).Move(groupAxis+2, last)),
		rank: groupAxis + 2,
	}, in)
}

// groupsGoLast reports whether vectors should run across groups, as in a depthwise convolution, and not within one.
func (l *lowering) groupsGoLast(groups, columns int) bool {
	return groups > columns && columns <= max(l.target.Lanes/2, 1)
}

// inGroups returns an image as [N, spatial..., groups, channels], for a product with so many columns in each group.
func (l *lowering) inGroups(x operand, groups, columns int) operand {
	last := len(x.Dims)
	x = x.through(layout.ChannelsLast.Walk(x.Map).Split(last-1, x.Dims[1]/groups))
	if x.Dims[last] > 1 && l.groupsGoLast(groups, columns) {
		return l.copyIn(x, append(axes(0, last-1), last, last-1), whyGroupsLast)
	}
	return x
}

// contractGroups returns a product whose result ends in the axes [groups, columns].
// Its depth ends in a run of so many elements that are contiguous in a.
func (l *lowering) contractGroups(p product, run int) *tir.Value {
	last := p.rank - 1
	groups, columns := p.dims()[last-1], p.dims()[last]
	switch {
	case l.groupsGoLast(groups, columns):
		swap := func(m affine.Map) affine.Map { return m.Move(last, last-1) }
		p = p.mapped(0, swap)
		y := l.contractPacked(p)
		if columns == 1 {
			return y
		}
		return l.View(l.Copy(y, whyGroupsLast), swap(affine.Dense(p.dims())))
	case p.rows() == 1, columns <= fewColumns && run >= l.target.Lanes: // dot products, with vectors along the depth
		p.b = l.copyIn(p.b, axes(0, len(p.b.Dims)), whyPacked)
		return l.contract(p, false)
	}
	return l.contractPacked(p)
}

// kernelGradient sums the products of an image's windows and the output y over the batch and all positions.
func (l *lowering) kernelGradient(x, y operand, dims []int) operand {
	w, spatial := l.Node.Window, len(dims)-2
	out, in := dims[0]/w.Groups, dims[1]
	x, y = l.inGroups(x, w.Groups, out), l.inGroups(y, w.Groups, out)
	// The result is [taps..., in, groups, out], and the depth [N, windows...].
	a, b := x.Axes(spatial+2, spatial+1).Insert(2, out, 0), y.Axes(spatial+1, spatial+2).Insert(0, in, 0)
	a, b = a.Then(affine.Line(x.Dims[0], x.Strides[0])), b.Then(affine.Line(y.Dims[0], y.Strides[0]))
	for i := range spatial {
		windows, stride := y.Dims[1+i], x.Strides[1+i]
		a = a.Insert(i, dims[2+i], stride*w.Dilations[i]).Then(affine.Line(windows, stride*w.Strides[i]))
		b = b.Insert(i, dims[2+i], 0).Then(affine.Line(windows, y.Strides[1+i]))
	}
	p := product{x.through(a), y.through(b), spatial + 3}
	order := append(axes(spatial+1, spatial+3), spatial) // groups, out, in
	if l.groupsGoLast(w.Groups, out) {
		p = p.mapped(0, func(m affine.Map) affine.Map { return m.Move(spatial+2, spatial+1) })
		order[0], order[1] = order[1], order[0]
	}
	sums := dense(l.contract(p, true), p.dims())
	return dense(l.View(sums.value, sums.Axes(append(order, axes(0, spatial)...)...)), dims)
}
