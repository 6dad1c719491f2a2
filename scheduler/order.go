package scheduler

import (
	"slices"

	"github.com/tadpole/tadpole/internal/device"
	"github.com/tadpole/tadpole/internal/plan"
)

// maxStreams bounds the queues of one run: more add waits between them and overlap no better.
const maxStreams = 4

// arrange says which steps may run at once.
func arrange(steps []*plan.Step) device.Order {
	order := device.Order{Waves: waves(steps), Streams: streams(steps), Bodies: map[int][]device.Order{}}
	for _, step := range steps {
		for _, body := range step.Bodies() {
			order.Bodies[step.ID] = append(order.Bodies[step.ID], arrange(body.Plan.Steps))
		}
	}
	return order
}

// waves groups the steps into topological levels: each goes in the first wave after all that it waits for.
// The commit steps come after all the others.
func waves(steps []*plan.Step) [][]int {
	var all [][]int
	waveOf := make([]int, len(steps))
	firstCommit := 0
	for _, step := range steps {
		wave := 0
		if step.Commit {
			wave = firstCommit
		}
		for _, before := range step.After {
			wave = max(wave, waveOf[before]+1)
		}
		if wave == len(all) {
			all = append(all, nil)
		}
		all[wave] = append(all[wave], step.ID)
		waveOf[step.ID] = wave
		if !step.Commit {
			firstCommit = len(all)
		}
	}
	return all
}

// streams assigns GPU streams, so that a chain of steps stays on one and needs no events. A step continues the stream
// of one that it waits for, unless another step already has. Otherwise it takes the stream that has been idle longest.
func streams(steps []*plan.Step) []int {
	streamOf := make([]int, len(steps))
	continued := make([]bool, len(steps))
	busyUntil := make([]int, maxStreams) // one past the last step on each stream
	for _, step := range steps {
		parent := -1
		for _, before := range step.After {
			if !continued[before] {
				parent = max(parent, before)
			}
		}
		stream := slices.Index(busyUntil, slices.Min(busyUntil))
		if parent >= 0 {
			stream = streamOf[parent]
			continued[parent] = true
		}
		streamOf[step.ID] = stream
		busyUntil[stream] = step.ID + 1
	}
	return streamOf
}
