package portable

import (
	"fmt"
	"maps"

	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/loop"
	"github.com/tadpole/tadpole/tensor"
)

// compiler turns values into instructions.
type compiler struct {
	*Program
	// known holds the results that are in scope.
	known map[result]*instr
	// fastest is the axis that moves at every turn of the loop being filled, or -1.
	fastest int
}

// result is a value laid over some axes.
type result struct {
	value *loop.Value
	shape loop.AxisSet
}

// Compile prepares a kernel that keeps the rules of package loop. The program keeps k, which must not change.
func Compile(k *loop.Kernel) *Program {
	c := compiler{Program: &Program{kernel: k, tiling: newTiling(k)}, known: map[result]*instr{}, fastest: -1}
	if moving := c.moving[loop.Outer]; len(moving) > 0 {
		c.fastest = moving[0]
	}
	passes, after := k.Passes()
	for _, pass := range passes {
		c.values(pass.Before)
		c.reduce(loop.Inner, pass.Reduces, pass.Body)
	}
	c.values(after)
	c.allocate()
	return c.Program
}

// add appends an instruction. One that the next turn of its loop may not make stale is hoisted.
func (c *compiler) add(in *instr) *instr {
	in.hoisted = c.fastest >= 0 && !in.varies.Has(c.fastest)
	return c.addAlways(in)
}

func (c *compiler) addAlways(in *instr) *instr {
	in.id = len(c.instrs)
	c.instrs, c.body = append(c.instrs, in), append(c.body, in)
	return in
}

// values computes a list's Outer values, and then its effects, so that a point's loads precede its stores.
// Deeper values are computed when they are first used.
func (c *compiler) values(list []*loop.Value) {
	for _, v := range list {
		if v.IsEffect() {
			c.value(v.Args[0])
		} else if v.Level == loop.Outer {
			c.value(v)
		}
	}
	c.effects(list)
}

func (c *compiler) effects(list []*loop.Value) {
	stored := false
	for _, v := range list {
		if !v.IsEffect() {
			continue
		}
		arg := c.value(v.Args[0])
		// An earlier store may have overwritten a tile that was left in its buffer.
		arg.mayBorrow = arg.mayBorrow && !stored
		in := &instr{action: check, name: "check", args: []*instr{arg}, shape: v.Varies & c.tiled}
		if v.Form == loop.Store {
			in.action, in.name, in.buffer, in.at = store, "store", v.Buffer, v.At
			stored = true
		}
		c.addAlways(in)
	}
}

// value returns the instruction that holds v, laid over its own axes.
func (c *compiler) value(v *loop.Value) *instr { return c.shaped(v, v.Varies&c.tiled) }

// shaped returns an instruction that holds v, laid over the axes of shape.
func (c *compiler) shaped(v *loop.Value, shape loop.AxisSet) *instr {
	in := c.known[result{v, shape}]
	if in == nil {
		if shape == v.Varies&c.tiled {
			in = c.emit(v, shape)
		} else {
			in = c.spread(c.value(v), shape)
		}
		c.known[result{v, shape}] = in
	}
	return in
}

func (c *compiler) spread(arg *instr, shape loop.AxisSet) *instr {
	if arg.shape == shape {
		return arg
	}
	return c.add(&instr{
		action: spread, name: "spread", args: []*instr{arg}, shape: shape, varies: arg.varies, size: arg.size,
	})
}

func (c *compiler) emit(v *loop.Value, shape loop.AxisSet) *instr {
	in := &instr{shape: shape, varies: v.Varies, size: v.Type.Size(), buffer: v.Buffer, at: v.At}
	switch v.Form {
	case loop.Literal:
		in.name, in.flat = fmt.Sprintf("%v %#x", v.Type, v.Bits), constant(in.size, v.Bits)
	case loop.Index:
		in.action, in.name = index, "index"
	case loop.Load:
		in.action, in.name, in.mayBorrow = load, "load "+v.Type.String(), len(v.Args) == 0
		if len(v.Args) > 0 {
			in.args = []*instr{c.offsets(v)}
		}
	case loop.Reduce: // over Deep; the passes have already made the others known
		c.hoist(v.Args[0], map[*loop.Value]bool{})
		c.reduce(v.Over, []*loop.Value{v}, nil)
		return c.value(v)
	default:
		return c.apply(v, shape)
	}
	return c.add(in)
}

// hoist computes what a Deep value needs from the levels above it.
func (c *compiler) hoist(v *loop.Value, seen map[*loop.Value]bool) {
	if v.Level != loop.Deep {
		c.value(v)
	} else if !seen[v] {
		seen[v] = true
		for _, arg := range v.Args {
			c.hoist(arg, seen)
		}
	}
}

func (c *compiler) apply(v *loop.Value, shape loop.AxisSet) *instr {
	args := make([]*instr, len(v.Args))
	for i, arg := range v.Args {
		args[i] = c.shaped(arg, shape)
	}
	switch v.Op {
	case ir.Identity, ir.Bitcast:
		return args[0]
	case ir.Cast:
		in := args[0]
		for _, step := range casts(v.Args[0].Type, v.Type) {
			in = c.compute("Cast", step.to, step.flat, in)
		}
		return in
	}
	return c.compute(v.Op.String(), v.Type, elementwise(v.Op, v.Args[len(args)-1].Type), args...)
}

// compute adds a flat loop over operands of one shape.
func (c *compiler) compute(name string, t tensor.DType, flat flatFunc, args ...*instr) *instr {
	in := &instr{name: name + " " + t.String(), args: args, shape: args[0].shape, size: t.Size(), flat: flat}
	for _, arg := range args {
		in.varies |= arg.varies
	}
	return c.add(in)
}

// offsets adds up how far a Load's indices move it, in bytes.
func (c *compiler) offsets(v *loop.Value) (total *instr) {
	for i, arg := range v.Args {
		scale := offsetsOf[int64]
		if arg.Type == tensor.Int32 {
			scale = offsetsOf[int32]
		}
		term := c.compute("offset", tensor.Int64, scale(v.Gathers[i], v.Type.Size()), c.value(arg))
		if total != nil {
			shape, add := total.shape|term.shape, elementwise(ir.Add, tensor.Int64)
			term = c.compute("Add", tensor.Int64, add, c.spread(total, shape), c.spread(term, shape))
		}
		total = term
	}
	return total
}

// reduce adds one walk over a level, which completes the reductions and has the effects in body.
func (c *compiler) reduce(level loop.Level, reduces, body []*loop.Value) {
	reducers, totals := make([]reducer, len(reduces)), make([]*instr, len(reduces))
	for i, v := range reduces {
		reducers[i] = families[v.Args[0].Type].reducer(v.Op, c.across != 0)
		totals[i] = c.addAlways(&instr{
			name: "start " + v.Op.String(), shape: v.Varies & c.tiled, size: reducers[i].size, flat: reducers[i].start,
		})
	}
	c.repeat(level, func() {
		for i, v := range reduces {
			c.fold(v, reducers[i], totals[i])
		}
		c.values(body)
	})
	for i, v := range reduces {
		shape := totals[i].shape
		c.known[result{v, shape}] = c.addAlways(&instr{
			name: "finish " + v.Type.String(), args: totals[i : i+1], shape: shape, varies: v.Varies,
			size: v.Type.Size(), flat: reducers[i].finish,
		})
	}
}

func (c *compiler) fold(v *loop.Value, r reducer, total *instr) {
	in := &instr{level: v.Over, shape: total.shape | c.axes[v.Over]&c.tiled}
	if c.factors != nil {
		in.action, in.name, in.product = product, "add products", r.product
		in.args = []*instr{total, c.value(c.factors[0]), c.value(c.factors[1])}
	} else {
		in.action, in.name, in.fold = fold, "fold", r.fold
		in.args = []*instr{total, c.shaped(v.Args[0], in.shape)}
	}
	c.addAlways(in)
}

// repeat puts what fill adds in a loop over the tiles of a level. Where one tile covers the level there is no
// loop, and later passes reuse the results.
func (c *compiler) repeat(level loop.Level, fill func()) {
	if len(c.moving[level]) == 0 {
		fill()
		return
	}
	in := c.addAlways(&instr{action: repeat, level: level})
	body, known, fastest := c.body, c.known, c.fastest
	c.body, c.known, c.fastest = nil, maps.Clone(known), c.moving[level][0]
	fill()
	in.body = c.body
	c.body, c.known, c.fastest = body, known, fastest
}
