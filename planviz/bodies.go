package planviz

import (
	"slices"
	"strconv"

	"github.com/tadpole/tadpole/internal/plan"
	"github.com/tadpole/tadpole/internal/report"
	"github.com/tadpole/tadpole/internal/units"
)

// A body is a branch, a loop's body or its condition, whose steps have joined those of the subject.
type body struct {
	// Title is like "then · not taken" or "body · 50 trips".
	Title string `json:"title"`
	// Runs is how often it ran in all, or else is known to run. It is -1 if only the data can tell.
	Runs  int   `json:"runs"`
	Steps []int `json:"steps"`
}

// A listedStep is what a subject knows of a step besides its facts.
type listedStep struct {
	// Number is as in the plan's text, such as "3" or "3.then.0".
	Number string `json:"number"`
	Bodies []body `json:"bodies,omitempty"`
	record *plan.Step
}

// listBodies appends the steps and temporaries of all bodies to the plan's own, so that every picture shows them.
// A body's feeds and results become the buffers outside that they lie in.
func (s *subject) listBodies() {
	ids := map[*plan.Buffer]int{}
	for _, b := range s.record.Buffers {
		ids[b] = b.ID
	}
	for _, step := range s.record.Steps {
		s.listed = append(s.listed, listedStep{Number: strconv.Itoa(step.ID), record: step})
	}
	for _, step := range s.record.Steps {
		s.listBodiesOf(step.ID, 1, ids)
	}
}

// listBodiesOf takes how often the step runs, or -1, and the IDs of the buffers that have been listed.
func (s *subject) listBodiesOf(id, runs int, ids map[*plan.Buffer]int) {
	outer, record := s.Steps[id], s.listed[id].record
	s.Steps[id].Bodies = nil
	for i, facts := range outer.Bodies {
		source, first := record.Bodies()[i], len(s.Steps)
		for j, b := range source.Plan.Buffers {
			if port, isPort := source.Port(b); isPort {
				ids[b] = ids[record.Buffers[portBuffer(record.Control(), port)]]
				continue
			}
			temporary := facts.Buffers[j]
			temporary.ID, temporary.Home, temporary.Offset = len(s.Buffers), "body's temporary", nil
			temporary.FirstStep, temporary.LastStep = first+temporary.FirstStep, first+temporary.LastStep
			ids[b], s.Buffers = temporary.ID, append(s.Buffers, temporary)
		}
		listed := newBody(outer, i, runs)
		for j, step := range facts.Steps {
			number := s.listed[id].Number + "." + outer.BodyPrefix(i) + strconv.Itoa(j)
			buffer := func(id int) int { return ids[source.Plan.Buffers[id]] }
			step.ID, step.After = first+j, renumbered(step.After, func(id int) int { return first + id })
			step.Reads, step.Writes = renumbered(step.Reads, buffer), renumbered(step.Writes, buffer)
			s.Steps, s.listed = append(s.Steps, step), append(s.listed, listedStep{Number: number, record: source.Plan.Steps[j]})
			listed.Steps = append(listed.Steps, step.ID)
		}
		s.listed[id].Bodies = append(s.listed[id].Bodies, listed)
		for _, inner := range listed.Steps {
			s.listBodiesOf(inner, listed.Runs, ids)
		}
	}
}

// portBuffer returns the place among a step's buffers of where a port's data comes from or ends up.
func portBuffer(c *plan.Control, port plan.Port) int {
	switch port.Kind {
	case plan.Current:
		return c.States[port.Index].Initial
	case plan.Next:
		return c.States[port.Index].Final
	default:
		return port.Index
	}
}

func renumbered(ids []int, number func(int) int) []int {
	numbers := make([]int, len(ids))
	for i, id := range ids {
		numbers[i] = number(id)
	}
	slices.Sort(numbers)
	return slices.Compact(numbers)
}

func newBody(step report.Step, i, outerRuns int) body {
	b := body{Title: step.BodyName(i), Runs: -1, Steps: []int{}}
	if counted := step.Bodies[i].Runs; counted != nil {
		b.Runs = *counted
	} else if step.Trips > 0 && outerRuns >= 0 {
		b.Runs = step.Trips * outerRuns
	}
	switch {
	case b.Runs < 0 && step.Trips > 0:
		b.Title += " · " + units.Count(step.Trips, "trip")
	case b.Runs < 0:
	case step.Routine == "If" && b.Runs == 0:
		b.Title += " · not taken"
	case step.Routine == "If" && outerRuns == 1:
		b.Title += " · taken"
	case step.Routine == "If" || i > 0:
		b.Title += " · " + units.Count(b.Runs, "time")
	case outerRuns > 1:
		b.Title += " · " + units.Count(b.Runs, "trip") + " in all"
	default:
		b.Title += " · " + units.Count(b.Runs, "trip")
	}
	return b
}
