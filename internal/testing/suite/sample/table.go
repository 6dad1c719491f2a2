package sample

import (
	"reflect"
	"slices"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/testing/naive"
	"github.com/tadpole/tadpole/tensor"
)

type node = *graph.Node

// The methods that build each primitive.
var (
	unaries    = methodsOf[func(x node) node](ir.Elementwise)
	binaries   = methodsOf[func(x, y node) node](ir.Elementwise, ir.Comparison)
	reductions = methodsOf[func(x node, axes ...int) node](ir.Reduction, ir.IndexReduction)
)

type method interface {
	~func(node) node | ~func(x, y node) node | ~func(node, ...int) node
}

// methodsOf finds the methods of type F that are named for ops of the classes, so a new op is tested unasked.
func methodsOf[F method](classes ...ir.Class) (methods [ir.NumOps]F) {
	for op := range ir.NumOps {
		name := op.String()
		if op == ir.Identity {
			name = "StopGradient"
		}
		if m, found := reflect.TypeFor[node]().MethodByName(name); found && slices.Contains(classes, op.Row().Class) {
			methods[op], _ = m.Func.Interface().(F)
		}
	}
	return methods
}

// opsFor returns the ops in one of the tables of methods that take a dtype.
func opsFor[F method](methods *[ir.NumOps]F, t tensor.DType) (ops []ir.Op) {
	for op := range ir.NumOps {
		if methods[op] != nil && op.Row().Types.Has(t) {
			ops = append(ops, op)
		}
	}
	return ops
}

// accepts reports whether a run succeeds with y as the second operand of op.
func accepts(op ir.Op, t tensor.DType, y naive.Element) bool {
	switch {
	case ir.Floats.Has(t):
		return true
	case op == ir.Pow:
		return !ir.Signed.Has(t) || int64(y) >= 0
	case op == ir.Div, op == ir.Rem, op == ir.FloorDiv, op == ir.Mod:
		return y != 0
	}
	return true
}

// Table returns cases that together apply every op that takes a dtype to that dtype's special values.
// Unless split, the ops share a few programs, and may share loops.
func Table(t tensor.DType, split bool) (cases []*Case) {
	for _, group := range [][]func(*Case){unaryRows(t), binaryRows(t), tadRows(t)} {
		for i, row := range group {
			if split || i == 0 {
				cases = append(cases, New())
			}
			row(cases[len(cases)-1])
		}
	}
	return cases
}

func unaryRows(t tensor.DType) (rows []func(*Case)) {
	list := edges(t)
	x := (&naive.Value{Type: t, Dims: []int{len(list)}, Elements: list}).Tensor()
	for _, op := range opsFor(&unaries, t) {
		rows = append(rows, func(c *Case) { c.Fetch(unaries[op](c.Feed(x))) })
	}
	for _, to := range AllDTypes() {
		rows = append(rows, func(c *Case) { c.Fetch(c.Feed(x).Cast(to)) })
		if to != t && to.Size() == t.Size() && to != tensor.Bool && t != tensor.Bool {
			rows = append(rows, func(c *Case) { c.Fetch(c.Feed(x).Bitcast(to)) })
		}
	}
	return rows
}

// pairs returns two vectors that hold every pair of special values whose second op accepts.
func pairs(op ir.Op, t tensor.DType) (x, y *tensor.Tensor) {
	first := specials(t)
	second := slices.DeleteFunc(specials(t), func(e naive.Element) bool { return !accepts(op, t, e) })
	dims := []int{len(first) * len(second)}
	return filled(t, dims, func(i int) naive.Element { return first[i%len(first)] }).Tensor(),
		filled(t, dims, func(i int) naive.Element { return second[i/len(first)] }).Tensor()
}

func binaryRows(t tensor.DType) (rows []func(*Case)) {
	for _, op := range opsFor(&binaries, t) {
		x, y := pairs(op, t)
		rows = append(rows, func(c *Case) { c.Fetch(binaries[op](c.Feed(x), c.Feed(y))) })
	}
	x, y := pairs(ir.Where, t)
	return append(rows, func(c *Case) {
		a, b := c.Feed(x), c.Feed(y)
		c.Fetch(a.Less(b).Where(a, b))
	})
}

// tadRows puts each pair of special values in a TAD, laid both ways in memory.
func tadRows(t tensor.DType) (rows []func(*Case)) {
	const length = 19
	x, y := pairs(ir.Where, t)
	first, second := naive.Read(x).Elements, naive.Read(y).Elements
	count := len(first)
	tads := filled(t, []int{count, length}, func(i int) naive.Element {
		if tad := i / length; i%length == tad%length {
			return second[tad]
		}
		return first[i/length]
	}).Tensor()
	for _, op := range opsFor(&reductions, t) {
		rows = append(rows, func(c *Case) {
			c.Fetch(reductions[op](c.Feed(tads), 1), reductions[op](c.Feed(tads.Transpose()), 0))
		})
	}
	picks := tensor.Of([]int32{length - 1, 0, 7, 7})
	rows = append(rows, func(c *Case) {
		x := c.Feed(tads)
		_, top := x.TopK(3, 1)
		c.Fetch(top, x.Take(c.Feed(picks), 1), x.Shuffle(c.Graph.Key(1).Perm(count)), graph.Concat(1, x, x.Step(1, -2)))
	})
	if t == tensor.Bool {
		return rows
	}
	return append(rows, func(c *Case) {
		x := c.Feed(tads)
		c.Fetch(x.ScatterAdd(c.Feed(picks), x.Slice(1, 1, 5), 1), x.Slice(0, 0, 40).MatMul(x.Transpose()))
		c.Fetch(x.CumSum(1), Cumulative(ir.Prod, x, 1), Cumulative(ir.Max, x, 1), Cumulative(ir.Min, x.Transpose(), 0))
	})
}
