package planviz

import (
	"slices"
	"strings"
	"testing"

	"github.com/tadpole/tadpole/planner"
)

func TestBodiesAreDrawnWithTheirTrips(t *testing.T) {
	for want, p := range map[string]*planner.Plan{
		"body · 20 trips, then, else, body, cond":                                         control().plan(t),
		"body · 20 trips, then · not taken, else · taken, body · 3 trips, cond · 4 times": control().profile(t),
	} {
		s := subjectOf(p)
		d := s.stepDiagram()
		var titles []string
		d.Root.walk(func(c *card) {
			if c.Kind == bodyGroup {
				titles = append(titles, c.Title)
			}
			if c.Kind == stepCard && !strings.Contains(p.String(), s.listed[c.Ref].Number+"  ") {
				t.Errorf("the text has no step %s:\n%s", s.listed[c.Ref].Number, p)
			}
		})
		wanted := strings.Split(want, ", ")
		slices.Sort(wanted)
		if slices.Sort(titles); !slices.Equal(titles, wanted) {
			t.Errorf("got the bodies %q, want %q", titles, wanted)
		}
		loop := d.leaves[slices.IndexFunc(d.leaves, func(c *card) bool { return c.Kind == stepCard && s.Steps[c.Ref].Routine == "While" })]
		var from []string
		for _, source := range loop.sources {
			from = append(from, s.listed[source.Ref].Number)
		}
		if text := strings.Join(from, " "); !strings.Contains(text, ".then.") || !strings.Contains(text, ".else.") {
			t.Errorf("the While has arrows from %s, and not from each branch", text)
		}
	}
}
