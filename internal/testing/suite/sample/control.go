package sample

import (
	"math/rand/v2"
	"slices"

	"pgregory.net/rapid"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/array"
	"github.com/tadpole/tadpole/tensor"
)

// Control generates nested loops and branches, and often their gradients.
func Control() *rapid.Generator[*Case] {
	return rapid.Custom(func(t *rapid.T) *Case { return Flow(rapid.Uint64().Draw(t, "seed"), false) })
}

// Flow returns the random program of a seed: with If, Scan and While, or unrolled into a graph that has none.
// Both forms have the same feeds and outputs, and give the same Float64 results but for rounding.
func Flow(seed uint64, unrolled bool) *Case {
	random := rand.New(rand.NewPCG(seed, 17))
	f := &flow{Case: New(), unrolled: unrolled, rows: 1 + random.IntN(9), width: 1 + random.IntN(5), gradients: random.IntN(3)}
	if random.IntN(20) == 0 {
		f.rows = 0
	}
	values := func(dims ...int) *tensor.Tensor {
		data := make([]float64, array.Count(dims))
		for i := range data {
			data[i] = random.Float64()*2 - 1
		}
		return tensor.Of(data, dims...)
	}
	f.weights = []node{f.Feed(values(f.width, f.width)), f.Variable(values(f.width, f.width)), f.Graph.Const(values(f.width, f.width))}
	f.bias, f.table = f.Variable(values(f.width)), f.Feed(values(maxTrips, f.rows, f.width))
	visible := scope{
		values:   []node{f.Feed(values(f.rows, f.width)), f.Feed(values(f.rows, f.width))},
		counters: []node{f.Feed(tensor.Scalar(int64(random.IntN(maxTrips)))), f.Graph.DimValue(random.IntN(maxTrips))},
	}
	leaves := slices.Concat(f.weights[:2], visible.values, []node{f.bias, f.table})
	results := f.control(random, visible)
	f.Fetch(results...)
	for range f.gradients {
		loss := f.Graph.Zeros(tensor.Float64)
		for _, y := range results {
			loss = loss.Add(y.Sin().Sum())
		}
		results = graph.Grad(loss, slices.DeleteFunc(slices.Clone(leaves), func(node) bool { return random.IntN(4) == 0 })...)
		f.Fetch(results...)
	}
	if random.IntN(3) == 0 {
		f.Assign(f.bias, f.Outputs[0].Sum(0))
	}
	return f.Case
}

const maxTrips = 4

// A flow builds one random program. All its values are [rows, width], and its counters lie in [0, maxTrips).
type flow struct {
	*Case
	unrolled               bool
	rows, width, gradients int
	weights                []node
	bias, table            node
}

// A scope is the nodes that a body may use.
type scope struct {
	values, counters []node
	depth            int
}

func (s scope) with(values []node, counters ...node) scope {
	// What is nearest should come up most.
	return scope{slices.Concat(s.values, values, values), slices.Concat(s.counters, counters, counters), s.depth}
}

func one(random *rand.Rand, nodes []node) node { return nodes[random.IntN(len(nodes))] }

// body returns a function that builds the same count values each time that it is called.
func (f *flow) body(random *rand.Rand, count int) func(scope) []node {
	seed := random.Uint64()
	return func(s scope) []node {
		random := rand.New(rand.NewPCG(seed, 0))
		s.depth++
		for range random.IntN(5) {
			s = s.with([]node{f.value(random, s)})
		}
		results := make([]node, count)
		for i := range results {
			results[i] = s.values[len(s.values)-1-random.IntN(min(len(s.values), 6))]
		}
		return results
	}
}

func (f *flow) value(random *rand.Rand, s scope) node {
	x, y, w := one(random, s.values), one(random, s.values), one(random, f.weights)
	switch random.IntN(11) {
	case 0:
		return x.MatMul(w).Tanh()
	case 1:
		return x.MatMul(w.Transpose()).Add(f.bias).Add(y.MatMul(w)).Sigmoid()
	case 2:
		return x.Mul(y).Sin()
	case 3:
		return x.Sub(y.Mul(f.bias)).Softmax(-1)
	case 4:
		return f.table.Take(one(random, s.counters), 0).Add(x)
	case 5:
		return graph.Concat(1, x, y).Slice(1, 1, f.width+1)
	case 6:
		return x.Unsqueeze(-1).Mul(w).Sum(1).Mul(f.Graph.Scalar(0.5))
	case 7:
		return f.Graph.Zeros(tensor.Float64, f.rows, f.width).Add(f.bias)
	}
	if s.depth > 2 {
		return x.Add(y).Cos()
	}
	return one(random, f.control(random, s))
}

func (f *flow) control(random *rand.Rand, s scope) []node {
	states := make([]node, 1+random.IntN(2))
	for i := range states {
		states[i] = one(random, s.values)
	}
	switch kind := random.IntN(4); {
	case kind == 0:
		return f.branch(random, s, len(states))
	case kind == 1 && f.gradients == 0:
		return f.while(random, s, states)
	}
	return f.scan(random, s, states)
}

func (f *flow) branch(random *rand.Rand, s scope, count int) []node {
	cond, then, otherwise := one(random, s.counters).Less(f.Graph.Int(2)), f.body(random, count), f.body(random, count)
	if !f.unrolled {
		return graph.If(cond, func() []node { return then(s) }, func() []node { return otherwise(s) })
	}
	return where(cond, then(s), otherwise(s))
}

func where(cond node, a, b []node) []node {
	chosen := make([]node, len(a))
	for i := range a {
		chosen[i] = cond.Where(a[i], b[i])
	}
	return chosen
}

func (f *flow) while(random *rand.Rand, s scope, state []node) []node {
	g, limit, body := f.Graph, one(random, s.counters), f.body(random, len(state))
	if !f.unrolled {
		return graph.While(append([]node{g.DimValue(0)}, state...),
			func(state []node) node { return state[0].Less(limit) },
			func(state []node) []node {
				return append([]node{state[0].Add(g.Int(1))}, body(s.with(state[1:], state[0]))...)
			})[1:]
	}
	for trip := range maxTrips - 1 {
		state = where(g.DimValue(trip).Less(limit), body(s.with(state, g.DimValue(trip))), state)
	}
	return state
}

func (f *flow) scan(random *rand.Rand, s scope, state []node) []node {
	g, trips, body := f.Graph, random.IntN(maxTrips), f.body(random, len(state)+1)
	xs := f.table.Slice(0, 0, trips).Mul(one(random, s.values))
	step := func(state, x []node) (next, y []node) {
		results := body(s.with(append([]node{x[0]}, state...), x[1]))
		return results[1:], results[:1]
	}
	ys := []node{xs}
	if !f.unrolled {
		state, ys = graph.Scan(state, []node{xs, g.Iota(trips)}, step)
	} else if trips > 0 {
		stack := make([]node, trips)
		for trip := range stack {
			var y []node
			state, y = step(state, []node{xs.Slice(0, trip, trip+1).Squeeze(0), g.DimValue(trip)})
			stack[trip] = y[0]
		}
		ys[0] = graph.Stack(0, stack...)
	}
	return append(state, ys[0].Mul(f.table.Slice(0, 0, trips)).Sum(0))
}

// Selections generates ops whose lengths depend on data, one after another, with a gradient and an update.
func Selections() *rapid.Generator[*Case] {
	return rapid.Custom(func(t *rapid.T) *Case {
		c, data := New(), rapid.SliceOfN(rapid.Int32Range(-3, 3), 0, 40).Draw(t, "data")
		g, x, total := c.Graph, c.Feed(tensor.Of(data)).Cast(tensor.Float32), c.Variable(tensor.Scalar(float32(1)))
		kept := x.Compress(x.Less(total), 0)
		values, inverse, counts := kept.Unique()
		c.Fetch(x.Unsqueeze(0).NonZero(), values, inverse, counts, graph.Grad(values.Square().Sum(), x)[0])
		c.Assign(total, total.Add(kept.Sum()).Add(g.DimValue(values.Dim(0)).Cast(tensor.Float32)))
		return c
	})
}
