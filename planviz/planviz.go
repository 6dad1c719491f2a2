// Package planviz draws plans: what will run, why, and where the time went.
//
// Get a plan from scheduler.Program.Plan, or one with times from scheduler.Program.Profile, and write it out:
//
//	WriteHTML   one interactive page, which needs no network or server
//	WriteSVG    a still picture
//	WriteDOT    Graphviz source
//	WriteTrace  a Chrome trace of a profiled run, for Perfetto
//
// None needs Graphviz to be installed. Any goroutines may call these functions at once. Each makes one call to Write.
package planviz

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"

	"github.com/tadpole/tadpole/internal/box"
	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/internal/report"
	"github.com/tadpole/tadpole/planner"
)

// A subject is the plan to draw. The user's text in its facts is safe to show.
type subject struct {
	*report.Plan
	record *plan.Plan
	scopes *scope
	// listed has an entry for each of Steps, which end with those of the bodies. The headline counts the others.
	listed   []listedStep
	headline string
}

// write renders the whole document first, so that a failure leaves w untouched.
func write(w io.Writer, p *planner.Plan, format string, render func(subject) ([]byte, error)) (err error) {
	var document []byte
	switch {
	case p == nil:
		err = errors.New("the plan is nil")
	case w == nil:
		err = errors.New("the writer is nil")
	default:
		document, err = render(subjectOf(p))
	}
	if err == nil {
		_, err = w.Write(document)
	}
	if err != nil {
		return fmt.Errorf("planviz: writing %s: %w", format, err)
	}
	return nil
}

func subjectOf(p *planner.Plan) subject {
	record := box.Open((*box.Box[plan.Plan])(p))
	s := subject{Plan: report.Of(record), record: record}
	s.headline = s.Headline()
	s.listBodies()
	for i := range s.Nodes {
		n := &s.Nodes[i]
		n.Name, n.Scope, n.Called, n.Source = visible(n.Name), visible(n.Scope), visible(n.Called), visible(n.Source)
		n.Written, n.Composite = visible(n.Written), visible(n.Composite)
	}
	for i := range s.Steps {
		step := &s.Steps[i]
		step.Scope, step.Source, step.Routine = visible(step.Scope), visible(step.Source), visible(step.Routine)
		for j, op := range step.Written {
			step.Written[j] = visible(op)
		}
	}
	for i := range s.Buffers {
		s.Buffers[i].Name = visible(s.Buffers[i].Name)
	}
	s.Lengths, s.TrueLengths = visibleKeys(s.Lengths), visibleKeys(s.TrueLengths)
	s.scopes = s.scopeTree()
	return s
}

func visibleKeys(lengths map[string]int) map[string]int {
	shown := make(map[string]int, len(lengths))
	for name, length := range lengths {
		shown[visible(name)] = length
	}
	return shown
}

// visible spells out the characters that have no glyph, as Go does. XML cannot hold some of them, and others
// would break a line or reorder its neighbours. The joiners stay, since scripts such as Persian need them.
func visible(text string) string {
	var shown strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) || unicode.Is(unicode.Join_Control, r) {
			shown.WriteRune(r)
		} else {
			shown.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return shown.String()
}
