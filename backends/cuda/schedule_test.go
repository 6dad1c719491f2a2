package cuda

import (
	"maps"
	"math/rand/v2"
	"testing"

	"github.com/tadpole/tadpole/internal/plan"
)

func randomSteps(random *rand.Rand, streams int) (steps []*plan.Step, streamOf []int) {
	count := random.IntN(20)
	firstCommit := random.IntN(count + 5)
	for id := range count {
		step := &plan.Step{ID: id, Commit: id >= firstCommit}
		if !step.Commit && random.IntN(8) == 0 {
			step.Routine = &plan.Routine{Task: plan.Call}
		}
		for before := range id {
			if random.IntN(id) < 2 {
				step.After = append(step.After, before)
			}
		}
		steps, streamOf = append(steps, step), append(streamOf, random.IntN(streams))
	}
	return steps, streamOf
}

// The commands are played on a model in which each stream and event knows the steps that have ended before it.
func TestEventsOrderEveryStep(t *testing.T) {
	type ended = map[int]bool
	random := rand.New(rand.NewPCG(1, 2))
	for trial := range 2000 {
		streams := 1 + random.IntN(4)
		steps, streamOf := randomSteps(random, streams)
		segments, eventCount := schedule(steps, streamOf, streams)
		done := ended{}
		for _, s := range segments {
			onStream, onEvent := make([]ended, streams), make([]ended, eventCount)
			onStream[0] = maps.Clone(done)
			for _, c := range s.commands {
				if c.kind == waitEvent && onStream[c.stream] == nil {
					onStream[c.stream] = ended{}
				}
				known := onStream[c.stream]
				switch {
				case known == nil:
					t.Fatalf("trial %d: stream %d is used before it is forked", trial, c.stream)
				case c.kind == recordEvent:
					onEvent[c.target] = maps.Clone(known)
				case c.kind == waitEvent && onEvent[c.target] == nil:
					t.Fatalf("trial %d: event %d is followed before it is recorded", trial, c.target)
				case c.kind == waitEvent:
					maps.Copy(known, onEvent[c.target])
				default:
					step := steps[c.target]
					for _, before := range step.After {
						if !known[before] {
							t.Fatalf("trial %d: step %d does not wait for %d", trial, step.ID, before)
						}
					}
					for _, other := range steps {
						if step.Commit && !other.Commit && !known[other.ID] {
							t.Fatalf("trial %d: commit step %d does not wait for %d", trial, step.ID, other.ID)
						}
					}
					known[step.ID], done[step.ID] = true, true
				}
			}
			if !maps.Equal(onStream[0], done) {
				t.Fatalf("trial %d: the main stream ends knowing %v of %v", trial, onStream[0], done)
			}
			if s.call != nil {
				if len(done) != s.call.ID {
					t.Fatalf("trial %d: call %d follows %d steps", trial, s.call.ID, len(done))
				}
				done[s.call.ID] = true
			}
		}
		if len(done) != len(steps) {
			t.Fatalf("trial %d: %d of %d steps ran", trial, len(done), len(steps))
		}
	}
}

func TestImpliedWaitsAreLeftOut(t *testing.T) {
	steps := []*plan.Step{{ID: 0}, {ID: 1, After: []int{0}}, {ID: 2, After: []int{0, 1}}}
	if segments, events := schedule(steps, []int{0, 0, 0}, 1); len(segments[0].commands) != len(steps) {
		t.Errorf("a chain takes %v and %d events", segments[0].commands, events)
	}
	if waits := crossWaits(steps, []int{0, 1, 2}, 3); len(waits[2]) != 1 || len(waits[3]) != 1 {
		t.Errorf("a chain over three streams waits for %v", waits)
	}
}
