package suite

import (
	"maps"
	"slices"

	"github.com/tadpole/tadpole/internal/box"
	"github.com/tadpole/tadpole/internal/ir"
	"github.com/tadpole/tadpole/internal/loop"
	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/planner"
)

// A checklist names things to look for in finished plans.
type checklist map[string]func(*plan.Plan) bool

func loopKinds() checklist {
	kinds := checklist{}
	for kind := range loop.MatMul + 1 {
		kinds[kind.String()] = someKernel(func(k *loop.Kernel) bool { return k.Kind == kind })
	}
	for vectors := range loop.Tiles + 1 {
		kinds["vectors: "+vectors.String()] = someKernel(func(k *loop.Kernel) bool { return k.Vectors == vectors })
	}
	return kinds
}

var rules = checklist{
	"equal subexpressions merge": mergesEquals,
	"constants fold":             func(p *plan.Plan) bool { return len(p.Folded) > 0 },
	"elementwise chain":          fuses(isElementwise, isElementwise),
	"chain through a cast":       fuses(isElementwise, is(ir.Cast), isElementwise),
	"chain through a view":       fuses(isElementwise, is(ir.Transpose, ir.Slice), isElementwise),
	"producer into a reduction":  fuses(isElementwise, inClass(ir.Reduction)),
	"producer into an index":     fuses(isElementwise, inClass(ir.IndexReduction)),
	"epilogue of a reduction":    fuses(inClass(ir.Reduction), isElementwise),
	"epilogue of a product":      fuses(is(ir.MatMul), isElementwise),
	"Take into its user":         fuses(is(ir.Take, ir.TakeAlong), isElementwise),
	"Shuffle into its user":      fuses(is(ir.Shuffle), isElementwise),
	"reduction into a reduction": someKernel(func(k *loop.Kernel) bool { return k.Points(loop.Deep) > 1 }),
	"reduce, then broadcast": someKernel(func(k *loop.Kernel) bool {
		passes, _ := k.Passes()
		return len(passes) > 1 && slices.ContainsFunc(passes[len(passes)-1].Body, (*loop.Value).IsEffect)
	}),
	"several outputs from a loop": someKernel(func(k *loop.Kernel) bool { return count(k.Values, (*loop.Value).IsEffect) > 1 }),
	"shuffles share a step": someStep(func(s *plan.Step) bool {
		return len(s.Kernels) > 1 && count(s.Nodes, is(ir.Shuffle)) > 1
	}),
	"a long TAD is split":           splitsTADs,
	"temporaries share memory":      func(p *plan.Plan) bool { return sharesMemory(p.Buffers, plan.Temporary) },
	"a step overwrites its operand": someStep(func(s *plan.Step) bool { return sharesMemory(s.Buffers, plan.Temporary) }),
	"an update works in place":      someStep(func(s *plan.Step) bool { return sharesMemory(s.Buffers, plan.Variable) }),
	"an update is copied in": someStep(func(s *plan.Step) bool {
		return s.Commit && slices.EqualFunc(s.Nodes, []ir.Op{ir.Var}, func(n *ir.Node, op ir.Op) bool { return n.Op == op }) &&
			s.Buffers[0].Home == plan.Temporary
	}),
}

var writeRules = checklist{
	"a variable is shuffled in place":  commits(plan.Permute),
	"a variable is scattered into":     commits(plan.ScatterAdd),
	"a variable's slices are replaced": commits(plan.Scatter),
	"a variable is written early":      func(p *plan.Plan) bool { return len(p.UndoSteps()) > 0 },
}

// tickOff removes the items that a plan has.
func (c checklist) tickOff(p *planner.Plan) {
	maps.DeleteFunc(c, func(_ string, has func(*plan.Plan) bool) bool { return has(box.Open((*box.Box[plan.Plan])(p))) })
}

func count[T any](list []T, matches func(T) bool) (n int) {
	for _, item := range list {
		if matches(item) {
			n++
		}
	}
	return n
}

func someStep(matches func(*plan.Step) bool) func(*plan.Plan) bool {
	return func(p *plan.Plan) bool { return slices.ContainsFunc(p.Steps, matches) }
}

func commits(task plan.Task) func(*plan.Plan) bool {
	return someStep(func(s *plan.Step) bool { return s.Commit && s.Routine != nil && s.Routine.Task == task })
}

func someKernel(matches func(*loop.Kernel) bool) func(*plan.Plan) bool {
	return someStep(func(s *plan.Step) bool { return slices.ContainsFunc(s.Kernels, matches) })
}

func is(ops ...ir.Op) func(*ir.Node) bool {
	return func(n *ir.Node) bool { return slices.Contains(ops, n.Op) }
}

func inClass(class ir.Class) func(*ir.Node) bool {
	return func(n *ir.Node) bool { return n.Op.Row().Class == class }
}

var isElementwise = inClass(ir.Elementwise)

// fuses looks for one loop that holds a path of such nodes, each an operand of the next.
func fuses(path ...func(*ir.Node) bool) func(*plan.Plan) bool {
	return someStep(func(s *plan.Step) bool {
		var reached []*ir.Node
		for i, matches := range path {
			reached = slices.DeleteFunc(slices.Clone(s.Nodes), func(n *ir.Node) bool {
				return !matches(n) ||
					i > 0 && !slices.ContainsFunc(n.Args, func(arg *ir.Node) bool { return slices.Contains(reached, arg) })
			})
		}
		return len(s.Kernels) == 1 && len(reached) > 0
	})
}

func stepsWith(p *plan.Plan, n *ir.Node, matches func(*plan.Step) bool) int {
	return count(p.Steps, func(s *plan.Step) bool { return slices.Contains(s.Nodes, n) && matches(s) })
}

// mergesEquals looks for two equal nodes of which steps compute only the first.
func mergesEquals(p *plan.Plan) bool {
	computed := func(n *ir.Node) bool { return stepsWith(p, n, func(*plan.Step) bool { return true }) > 0 }
	for i, first := range p.Nodes {
		if isElementwise(first) && computed(first) && slices.ContainsFunc(p.Nodes[i+1:], func(n *ir.Node) bool {
			return n.Op == first.Op && n.Type == first.Type && slices.Equal(n.Args, first.Args) && !computed(n)
		}) {
			return true
		}
	}
	return false
}

func splitsTADs(p *plan.Plan) bool {
	reduces := func(s *plan.Step) bool { return len(s.Kernels) == 1 && s.Kernels[0].Points(loop.Inner) > 1 }
	return slices.ContainsFunc(p.Nodes, func(n *ir.Node) bool {
		return is(ir.Sum, ir.Prod, ir.Max, ir.Min, ir.ArgMax, ir.ArgMin)(n) && stepsWith(p, n, reduces) > 1
	})
}

func sharesMemory(buffers []*plan.Buffer, home plan.Home) bool {
	return slices.ContainsFunc(buffers, func(a *plan.Buffer) bool {
		return a.Home == home && a.Len() > 0 && slices.ContainsFunc(buffers, func(b *plan.Buffer) bool {
			return a != b && b.Home == home && b.Len() > 0 && a.Slot == b.Slot && a.Offset == b.Offset
		})
	})
}
