package planviz

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tadpole/tadpole/internal/array"
	"github.com/tadpole/tadpole/internal/report"
)

// A caption is the few words that stand for a step in every picture.
type caption struct {
	// Title names the ops as the user called them, such as "MatMul Add Relu".
	Title string `json:"title"`
	// Loop gives the kind and the TADs of the first loop, or the routine.
	Loop string `json:"loop"`
	// Data says what the step makes: the variables that it updates, or else the type of its result.
	Data string `json:"data"`
	// Note tells of Winograd's phases, padding, changes of layout and narrow weights.
	Note string `json:"note,omitempty"`
}

const (
	maxTitleOps  = 3
	maxVariables = 1
)

// unsung holds the ops that cost nothing, and so are left out of a title that has others.
var unsung = []string{"Input", "Const", "Var", "Identity", "Reshape", "Transpose", "Broadcast", "Slice"}

func (s subject) caption(step report.Step) caption {
	c := caption{Title: s.title(step), Loop: step.Routine, Data: s.data(step)}
	notes := slices.Clone(step.Phases)
	if step.Transposes != "" {
		notes = append(notes, "transposes "+step.Transposes)
	}
	if dtype := s.narrowWeights(step); dtype != "" {
		notes = append(notes, dtype+" weights")
	}
	c.Note = strings.Join(notes, ", ")
	if bodies := s.listed[step.ID].Bodies; bodies != nil {
		c.Loop = bodies[0].Title
		if step.Routine == "If" {
			c.Loop += ", " + bodies[1].Title
		}
	}
	if len(step.Loops) > 0 {
		c.Loop = step.Loops[0].Kind + " · " + strings.ReplaceAll(step.Loops[0].TADText(), "x ", "× ")
		c.Loop, _, _ = strings.Cut(c.Loop, " axes")
	}
	return c
}

func (s subject) title(step report.Step) string {
	var ops []string
	for _, id := range step.Nodes {
		n := s.Node(id)
		if op := cmp.Or(n.Written, n.Op); !slices.Contains(unsung, n.Op) && !slices.Contains(ops, op) {
			ops = append(ops, op)
		}
	}
	switch {
	case step.Checks && len(ops) > 0:
		return "Check " + ops[len(ops)-1]
	case step.Checks:
		return "Check"
	case len(ops) > 0:
		return abridged(ops, maxTitleOps, " ")
	case len(step.Written) > 0:
		return step.Written[len(step.Written)-1]
	}
	return "Copy"
}

// narrowWeights returns the dtype of the largest weights that a step reads, if they have under 32 bits.
func (s subject) narrowWeights(step report.Step) string {
	var largest report.Buffer
	for _, id := range step.Reads {
		if b := s.Buffers[id]; (b.Home == "constant" || b.Home == "variable") && b.Bytes > largest.Bytes {
			largest = b
		}
	}
	if largest.DType == "bool" || largest.Bytes >= 4*array.Count(largest.Shape) {
		return ""
	}
	return largest.DType
}

func (s subject) data(step report.Step) string {
	var updated []string
	result := ""
	for _, id := range step.Writes {
		b := s.Buffers[id]
		if b.Home == "variable" {
			updated = append(updated, b.Name)
		}
		result = cmp.Or(result, strings.TrimSpace(report.TypeText(b.DType, b.Shape)+" "+b.Layout))
	}
	if len(updated) > 0 {
		slices.SortStableFunc(updated, func(a, b string) int { return len(a) - len(b) }) // a weight before its moments
		return "updates " + abridged(updated, maxVariables, ", ")
	}
	return result
}

func abridged(items []string, most int, separator string) string {
	if len(items) <= most {
		return strings.Join(items, separator)
	}
	return fmt.Sprintf("%s +%d", strings.Join(items[:most], separator), len(items)-most)
}
