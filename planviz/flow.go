package planviz

import (
	"cmp"
	"slices"

	"github.com/tadpole/tadpole/internal/report"
)

// maxLooseEnds is the most feeds and results that lie outside all scopes. More of them, such as a decoder's caches,
// lie with their steps.
const maxLooseEnds = 24

// A flow is a diagram of steps that is being built.
type flow struct {
	subject
	diagram
	paths [][]groupKey
	// latest holds where each buffer's contents last came from. After an If, that is either branch.
	latest map[int][]*card
	ends   int
}

// stepDiagram shows how data flows from the feeds through the steps to the results. Variables and constants
// have no cards: nearly every step of a training program reads one, and their arrows would hide the rest.
func (s subject) stepDiagram() *diagram {
	f := &flow{subject: s, diagram: diagram{Arrows: []arrow{}}, paths: s.stepPaths(), latest: map[int][]*card{}}
	for _, b := range s.Buffers {
		if b.Home == "feed" || b.Home == "result" {
			f.ends++
		}
	}
	for _, step := range s.Steps[:len(s.record.Steps)] {
		used := slices.Concat(step.Reads, step.Writes)
		for _, id := range used {
			if b := s.Buffers[id]; b.Home == "feed" && f.latest[id] == nil {
				f.latest[id] = []*card{f.add(f.endCard(inputCard, b, step))}
			}
		}
		f.addStep(step, nil)
		for _, id := range used {
			if b := s.Buffers[id]; b.Home == "result" && b.LastStep == step.ID && f.latest[id] != nil {
				f.add(f.endCard(outputCard, b, step), f.latest[id]...)
				delete(f.latest, id)
			}
		}
	}
	f.nest()
	return &f.diagram
}

func (f *flow) endCard(k kind, b report.Buffer, step report.Step) *card {
	c := smallCard(k, b.ID, cmp.Or(b.Name, string(k)), report.TypeText(b.DType, b.Shape))
	if f.ends > maxLooseEnds {
		c.path = f.paths[step.ID]
	}
	return c
}

// addStep adds a step, and those of its bodies. One that needs nothing else from its body hangs from the runner.
func (f *flow) addStep(step report.Step, runner *card) {
	var sources []*card
	for _, id := range slices.Concat(step.Reads, step.Writes) {
		sources = append(sources, f.latest[id]...)
	}
	if len(sources) == 0 {
		sources = []*card{runner}
	}
	c := f.add(&card{Kind: stepCard, Ref: step.ID, path: f.paths[step.ID], place: place{Width: cardWidth}}, sources...)
	outer, written := f.latest, map[int][]*card{}
	for _, b := range f.listed[step.ID].Bodies {
		f.latest = map[int][]*card{}
		for _, id := range b.Steps {
			f.addStep(f.Steps[id], c)
		}
		for id, cards := range f.latest {
			written[id] = append(written[id], cards...)
		}
	}
	f.latest = outer
	for _, id := range step.Writes {
		if f.latest[id] = written[id]; written[id] == nil {
			f.latest[id] = []*card{c}
		}
	}
}

// stepPaths returns the groups that each step lies in. A body lies beside the step that runs it.
func (s subject) stepPaths() [][]groupKey {
	paths := make([][]groupKey, len(s.Steps))
	for _, step := range s.Steps {
		scopes := s.scopes.path(step.Scope)
		if step.ID < len(s.record.Steps) {
			paths[step.ID] = scopes
		}
		for _, b := range s.listed[step.ID].Bodies {
			for _, id := range b.Steps {
				own := s.scopes.path(s.Steps[id].Scope)
				if len(own) >= len(scopes) && slices.Equal(own[:len(scopes)], scopes) {
					own = own[len(scopes):]
				}
				paths[id] = slices.Concat(paths[step.ID], []groupKey{{bodyGroup, b.Title, step.ID}}, own)
			}
		}
	}
	return paths
}
