package graph

import (
	"hash/fnv"
	"math"

	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/numeric/random"
	"github.com/tadpole/tadpole/tensor"
)

// Key is a source of random numbers that has no state: one key gives the same numbers on every run, device
// and release. Draws from one key are related, so give each use its own by Split, and each step by At.
type Key struct {
	graph *Graph
	// The key is value, unless it is only known at run time, as the Uint64 scalar computed.
	value    uint64
	computed *Node
}

// A draw's counter is its position, so these never meet one.
const (
	splitCounter = 1<<63 + iota
	stepCounter
)

// Key returns the key for a seed.
func (g *Graph) Key(seed uint64) Key { return Key{graph: g, value: seed} }

// Split returns an independent key for each name. It ignores scopes, so two layers that split one key by "w"
// get equal weights even if each has a [Graph.Scope]. Give each layer a name of its own, or a key of its own.
func (k Key) Split(name string) Key {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(name)) // a hash never fails
	return k.child(splitCounter).child(hash.Sum64())
}

// At returns an independent key for each value of step, an integer scalar such as a variable that counts runs.
func (k Key) At(step *Node) Key {
	if step.untyped() {
		step = step.as(tensor.Int64)
	}
	switch {
	case !ir.Integers.Has(step.DType()):
		step = step.fail(ErrDType, "the step must be an integer")
	case step.Rank() != 0:
		step = step.fail(ErrShape, "the step must be a scalar")
	}
	return Key{graph: k.graph, computed: k.child(stepCounter).hash(step.Cast(tensor.Uint64))}
}

func (k Key) child(counter uint64) Key {
	if k.computed == nil {
		return Key{graph: k.graph, value: random.Threefry(k.value, counter)}
	}
	return Key{graph: k.graph, computed: k.hash(k.graph.Const(tensor.Scalar(counter)))}
}

func (k Key) node() *Node {
	if k.computed == nil {
		return k.graph.Const(tensor.Scalar(k.value))
	}
	return k.computed
}

func (k Key) hash(counters *Node) *Node { return binary(ir.Threefry, k.node(), counters) }

// Perm returns a uniformly random Int64 permutation of 0 to n-1, for [Node.Shuffle].
// Its length n is an int, a name or a Dim.
func (k Key) Perm(n any) *Node {
	return build(&ir.Node{Op: ir.Perm, Shape: []ir.Dim{k.graph.dim(n)}}, k.node())
}

// bits returns 64 random bits for each element of a draw of floats.
func (k Key) bits(t tensor.DType, dims []any) *Node {
	if !ir.Floats.Has(t) {
		return wrap(k.graph.record().Fail(nil, ErrDType, "it draws floats, not %v", t))
	}
	shape := k.graph.shape(dims)
	positions := k.graph.Iota(wrapDim(ir.Product(shape))).reshape(shape)
	return k.hash(positions.Cast(tensor.Uint64))
}

var significandBits = map[tensor.DType]int{
	tensor.BFloat16: 8, tensor.Float16: 11, tensor.Float32: 24, tensor.Float64: 53,
}

// Uniform returns floats that are evenly spread over [0, 1).
func (k Key) Uniform(t tensor.DType, dims ...any) *Node {
	g, kept := k.graph, significandBits[t]
	whole := k.bits(t, dims).ShiftRight(g.Int(int64(64 - kept))).Cast(tensor.Int64)
	return whole.Cast(t).Mul(g.Scalar(math.Ldexp(1, -kept)))
}

// Normal returns floats from the standard normal distribution, out to 6.7 deviations.
// Every dtype gets the Float64 values, rounded.
func (k Key) Normal(t tensor.DType, dims ...any) *Node {
	// This is Box and Muller's transform. Devices differ in the last bits of Log and Sin,
	// so it uses series made of exactly rounded ops.
	g, bits := k.graph, k.bits(t, dims)
	openUnit := func(word *Node) *Node {
		return word.Cast(tensor.Int64).Cast(tensor.Float64).Add(g.Scalar(0.5)).Mul(g.Scalar(0x1p-32))
	}
	high, low := openUnit(bits.ShiftRight(g.Int(32))), openUnit(bits.And(g.Int(math.MaxUint32)))
	radius := seriesLog(high).Mul(g.Scalar(-2)).Sqrt()
	return radius.Mul(seriesSin(low.Sub(g.Scalar(0.5)).Mul(g.Scalar(math.Pi)))).Cast(t)
}

// Categorical draws an Int64 class for each row of logits, whose last axis holds the classes and is dropped.
// The probabilities are the row's Softmax, so a logit of -Inf is never drawn. A row that has no such
// probabilities, because it holds NaN, +Inf or only -Inf, gives -1. An empty last axis is an error.
func (k Key) Categorical(logits *Node) *Node {
	switch {
	case !ir.Floats.Has(logits.DType()):
		return logits.fail(ErrDType, "it takes floats; use Cast")
	case logits.Rank() == 0:
		return logits.fail(ErrShape, "the logits need an axis of classes")
	}
	// The greatest of the logits plus Gumbel noise is such a draw. For the series, see Normal.
	g := k.graph
	whole := k.bits(tensor.Float64, []any{logits.Shape()}).ShiftRight(g.Int(12)).Cast(tensor.Int64)
	openUnit := whole.Cast(tensor.Float64).Add(g.Scalar(0.5)).Mul(g.Scalar(0x1p-52))
	noise := seriesLog(seriesLog(openUnit).Neg()).Neg()
	// Large logits would round the noise away.
	wide, peak := logits.Cast(tensor.Float64), logits.Max(-1).Cast(tensor.Float64)
	return peak.IsFinite().Where(wide.Sub(peak.Unsqueeze(-1)).Add(noise).ArgMax(-1), g.Int(-1))
}

const seriesTerms = 11

// seriesLog takes positive, normal Float64 values. It writes x as m * 2^e with m near 1,
// and sums log(m) = 2 atanh((m-1) / (m+1)).
func seriesLog(x *Node) *Node {
	fraction, one := x.integer(52), x.scalar(1)
	bits := x.Bitcast(tensor.Int64)
	e := bits.Sub(x.integer(int64(math.Float64bits(1 / math.Sqrt2)))).ShiftRight(fraction)
	m := bits.Sub(e.ShiftLeft(fraction)).Bitcast(tensor.Float64)
	var coefficients [seriesTerms]float64
	for i := range coefficients {
		coefficients[i] = 2 / float64(2*i+1)
	}
	logM := oddPolynomial(m.Sub(one).Div(m.Add(one)), coefficients)
	return e.Cast(tensor.Float64).Mul(x.scalar(math.Ln2)).Add(logM)
}

// seriesSin sums Taylor's series, for angles within pi/2 of 0.
func seriesSin(x *Node) *Node {
	coefficients := [seriesTerms]float64{1}
	for i := 1; i < seriesTerms; i++ {
		coefficients[i] = -coefficients[i-1] / float64(2*i*(2*i+1))
	}
	return oddPolynomial(x, coefficients)
}

// oddPolynomial returns the sum of coefficients[i] * x^(2i+1).
func oddPolynomial(x *Node, coefficients [seriesTerms]float64) *Node {
	square, sum := x.Square(), x.scalar(coefficients[seriesTerms-1])
	for i := seriesTerms - 2; i >= 0; i-- {
		sum = sum.Mul(square).Add(x.scalar(coefficients[i]))
	}
	return sum.Mul(x)
}

// GlorotUniform returns first weights for x.MatMul(w), uniform within sqrt(6 / (in + out)) of 0.
// Here out is the last dim, and in the product of the others. They suit tanh and sigmoid layers.
func (k Key) GlorotUniform(t tensor.DType, dims ...any) *Node {
	g := k.graph
	signed := k.Uniform(t, dims...).Mul(g.Scalar(2)).Sub(g.Scalar(1))
	return signed.scaledByFans(func(in, out float64) float64 { return 6 / (in + out) })
}

// HeNormal is like [Key.GlorotUniform], but normal with variance 2 / in. It suits Relu layers.
func (k Key) HeNormal(t tensor.DType, dims ...any) *Node {
	return k.Normal(t, dims...).scaledByFans(func(in, _ float64) float64 { return 2 / in })
}

// LeCunNormal is like [Key.GlorotUniform], but normal with variance 1 / in.
func (k Key) LeCunNormal(t tensor.DType, dims ...any) *Node {
	return k.Normal(t, dims...).scaledByFans(func(in, _ float64) float64 { return 1 / in })
}

func (x *Node) scaledByFans(squaredScale func(in, out float64) float64) *Node {
	lengths, static := ir.StaticShape(x.shape())
	if !static || len(lengths) < 2 {
		return x.fail(ErrShape, "weights need two or more dims, all known while building")
	}
	last := len(lengths) - 1
	in, _ := ir.Product(x.shape()[:last]).Static()
	return x.Mul(x.scalar(math.Sqrt(squaredScale(float64(in), float64(lengths[last])))))
}
