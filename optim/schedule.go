package optim

import (
	"math"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/graphir"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/tensor"
)

// StepDecay is a rate that starts at Rate, and is multiplied by Factor each time that Every steps have passed.
type StepDecay struct {
	Rate, Factor float64
	Every        int
}

// At returns the Float64 rate for step, an integer scalar that counts from 0.
func (s StepDecay) At(step *graph.Node) *graph.Node {
	g, t := step.Graph(), stepsSoFar(step)
	switch {
	case t.Err() != nil:
		return t
	case !nonNegative.has(s.Rate) || !nonNegative.has(s.Factor):
		return graphir.Refuse([]*graph.Node{step}, graph.ErrValue,
			"Rate is %v and Factor %v, but both must be %s", s.Rate, s.Factor, nonNegative.text)
	case s.Every < 1:
		return graphir.Refuse([]*graph.Node{step}, graph.ErrValue, "Every is %d, but must be at least 1", s.Every)
	}
	return g.Scalar(s.Factor).Pow(t.Div(g.Int(int64(s.Every))).Floor()).Mul(g.Scalar(s.Rate))
}

// ExponentialDecay is a rate that starts at Rate, and is multiplied by Factor after every step.
type ExponentialDecay struct {
	Rate, Factor float64
}

// At returns the Float64 rate for step, an integer scalar that counts from 0.
func (s ExponentialDecay) At(step *graph.Node) *graph.Node {
	return StepDecay{Rate: s.Rate, Factor: s.Factor, Every: 1}.At(step)
}

// WarmupCosine is a rate that climbs in a straight line from 0 to Rate, which it reaches at step Warmup.
// It then falls along half a cosine wave to Final, which it reaches at step Steps and keeps.
type WarmupCosine struct {
	Rate, Final   float64
	Warmup, Steps int
}

// At returns the Float64 rate for step, an integer scalar that counts from 0.
func (s WarmupCosine) At(step *graph.Node) *graph.Node {
	g, t := step.Graph(), stepsSoFar(step)
	switch {
	case t.Err() != nil:
		return t
	case !nonNegative.has(s.Rate) || !nonNegative.has(s.Final):
		return graphir.Refuse([]*graph.Node{step}, graph.ErrValue,
			"Rate is %v and Final %v, but both must be %s", s.Rate, s.Final, nonNegative.text)
	case s.Warmup < 0 || s.Steps <= s.Warmup:
		return graphir.Refuse([]*graph.Node{step}, graph.ErrValue,
			"Warmup is %d and Steps %d, but 0 <= Warmup < Steps must hold", s.Warmup, s.Steps)
	}
	warmup, one := g.Int(int64(s.Warmup)), g.Scalar(1)
	rising := t.Mul(g.Scalar(s.Rate / float64(max(s.Warmup, 1))))
	progress := t.Sub(warmup).Div(g.Int(int64(s.Steps - s.Warmup))).Minimum(one)
	height := progress.Mul(g.Scalar(math.Pi)).Cos().Add(one)
	return t.Less(warmup).Where(rising, height.Mul(g.Scalar((s.Rate-s.Final)/2)).Add(g.Scalar(s.Final)))
}

// stepsSoFar returns step as a Float64.
func stepsSoFar(step *graph.Node) *graph.Node {
	switch {
	case step.Rank() != 0:
		return graphir.Refuse([]*graph.Node{step}, graph.ErrShape, "the step must be a scalar")
	case step.DType() != 0 && !ir.Integers.Has(step.DType()):
		return graphir.Refuse([]*graph.Node{step}, graph.ErrDType, "the step must be an integer")
	}
	return step.Cast(tensor.Int64).Cast(tensor.Float64)
}
