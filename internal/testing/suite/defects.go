package suite

import (
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/x448/float16"

	"github.com/tadpole/tadpole/backends"
	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/array"
	"github.com/tadpole/tadpole/internal/testing/naive"
	"github.com/tadpole/tadpole/internal/testing/suite/sample"
	"github.com/tadpole/tadpole/tensor"
)

// A probe builds one case for a defect.
type probe struct{ *sample.Case }

// distinct returns a dense tensor of whole numbers in no order, among which a misplaced read shows.
func distinct(dims ...int) *tensor.Tensor {
	const prime = 8191
	v := naive.New(tensor.Float32, dims)
	for i := range v.Elements {
		v.Elements[i] = naive.Int(v.Type, int64((i+len(dims))%prime*5003%prime))
	}
	return v.Tensor()
}

func (p probe) dense(dims ...int) node { return p.Feed(distinct(dims...)) }

func (p probe) ints(values ...int) node { return p.Feed(tensor.Of(values)) }

// apart lays a shape out in F order with gaps.
func apart(dims ...int) sample.Placement {
	placement, next := sample.Placement{Layout: array.RowMajor(dims), AtEnd: true}, 2
	for axis, length := range dims {
		placement.Strides[axis], next = next, next*length+1
	}
	return placement
}

func (p probe) strided(dims ...int) node {
	x := p.dense(dims...)
	p.Given[len(p.Given)-1].Placement = apart(dims...)
	return x
}

// fetchApart fetches a node of this shape into a destination with gaps. It must come before any Fetch.
func (p probe) fetchApart(n node, dims ...int) {
	p.Fetch(n)
	p.Destinations = append(p.Destinations, apart(dims...))
}

var ranks = [][]int{{5}, {5, 3}, {5, 3, 4}, {5, 3, 4, 2}, {5, 3, 4, 2, 3}}

// defects holds the inputs on which libnd4j's broadcasts, index reductions and shuffles go wrong,
// and the updates that only look as if they could be done in place.
// Those that need 2^31 elements are in runHuge, and the planner's tests check the loop kinds.
var defects = []struct {
	name  string
	build func(p probe)
	want  error
}{
	{"a widened factor that is the same for every row and for the last axis of the sum", func(p probe) {
		weights := p.Graph.Zeros(tensor.Float16, 1, 3, 3, 3)
		x := p.Feed(tensor.Of(slices.Repeat([]float16.Float16{float16.Fromfloat32(1)}, 111), 3, 1, 37, 1))
		y := x.BroadcastTo(3, 1, 37, 5).ConvTranspose(weights, &graph.ConvOptions{Strides: []int{1, 2}})
		scales := p.Feed(tensor.Of(slices.Repeat([]int8{1, 0, 2}, 3*39*11), 3, 3, 39, 11)).Cast(tensor.Float16)
		p.Fetch(graph.Grad(y.Mul(scales).Sum(), weights)...)
	}, nil},
	{"an axis is not guessed from equal lengths", func(p probe) {
		x, y := p.dense(3, 3, 3), p.dense(3)
		p.Fetch(x.Sub(y.Along(x, 0)), x.Sub(y.Along(x, 1)), x.Sub(y.Along(x, 2)), x.Sub(p.dense(3, 3).Along(x, 0, 2)))
	}, nil},
	{
		"a length that divides the other does not wrap",
		func(p probe) { p.Fetch(p.dense(2, 3, 4).Add(p.dense(2))) }, graph.ErrShape,
	},
	{"shapes line up from the right", func(p probe) { p.Fetch(p.dense(3, 3, 3).Sub(p.dense(3, 3))) }, nil},
	{"shapes do not line up from the left", func(p probe) { p.Fetch(p.dense(2, 3, 4).Sub(p.dense(2, 3))) }, graph.ErrShape},
	{"no loop steps along a unit or a missing axis", func(p probe) {
		p.Fetch(p.dense(5, 3).Sub(p.strided(5, 1)), p.dense(2, 3, 4, 5).Sub(p.strided(3, 1, 5)),
			p.dense(2, 1, 4, 3, 5).Sub(p.strided(3, 1, 3, 1)))
	}, nil},
	{
		"both operands stretch, at any rank",
		func(p probe) { p.Fetch(p.dense(2, 1, 3, 1, 2, 1, 3).Sub(p.dense(3, 1, 2, 1, 4, 1))) }, nil,
	},
	{"a scalar meets strided operands and destinations", func(p probe) {
		p.fetchApart(p.strided(7, 1).Sub(p.dense()), 7, 1)
		p.fetchApart(p.dense().Sub(p.strided(7, 5)), 7, 5)
	}, nil},
	{"a 1 by 1 operand, a matching vector and an outer product all write the result", func(p probe) {
		p.Fetch(p.dense(1, 6).Sub(p.dense(1, 1)), p.dense(4, 6).Sub(p.dense(1, 6)), p.dense(4, 1).Sub(p.dense(1, 6)))
	}, nil},
	{"a smaller left operand may have any rank", func(p probe) {
		y := p.dense(2, 3, 4)
		p.Fetch(p.dense().Sub(y), p.dense(3).Along(y, 1).Sub(y), p.dense(2, 4).Along(y, 0, 2).Sub(y))
	}, nil},
	{"the operands are not confused when the smaller is on the left", func(p probe) {
		y := p.strided(4, 4, 4)
		p.Fetch(p.strided(4, 4).Along(y, 0, 1).Div(y), p.dense(4, 4).Along(y, 1, 2).Div(y))
	}, nil},
	{"empty TADs broadcast", func(p probe) {
		x := p.dense(3, 0)
		p.Fetch(x.Add(p.dense(0).Along(x, 1)), p.dense(3).Along(x, 0).Add(x))
	}, nil},
	{"the length of a laid operand is checked", func(p probe) {
		x := p.dense(3, 4)
		p.Fetch(x.Add(p.dense(2).Along(x, 1)))
	}, graph.ErrShape},
	{"a broadcast's result has a layout of its own", func(p probe) {
		x, y := p.dense(5, 3, 4), p.dense(3)
		p.fetchApart(x.Sub(y.Along(x, 1)), 5, 3, 4)
		p.Fetch(y.Along(x, 1).Sub(p.strided(5, 3, 4)))
	}, nil},
	{"an operand of one element is a scalar, whatever its rank", func(p probe) {
		p.Fetch(p.dense(5, 3).Sub(p.dense(1)), p.dense(1, 1, 1).Sub(p.dense(5, 3)))
	}, nil},
	{"the loop suits both operands", func(p probe) {
		for _, dims := range ranks[2:] {
			p.Fetch(p.dense(dims...).Sub(p.strided(dims...)), p.strided(dims[1:]...).Sub(p.dense(dims...)))
		}
	}, nil},
	{"an index reduction honours its destination's strides", func(p probe) {
		for _, dims := range ranks {
			p.fetchApart(p.strided(slices.Concat([]int{2, 3}, dims)...).ArgMax([]int{2, 3, 4, 5, 6}[:len(dims)]...), 2, 3)
		}
	}, nil},
	{"small matrices and single long TADs reduce", func(p probe) {
		p.Fetch(p.dense(20, 16).ArgMax(0), p.dense(70_001).ArgMin())
	}, nil},
	{"an index is not narrowed to its operand's dtype", func(p probe) {
		p.Fetch(p.Feed(tensor.Of(append(make([]uint8, 70_000), 1))).ArgMax())
	}, nil},
	{"the search starts from the first element", func(p probe) {
		lowest := math.Inf(-1)
		p.Fetch(p.Feed(tensor.Of([]uint32{0, 1})).ArgMax(), p.Feed(tensor.Of([]int8{-128, -127})).ArgMax(),
			p.Feed(tensor.Of([]float64{lowest, -math.MaxFloat64, lowest})).ArgMax())
	}, nil},
	{
		"two swaps may not share a target",
		func(p probe) { p.Fetch(p.dense(4, 2).Shuffle(p.ints(2, 2, -1, -1).Swaps())) }, graph.ErrIndex,
	},
	{
		"a swap may not start at another's target",
		func(p probe) { p.Fetch(p.dense(4, 2).Shuffle(p.ints(1, 2, -1, -1).Swaps())) }, graph.ErrIndex,
	},
	{"a shuffle fills its destination and leaves its operand", func(p probe) {
		order := p.ints(3, -1, -1, -1, -1).Swaps()
		p.fetchApart(p.dense(5).Shuffle(order), 5)
		p.fetchApart(p.dense(5, 3).Shuffle(order), 5, 3)
	}, nil},
	{
		"a swap past the end of a vector is refused",
		func(p probe) { p.Fetch(p.dense(3).Shuffle(p.ints(3, -1, -1).Swaps())) }, graph.ErrIndex,
	},
	{
		"a swap past the last row is refused",
		func(p probe) { p.Fetch(p.dense(3, 2).Shuffle(p.ints(3, -1, -1).Swaps())) }, graph.ErrIndex,
	},
	{"one order shuffles empty TADs and mixed dtypes", func(p probe) {
		order := p.ints(2, 0, 1)
		p.Fetch(p.dense(3, 0).Shuffle(order), p.dense(3, 2).Shuffle(order), p.Feed(tensor.Of([]int8{1, 2, 3})).Shuffle(order),
			p.Feed(tensor.Of([]bool{true, false, false})).Shuffle(order))
	}, nil},
	{"a shuffle of one slice does not make a gather an update in place", func(p probe) {
		v := p.Variable(tensor.Of([]float32{10, 11, 12, 20, 21, 22}, 1, 2, 3))
		p.Assign(v, v.TakeAlong(p.ints(2, 0, 1, 1, 2, 0).Reshape(1, 2, 3), 2).Shuffle(p.ints(0), 0))
	}, nil},
	{"indices that repeat are not followed as cycles", func(p probe) {
		const long = 20_000
		v := p.Variable(distinct(1, long))
		p.Assign(v, v.Take(p.ints(make([]int, long)...), 1).Shuffle(p.ints(0), 0))
	}, nil},
	{"a shuffle of positions does not make its order an update in place", func(p probe) {
		v := p.Variable(tensor.Of([]int64{3, 1, 0, 2}, 2, 2))
		order := v.TakeAlong(p.ints(1, 0, 0, 1).Reshape(2, 2), 1).Reshape(4)
		p.Assign(v, p.Graph.Iota(order.Dim(0)).Shuffle(order).Reshape(2, 2))
	}, nil},
	{"an update reads a value as it was before a scatter into it", func(p probe) {
		v, h := p.Variable(distinct(4, 4)), p.dense(4, 3).MatMul(p.dense(3, 4))
		p.Assign(v, v.Add(h))
		p.Fetch(h.ScatterAdd(p.ints(1, 2), p.dense(2, 4), 0))
	}, nil},
	{"a product in panels is read after it has moved into its padding", func(p probe) {
		y := p.dense(1, 3, 4, 4).Conv(p.dense(100, 3, 1, 1), nil)
		p.Fetch(y.StopGradient().Conv(p.dense(2, 100, 3, 3), &graph.ConvOptions{Pads: []int{1, 1}}))
		p.Fetch(y.Neg())
	}, nil},
	{"a sum is added in place to what every thread of its TAD loads", func(p probe) {
		x := p.dense(40).CumSum(0)
		p.Fetch(x.Add(p.dense(40, 64).Sum(1)).CumSum(0))
	}, nil},
	{"a stride far beyond the image takes no memory", func(p probe) {
		const far = 1 << 20
		for _, dilations := range [][]int{nil, {2, 1, 2}} {
			x := p.dense(1, 4, 5, 4, 3)
			y := x.Conv(p.dense(4, 4, 3, 2, 1), &graph.ConvOptions{Strides: []int{far, far, far}, Dilations: dilations})
			p.Fetch(graph.Grad(y.Mul(p.dense(1, 4, 1, 1, 1)).Sum(), x)[0])
		}
	}, nil},
}

func runDefects(t *testing.T, device *backends.Device) {
	for _, d := range defects {
		t.Run(d.name, func(t *testing.T) {
			c := sample.New()
			d.build(probe{c})
			trial, err := check(c, []*backends.Device{device})
			if err == nil {
				err = trial.mistake // which the device has reported too
			}
			if !errors.Is(err, d.want) {
				t.Errorf("got the error %v, want %v%#v", err, d.want, c)
			}
		})
	}
}
