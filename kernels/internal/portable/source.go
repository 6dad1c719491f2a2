package portable

import (
	"fmt"
	"strings"

	"github.com/tadpole/tadpole/internal/loop"
)

// Source lists the loop that Run executes. A register shows the axes of the tile that it is laid over, and one
// marked "hoisted" is computed again only when it has gone stale.
func (p *Program) Source() string {
	var text strings.Builder
	p.list(&text, loop.Outer, p.body, "")
	return text.String()
}

func (p *Program) list(text *strings.Builder, level loop.Level, body []*instr, indent string) {
	for axis, a := range p.kernel.Axes {
		if a.Level == level {
			fmt.Fprintf(text, "%sfor i%d < %d by %d\n", indent, axis, a.Len, p.tile[axis])
			indent += "  "
		}
	}
	for _, in := range body {
		if in.action == repeat {
			p.list(text, in.level, in.body, indent)
		} else {
			fmt.Fprintf(text, "%s%s\n", indent, p.line(in))
		}
	}
}

func (p *Program) line(in *instr) string {
	var words []string
	if in.size > 0 {
		words = append(words, p.registerName(in), "=")
	}
	words = append(words, in.name)
	switch in.action {
	case index:
		words = append(words, in.at.String())
	case load, store:
		words = append(words, fmt.Sprintf("b%d[%v]", in.buffer, in.at))
	}
	for _, arg := range in.args {
		words = append(words, fmt.Sprintf("r%d", arg.id))
	}
	if in.hoisted {
		words = append(words, "(hoisted)")
	}
	return strings.Join(words, " ")
}

func (p *Program) registerName(in *instr) string {
	var axes []string
	for _, axis := range p.layout {
		if in.shape.Has(axis) {
			axes = append(axes, fmt.Sprintf("i%d:%d", axis, p.tile[axis]))
		}
	}
	return fmt.Sprintf("r%d%v", in.id, axes)
}
