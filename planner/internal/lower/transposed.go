package lower

import (
	"slices"

	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/planner/internal/affine"
	"github.com/tadpole/tadpole/planner/internal/tir"
)

// Note on transposed windows. ConvTranspose and Fold scatter: element i adds to position i*stride + tap. They are
// computed as gathers. Position w*stride + p, in phase p of window w, sums the elements w, w-1, w-2... with the taps
// p, p+stride, p+2*stride... So each run of phases with the same number of taps is an ordinary sum over windows,
// and no product is with an inserted zero.

// convolveTransposed returns the gradient of a convolution by its input.
func (l *lowering) convolveTransposed(x, kernel operand, dims []int) operand {
	return l.inPhases(x, axes(2, len(dims)), kernel.Dims[3:], dims, func(x operand, slides []slide) *tir.Value {
		return l.convolve(x, kernel, slides)
	})
}

// fold adds each element of x where an Unfold would have read it.
func (l *lowering) fold(x operand, dims []int) operand {
	n, rank := l.Node, len(dims)
	return l.inPhases(x, n.Axes, n.Window.Size, dims, func(x operand, slides []slide) *tir.Value {
		starts, along := x.Cut(rank)
		for i, s := range slices.Backward(slides) {
			axis, tapStride := n.Axes[i], along.Strides[i]
			starts.Offset += s.firstTap * tapStride
			along.Dims, along.Strides = slices.Clone(along.Dims), slices.Clone(along.Strides)
			along.Dims[i], along.Strides[i] = s.taps, s.dilation*starts.Strides[axis]+s.tapStep*tapStride
			starts = starts.Slice(axis, s.start, s.windows, 1).Insert(axis+1, s.phases, tapStride)
		}
		return l.reduce(reduction{op: ir.Sum, operands: []tads{{x.value, l.order().Walk(starts), along}}})
	})
}

// inPhases returns the current node, which scatters x along some axes by so many taps. sum returns the result of one
// run of phases along each of them: in the node's order, with each of those axes split into windows and phases.
func (l *lowering) inPhases(x operand, along, taps, dims []int, sum func(operand, []slide) *tir.Value) operand {
	rounded, combinations := slices.Clone(dims), [][]slide{nil}
	strides := slices.Clone(l.Node.Window.Strides)
	for i, axis := range along {
		dilation := l.Node.Window.Dilations[i]
		strides[i] = min(strides[i], dims[axis]) // a longer one only adds phases beyond the result
		if dilation > 1 && strides[i] > 1 {      // the phases' taps follow no simple pattern
			x, strides[i] = l.spread(x, axis, strides[i]), 1
		}
		windows := ceilDiv(dims[axis], strides[i])
		runs, before := phaseRuns(windows, taps[i], strides[i], dilation)
		x = l.zeroPadded(x, axis, before, max(windows-x.Dims[axis], 0), l.order())
		rounded[axis], combinations = windows*strides[i], extended(combinations, runs)
	}

	whole := l.order().Dense(rounded)
	parts := make([]part, len(combinations))
	for c, slides := range combinations {
		place := whole
		for i, s := range slices.Backward(slides) {
			place = place.Split(along[i], strides[i]).Slice(along[i]+1, s.firstTap%strides[i], s.phases, 1)
		}
		parts[c] = part{place: l.order().Walk(place), sole: true}
		if slices.ContainsFunc(slides, func(s slide) bool { return s.taps == 0 }) {
			parts[c].value = l.Literal(x.value.Type, 0, place.Dims)
		} else {
			parts[c].value = sum(x, slides)
		}
	}
	y := opened(l.result(l.concat(l.order().Walk(whole).Dims, parts), rounded))
	if !slices.Equal(rounded, dims) {
		y = y.through(affine.Map{Dims: dims, Strides: y.Strides})
	}
	return y
}

// phaseRuns returns the runs of phases that have equally many taps, and the zeros that they read before the image.
// The taps go backwards, so that the image is read forwards.
func phaseRuns(windows, taps, stride, dilation int) (runs []slide, before int) {
	most, longer := ceilDiv(taps, stride), (taps-1)%stride+1
	add := func(first, phases, taps int) {
		runs = append(runs, slide{
			windows: windows, phases: phases, taps: taps, start: most - taps, stride: 1, dilation: dilation,
			firstTap: first + max(taps-1, 0)*stride, tapStep: -stride,
		})
	}
	if add(0, longer, most); longer < stride {
		add(longer, stride-longer, most-1)
	}
	return runs, (most - 1) * dilation
}

// spread puts stride-1 zeros after each element along an axis.
func (l *lowering) spread(x operand, axis, stride int) operand {
	dims := slices.Clone(x.Dims)
	dims[axis] *= stride
	return l.result(l.zeroPadded(x.through(x.Insert(axis+1, 1, 0)), axis+1, 0, stride-1, l.order()).value, dims)
}

// extended returns each of the lists followed by each of the choices.
func extended[T any](lists [][]T, choices []T) (longer [][]T) {
	for _, list := range lists {
		for _, choice := range choices {
			longer = append(longer, append(slices.Clone(list), choice))
		}
	}
	return longer
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }
