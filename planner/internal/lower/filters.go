package lower

import (
	"math"

	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/planner/internal/tir"
)

// filterTaps is the length of the kernels that there are filters for.
const filterTaps = 3

// A filter is Winograd's F(outputs, 3): so many outputs of a convolution along one axis, with one multiplication for
// each of its points. The outputs are output(image(inputs) * kernel(taps)).
type filter struct {
	outputs               int
	image, kernel, output transform
}

// A transform is a linear map, applied elementwise.
type transform func(arithmetic, []*tir.Value) []*tir.Value

func (f *filter) points() int { return f.outputs + filterTaps - 1 }

var filters = []*filter{
	{ // It interpolates at 0, 1, -1 and infinity.
		outputs: 2,
		image: func(c arithmetic, d []*tir.Value) []*tir.Value {
			return []*tir.Value{c.sub(d[0], d[2]), c.add(d[1], d[2]), c.sub(d[2], d[1]), c.sub(d[3], d[1])}
		},
		kernel: func(c arithmetic, g []*tir.Value) []*tir.Value {
			plus, minus := c.plusMinus(c.times(0.5, c.add(g[0], g[2])), c.times(0.5, g[1]))
			return []*tir.Value{g[0], plus, minus, g[2]}
		},
		output: func(c arithmetic, m []*tir.Value) []*tir.Value {
			sum, difference := c.plusMinus(m[1], m[2])
			return []*tir.Value{c.add(m[0], sum), c.add(difference, m[3])}
		},
	},
	{ // It interpolates at 0, ±1/√2, ±√2 and infinity, which loses fewer digits than the usual ±1 and ±2.
		outputs: 4,
		image: func(c arithmetic, d []*tir.Value) []*tir.Value {
			end := func(d0, d2, d4 *tir.Value) *tir.Value { return c.sub(c.add(d0, d4), c.times(2.5, d2)) }
			pair := func(point, otherSquared float64) (plus, minus *tir.Value) {
				return c.plusMinus(c.sub(d[4], c.times(otherSquared, d[2])), c.times(point, c.sub(d[3], c.times(otherSquared, d[1]))))
			}
			t1, t2 := pair(1/math.Sqrt2, 2)
			t3, t4 := pair(math.Sqrt2, 0.5)
			return []*tir.Value{end(d[0], d[2], d[4]), t1, t2, t3, t4, end(d[1], d[3], d[5])}
		},
		kernel: func(c arithmetic, g []*tir.Value) []*tir.Value {
			pair := func(point, scale float64) (plus, minus *tir.Value) {
				return c.plusMinus(c.add(c.times(scale, g[0]), c.times(scale*point*point, g[2])), c.times(scale*point, g[1]))
			}
			u1, u2 := pair(1/math.Sqrt2, -2.0/3)
			u3, u4 := pair(math.Sqrt2, 1.0/6)
			return []*tir.Value{g[0], u1, u2, u3, u4, g[2]}
		},
		output: func(c arithmetic, m []*tir.Value) []*tir.Value {
			nearSum, nearDifference := c.plusMinus(m[1], m[2])
			farSum, farDifference := c.plusMinus(m[3], m[4])
			near, far := c.times(1/math.Sqrt2, nearDifference), c.times(math.Sqrt2, farDifference)
			return []*tir.Value{
				c.add(c.add(m[0], nearSum), farSum),
				c.add(near, far),
				c.add(c.times(0.5, nearSum), c.times(2, farSum)),
				c.add(c.add(c.times(0.5, near), c.times(2, far)), m[5]),
			}
		},
	},
}

// arithmetic builds Float32 values.
type arithmetic struct{ b *tir.Builder }

func (c arithmetic) add(x, y *tir.Value) *tir.Value { return c.b.Binary(ir.Add, x, y) }

func (c arithmetic) sub(x, y *tir.Value) *tir.Value { return c.b.Binary(ir.Sub, x, y) }

func (c arithmetic) plusMinus(x, y *tir.Value) (sum, difference *tir.Value) {
	return c.add(x, y), c.sub(x, y)
}

func (c arithmetic) times(factor float64, x *tir.Value) *tir.Value {
	return c.b.Binary(ir.Mul, x, c.b.Literal(x.Type, uint64(math.Float32bits(float32(factor))), x.Dims))
}
