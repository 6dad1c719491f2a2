package tir

import (
	"fmt"
	"strings"

	"github.com/tadpole/tadpole/internal/loop"
)

// String lists the values and then the goals, one on each line.
func (p *Program) String() string {
	var text strings.Builder
	for _, v := range p.Values {
		fmt.Fprintf(&text, "%v %v%v = %s\n", v, v.Type, v.Dims, v.definition())
		for i, body := range v.Bodies {
			fmt.Fprintf(&text, "  body %d:\n", i)
			for line := range strings.Lines(body.String()) {
				text.WriteString("    " + line)
			}
		}
	}
	for _, g := range p.Goals {
		switch {
		case g.Result != nil:
			fmt.Fprintf(&text, "output %d = %v\n", g.Result.Slot, g.Value)
		case g.Variable != nil:
			fmt.Fprintf(&text, "variable %q = %v\n", g.Variable.Node.Name(), g.Value)
		}
	}
	return text.String()
}

func (v *Value) String() string { return fmt.Sprint("v", v.ID) }

// Name returns the value's op if it has one, and else its kind.
func (v *Value) Name() string {
	switch v.Kind {
	case Apply, Reduce:
		return v.Op.String()
	case Routine:
		return v.Routine.Name()
	case Literal:
		return loop.LiteralText(v.Type, v.Bits)
	case Leaf:
		return fmt.Sprintf("%v %q", v.Buffer.Home, v.Node.Label())
	default:
		return v.Kind.String()
	}
}

func (v *Value) definition() string {
	operands := make([]string, len(v.Args))
	for i, arg := range v.Args {
		operands[i] = " " + arg.String()
		if v.Maps != nil {
			operands[i] += v.Maps[i].String()
		}
		if v.TADs != nil {
			operands[i] += " over " + v.TADs[i].String()
		}
	}
	text := v.Name() + strings.Join(operands, ",")
	if v.Kind == Gather {
		text += fmt.Sprintf(" along %d*%d", v.Limit, v.Stride)
	}
	return text
}
