package graph

import (
	"slices"

	"github.com/tadpole/tadpole/internal/ir"
)

func init() { ir.Compose = func(c *ir.Composite) *ir.Node { return compose(c).record() } }

// compose builds a composite from its record, which has at least one operand.
func compose(c *ir.Composite) *Node {
	operands := make([]*Node, len(c.Operands))
	for i, operand := range c.Operands {
		operands[i] = wrap(operand)
	}
	if failed := firstFailure(operands...); failed != nil {
		return failed
	}
	x := operands[0]
	defer x.Graph().record().Composing(c)()
	decompose := decompositions[c.Name]
	switch err := c.Check(); {
	case decompose == nil:
		return failOn(operands, ErrName, "there is no composite named %q", c.Name)
	case err != nil:
		return failOn(operands, ErrValue, "%w", err)
	case x.untyped():
		return failOn(operands, ErrDType, "it is untyped; give it a dtype with Cast")
	}
	if i := slices.IndexFunc(operands, (*Node).untyped); i > 0 {
		if c.Operands[i] = operands[i].asOperand(x.DType(), operands).record(); c.Operands[i].Err != nil {
			return wrap(c.Operands[i])
		}
	}
	return decompose(x, c).standingFor(c)
}

// decompositions holds the composites that are built from their record alone. Each gets its first operand too.
var decompositions = map[string]func(x *Node, c *ir.Composite) *Node{
	"Conv": conv, "ConvTranspose": convTranspose, "MaxPool": maxPool, "AveragePool": averagePool, "Resize": resize,
	"PadReflect": padBy(reflected), "PadEdge": padBy(clamped), "PadWrap": padBy((*Node).Mod), "Attention": attention,
}

// standingFor returns x, marked as the decomposition of c. An untyped x stays as it is.
func (x *Node) standingFor(c *ir.Composite) *Node {
	if x.untyped() {
		return x
	}
	return build(&ir.Node{Op: ir.Identity, Composite: c}, x)
}
