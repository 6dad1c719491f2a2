package optim

import (
	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/graphir"
	"github.com/tadpole/tadpole/tensor"
)

// SGD is stochastic gradient descent:
//
//	velocity = Momentum*velocity + gradient
//	variable -= Rate * velocity
//
// With no Momentum and no WeightDecay, a step on a large embedding table costs only the rows that were taken.
type SGD struct {
	Rate *graph.Node
	// Momentum is often 0.9. Without it there is no state.
	Momentum *graph.Node
	// Nesterov steps by gradient + Momentum*velocity instead. It needs a Momentum.
	Nesterov bool
	// WeightDecay times the variable is added to the gradient. The default is none.
	WeightDecay *graph.Node
}

// Updates returns the updates of one step, of vars and of the state. Variable vars[i] has the gradient grads[i].
func (o SGD) Updates(vars, grads []*graph.Node) []graph.Update {
	return build("sgd", vars, grads, func(b *builder) {
		rate := b.rate(o.Rate)
		momentum := b.setting("Momentum", o.Momentum, fraction)
		weightDecay := b.setting("WeightDecay", o.WeightDecay, nonNegative)
		if o.Nesterov && momentum == nil {
			b.refuse(graphir.Refuse(nil, graph.ErrNode, "Nesterov needs a Momentum"))
		}
		if momentum == nil && weightDecay == nil {
			b.byRows = sparse.pays
		}
		b.assignEach(func(p parameter) *graph.Node {
			move := p.penalised(weightDecay)
			if o.Nesterov {
				move = move.Add(scaled(p.velocity(move, momentum), momentum))
			} else if momentum != nil {
				move = p.velocity(move, momentum)
			}
			return p.value.Sub(scaled(move, rate))
		})
	})
}

// Adam is Kingma and Ba's method. At step t, from 1:
//
//	mean = Beta1*mean + (1-Beta1)*gradient
//	square = Beta2*square + (1-Beta2)*gradient^2
//	variable -= Rate * mean/(1-Beta1^t) / (sqrt(square/(1-Beta2^t)) + Epsilon)
//
// Each variable has its own t, such as "adam/w/step", so one that joins a resumed run starts from 1.
type Adam struct {
	Rate *graph.Node
	// The defaults are 0.9, 0.999 and 1e-8.
	Beta1, Beta2, Epsilon *graph.Node
	// WeightDecay times the variable is added to the gradient. The default is none. See also [AdamW].
	WeightDecay *graph.Node
}

// Updates returns the updates of one step, of vars and of the state. Variable vars[i] has the gradient grads[i].
func (o Adam) Updates(vars, grads []*graph.Node) []graph.Update {
	return build("adam", vars, grads, o.optimise)
}

func (o Adam) optimise(b *builder) {
	move := o.mover(b, b.rate(o.Rate))
	weightDecay := b.setting("WeightDecay", o.WeightDecay, nonNegative)
	b.assignEach(func(p parameter) *graph.Node { return p.value.Sub(move(p, p.penalised(weightDecay))) })
}

// mover returns a function that gives what to subtract from a parameter.
func (o Adam) mover(b *builder, rate *graph.Node) func(p parameter, grad *graph.Node) *graph.Node {
	beta1, beta2 := b.settingOr("Beta1", o.Beta1, fraction, 0.9), b.settingOr("Beta2", o.Beta2, fraction, 0.999)
	epsilon := b.settingOr("Epsilon", o.Epsilon, nonNegative, 1e-8)
	return func(p parameter, grad *graph.Node) *graph.Node {
		t := b.track(p.name+"/step", b.g.Zeros(tensor.Int64), b.g.Int(1).Add).Cast(tensor.Float64)
		mean, square := p.average("mean", grad, beta1), p.average("square", grad.Square(), beta2)
		// Both bias corrections move into the scalars, which leaves one division for each element.
		root := b.complement(beta2.Pow(t)).Sqrt()
		return scaled(overRoot(mean, square, epsilon.Mul(root)), rate.Mul(root).Div(b.complement(beta1.Pow(t))))
	}
}

// AdamW is [Adam] with Loshchilov and Hutter's weight decay, which leaves the gradient alone: each step
// first multiplies the variable by 1 - Rate*WeightDecay. Here the default WeightDecay is 0.01.
type AdamW Adam

// Updates returns the updates of one step, of vars and of the state. Variable vars[i] has the gradient grads[i].
func (o AdamW) Updates(vars, grads []*graph.Node) []graph.Update {
	return build("adamw", vars, grads, func(b *builder) {
		rate := b.rate(o.Rate)
		move := Adam(o).mover(b, rate)
		kept := b.complement(rate.Mul(b.settingOr("WeightDecay", o.WeightDecay, nonNegative, 0.01)))
		b.assignEach(func(p parameter) *graph.Node { return scaled(p.value, kept).Sub(move(p, p.grad)) })
	})
}

// LazyAdam is [Adam] for embedding tables. A step changes only the rows that were taken, and their state, and costs
// only those. The other rows keep their state, and do not go on moving as they would under Adam.
//
// That holds for a variable whose gradient comes only from Take along axis 0, also if it has since been cast or
// scaled, as by [ClipByGlobalNorm]. Any other variable gets Adam's step.
type LazyAdam Adam

// Updates returns the updates of one step, of vars and of the state. Variable vars[i] has the gradient grads[i].
func (o LazyAdam) Updates(vars, grads []*graph.Node) []graph.Update {
	return build("lazyadam", vars, grads, func(b *builder) {
		b.byRows = func(sparse, *graph.Node) bool { return true }
		Adam(o).optimise(b)
	})
}

// RMSProp divides the gradient by the root of its recent mean square:
//
//	square = Decay*square + (1-Decay)*gradient^2
//	velocity = Momentum*velocity + gradient/(sqrt(square) + Epsilon)
//	variable -= Rate * velocity
type RMSProp struct {
	Rate *graph.Node
	// The defaults are 0.99, which PyTorch calls alpha, and 1e-8.
	Decay, Epsilon *graph.Node
	// Momentum is none by default.
	Momentum *graph.Node
	// WeightDecay times the variable is added to the gradient. The default is none.
	WeightDecay *graph.Node
}

// Updates returns the updates of one step, of vars and of the state. Variable vars[i] has the gradient grads[i].
func (o RMSProp) Updates(vars, grads []*graph.Node) []graph.Update {
	return build("rmsprop", vars, grads, func(b *builder) {
		rate := b.rate(o.Rate)
		decay := b.settingOr("Decay", o.Decay, fraction, 0.99)
		epsilon := b.settingOr("Epsilon", o.Epsilon, nonNegative, 1e-8)
		momentum := b.setting("Momentum", o.Momentum, fraction)
		weightDecay := b.setting("WeightDecay", o.WeightDecay, nonNegative)
		b.assignEach(func(p parameter) *graph.Node {
			grad := p.penalised(weightDecay)
			move := overRoot(grad, p.average("square", grad.Square(), decay), epsilon)
			if momentum != nil {
				move = p.velocity(move, momentum)
			}
			return p.value.Sub(scaled(move, rate))
		})
	})
}

// AdaGrad divides the gradient by the root of the sum of all its squares so far:
//
//	sum += gradient^2
//	variable -= Rate * gradient/(sqrt(sum) + Epsilon)
type AdaGrad struct {
	Rate *graph.Node
	// The default is 1e-10.
	Epsilon *graph.Node
	// WeightDecay times the variable is added to the gradient. The default is none.
	WeightDecay *graph.Node
}

// Updates returns the updates of one step, of vars and of the state. Variable vars[i] has the gradient grads[i].
func (o AdaGrad) Updates(vars, grads []*graph.Node) []graph.Update {
	return build("adagrad", vars, grads, func(b *builder) {
		rate := b.rate(o.Rate)
		epsilon := b.settingOr("Epsilon", o.Epsilon, nonNegative, 1e-10)
		weightDecay := b.setting("WeightDecay", o.WeightDecay, nonNegative)
		b.assignEach(func(p parameter) *graph.Node {
			grad := p.penalised(weightDecay)
			sum := p.state("sum", grad.Square().Add)
			return p.value.Sub(scaled(overRoot(grad, sum, epsilon), rate))
		})
	})
}
