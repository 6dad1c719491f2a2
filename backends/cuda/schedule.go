package cuda

import (
	"slices"

	"github.com/tadpole/tadpole/internal/plan"
)

// segment is the work between host calls. It is queued, or replayed as a graph, in one go.
type segment struct {
	commands []command
	// commits says that the segment writes variables.
	commits bool
	// call is the host call that follows, in all segments but the last.
	call *plan.Step
}

// command is one thing to queue on a stream.
type command struct {
	kind   commandKind
	stream int
	// target is the step to run, or the event to record or wait for.
	target int
}

type commandKind uint8

const (
	runStep commandKind = iota
	recordEvent
	waitEvent
)

// isCall reports whether the host does the step: it is Go code, or has bodies to drive.
func isCall(step *plan.Step) bool {
	return step.Routine != nil && (step.Routine.Task == plan.Call || step.Routine.Task == plan.RunBodies)
}

// schedule orders the steps, on the streams given, by events. It returns how many events that takes.
//
// Steps keep the plan's order. So when a host call finds the error word set, no lower step can set it later.
func schedule(steps []*plan.Step, streamOf []int, streams int) (segments []segment, events int) {
	var current segment
	start := 0
	closePhase := func(end int) {
		commands, used := orderPhase(steps[start:end], streamOf, streams)
		current.commands = append(current.commands, commands...)
		events = max(events, used)
		start = end
	}
	for i, step := range steps {
		switch {
		case isCall(step):
			closePhase(i)
			current.call = step
			segments = append(segments, current)
			current, start = segment{}, i+1
		case step.Commit && !current.commits:
			// A commit step reads the error word, which any other step may yet set.
			closePhase(i)
			current.commits = true
		}
	}
	closePhase(len(steps))
	return append(segments, current), events
}

// orderPhase returns the commands for consecutive steps. They begin after the main stream's earlier work,
// and end before its later work.
func orderPhase(steps []*plan.Step, streamOf []int, streams int) (commands []command, events int) {
	if len(steps) == 0 {
		return nil, 0
	}
	waits := crossWaits(steps, streamOf, streams)
	const fork = 0
	events = 1
	eventOf := map[int]int{}
	for _, awaited := range slices.Concat(waits...) {
		if _, ok := eventOf[awaited]; !ok {
			eventOf[awaited] = events
			events++
		}
	}
	if slices.ContainsFunc(steps, func(step *plan.Step) bool { return streamOf[step.ID] != 0 }) {
		commands = append(commands, command{recordEvent, 0, fork})
	}
	forked := make([]bool, streams)
	for i, step := range steps {
		stream := streamOf[step.ID]
		if stream != 0 && !forked[stream] {
			forked[stream] = true
			commands = append(commands, command{waitEvent, stream, fork})
		}
		for _, awaited := range waits[i] {
			commands = append(commands, command{waitEvent, stream, eventOf[awaited]})
		}
		commands = append(commands, command{runStep, stream, step.ID})
		if event, ok := eventOf[step.ID]; ok {
			commands = append(commands, command{recordEvent, stream, event})
		}
	}
	for _, awaited := range waits[len(steps)] {
		commands = append(commands, command{waitEvent, 0, eventOf[awaited]})
	}
	return commands, events
}

// crossWaits returns for each step, and then for the phase's end, the steps of other streams that it must wait
// for. It leaves out a wait that the stream's earlier ones imply.
func crossWaits(steps []*plan.Step, streamOf []int, streams int) [][]int {
	first := steps[0].ID
	// A clock holds, for each stream, the last of its steps that is known to have ended.
	clocks := make([][]int, streams)
	for stream := range clocks {
		clocks[stream] = slices.Repeat([]int{first - 1}, streams)
	}
	clockAfter := make([][]int, len(steps))
	wait := func(stream int, after []int) (waits []int) {
		for _, before := range slices.Backward(slices.Sorted(slices.Values(after))) {
			if clock := clocks[stream]; before >= first && before > clock[streamOf[before]] {
				waits = append(waits, before)
				for other, ended := range clockAfter[before-first] {
					clock[other] = max(clock[other], ended)
				}
			}
		}
		return waits
	}
	waits := make([][]int, len(steps), len(steps)+1)
	for i, step := range steps {
		stream := streamOf[step.ID]
		waits[i] = wait(stream, step.After)
		clocks[stream][stream] = step.ID
		clockAfter[i] = slices.Clone(clocks[stream])
	}
	var tails []int
	for stream, clock := range clocks {
		if clock[stream] >= first {
			tails = append(tails, clock[stream])
		}
	}
	return append(waits, wait(0, tails))
}
