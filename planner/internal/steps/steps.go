// Package steps is what the planner's last passes hand on: steps in an order that they could run in.
package steps

import (
	"fmt"
	"strings"

	"github.com/tadpole/tadpole/internal/plan"
)

// List is steps, each after those whose results it reads.
type List struct {
	Steps []*plan.Step
	// Updates is empty once the commit phase has been made.
	Updates []Update
}

// Update says that a temporary buffer holds a variable's new value.
type Update struct{ Value, Variable *plan.Buffer }

// String lists each step's buffers and kernels. Temporaries are numbered in the order that they appear.
func (l *List) String() string { return l.Text(Notes{}) }

// Notes is what a pass adds to the text of a List. Each may be nil.
type Notes struct {
	Step   func(*plan.Step) string
	Buffer func(*plan.Buffer) string
	// Kernel gets a step and a place in its Kernels.
	Kernel func(*plan.Step, int) string
}

// Text is String with notes.
func (l *List) Text(notes Notes) string {
	var text strings.Builder
	temporaries := map[*plan.Buffer]int{}
	name := func(b *plan.Buffer) string {
		if b.Home != plan.Temporary {
			return fmt.Sprintf("%v %q", b.Home, b.Node.Label())
		}
		if _, seen := temporaries[b]; !seen {
			temporaries[b] = len(temporaries)
		}
		return fmt.Sprint("t", temporaries[b])
	}
	for id, s := range l.Steps {
		fmt.Fprint(&text, "step ", id)
		if s.Tiling != nil {
			fmt.Fprint(&text, ", in tiles ", s.Tiling.Counts)
		}
		if notes.Step != nil {
			text.WriteString(notes.Step(s))
		}
		text.WriteString("\n")
		for i, b := range s.Buffers {
			fmt.Fprintf(&text, "  b%d %v%v = %s", i, b.Type, b.Dims, name(b))
			if s.Tiling != nil && b.Home != plan.Scratch {
				fmt.Fprint(&text, ", moving ", s.Tiling.Moves[i])
			}
			if notes.Buffer != nil {
				text.WriteString(notes.Buffer(b))
			}
			text.WriteString("\n")
		}
		if s.Routine != nil {
			fmt.Fprintf(&text, "  routine %v\n", s.Routine.Name())
		}
		for i, k := range s.Kernels {
			listing := k.String()
			if notes.Kernel != nil {
				listing = notes.Kernel(s, i)
			}
			for line := range strings.Lines(listing) {
				text.WriteString("  " + line)
			}
		}
	}
	for _, u := range l.Updates {
		fmt.Fprintf(&text, "%s = %s\n", name(u.Variable), name(u.Value))
	}
	return text.String()
}
