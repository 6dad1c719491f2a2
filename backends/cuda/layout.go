package cuda

import "github.com/tadpole/tadpole/internal/plan"

// The staging buffer is pinned memory that mirrors the start of a run's device memory, so that one copy each way,
// inside the graph, moves all that is small:
//
//	error word | small results | small feeds | tiny results, in the staging buffer alone
//
// Kernels write the tiny results straight to the host, which spares most small runs any copy.
const (
	errorWordBytes = 4
	tinyBytes      = 4 << 10
	smallBytes     = minChunk
	stagingBytes   = 1 << 20 // for each of feeds and results
)

// place is where something lies in a frame's memory.
type place struct {
	region int // or inMailbox
	offset int
}

const inStaging = -1

// placedSlot is a feed or a result: its slot in the run's bindings, and its place in the frame.
type placedSlot struct {
	slot int
	place
}

// layout arranges in a frame all of a plan's memory but its variables and constants.
type layout struct {
	// places is by buffer, and scratch by step.
	places, scratch []place
	regions         []int
	staging         int

	// Small feeds and results go through the staging buffer at the offsets of their places; large ones are transfers.
	smallFeeds, smallResults []placedSlot
	largeFeeds, largeResults []placedSlot
	// The device's bytes before resultsEnd go to the staging buffer, and those from there to feedsEnd come from it.
	resultsEnd, feedsEnd int
	// transfer is the most bytes that one transfer moves.
	transfer int

	exact bool
}

// newLayout is given the body that the plan is, or nil, and each step's task, whose scratch memory the steps of one stream share.
func newLayout(p *plan.Plan, body *plan.Body, tasks []task, exact bool) layout {
	l := layout{places: make([]place, len(p.Buffers)), regions: []int{plan.Alignment}, exact: exact}
	uses := kernelUses(p, tasks)
	var feeds, results, tiny, ports []*plan.Buffer
	for _, b := range p.Buffers {
		switch {
		case b.Len() == 0, isBorrowed(body, b):
		case body != nil && b.Home != plan.Temporary:
			ports = append(ports, b)
		case b.Home == plan.Feed:
			feeds = append(feeds, b)
		case b.Home == plan.Result && b.Bytes() <= tinyBytes && uses[b.ID] == 1 && !exact:
			tiny = append(tiny, b)
		case b.Home == plan.Result:
			results = append(results, b)
		}
	}
	l.smallResults, results = l.addSmall(results)
	l.resultsEnd = l.regions[0]
	l.smallFeeds, feeds = l.addSmall(feeds)
	l.feedsEnd = l.regions[0]
	l.staging = l.feedsEnd
	for _, b := range tiny {
		l.places[b.ID] = place{inStaging, l.staging}
		l.smallResults = append(l.smallResults, placedSlot{b.Slot, l.places[b.ID]})
		l.staging += roundUp(b.Bytes(), plan.Alignment)
	}
	l.largeFeeds, l.largeResults = l.addLarge(feeds), l.addLarge(results)
	for _, b := range ports {
		l.addSlot(b)
	}
	l.addTemporaries(p)
	l.addScratch(tasks)
	for _, step := range p.Steps {
		if step.Control() != nil {
			l.transfer = max(l.transfer, 1) // a condition
		} else if isCall(step) {
			l.transfer = max(l.transfer, totalBytes(step.Buffers))
		}
	}
	return l
}

// kernelUses counts the launches that touch each buffer. It gives 0 if anything but a generated kernel does.
func kernelUses(p *plan.Plan, tasks []task) []int {
	uses := make([]int, len(p.Buffers))
	for i, t := range tasks {
		for _, l := range t.job.Launches {
			for _, buffer := range l.Buffers {
				uses[p.Steps[i].Buffers[buffer].ID]++
			}
		}
	}
	for i, step := range p.Steps {
		if step.Routine != nil || callsBLAS(tasks[i].job) {
			for _, b := range step.Buffers {
				uses[b.ID] = 0
			}
		}
	}
	return uses
}

func totalBytes(buffers []*plan.Buffer) (total int) {
	for _, b := range buffers {
		total += b.Bytes()
	}
	return total
}

// add returns a new place on the device.
func (l *layout) add(bytes int) place {
	if l.exact {
		l.regions = append(l.regions, bytes)
		return place{region: len(l.regions) - 1}
	}
	at := place{offset: l.regions[0]}
	l.regions[0] += roundUp(bytes, plan.Alignment)
	return at
}

func (l *layout) addSlot(b *plan.Buffer) placedSlot {
	l.places[b.ID] = l.add(b.Bytes())
	return placedSlot{b.Slot, l.places[b.ID]}
}

// addSmall places those of the buffers that go through the staging buffer, and returns the others.
func (l *layout) addSmall(buffers []*plan.Buffer) (small []placedSlot, large []*plan.Buffer) {
	end := l.regions[0] + stagingBytes
	for _, b := range buffers {
		if l.exact || b.Bytes() > smallBytes || l.regions[0]+b.Bytes() > end {
			large = append(large, b)
		} else {
			small = append(small, l.addSlot(b))
		}
	}
	return small, large
}

func (l *layout) addLarge(buffers []*plan.Buffer) (placed []placedSlot) {
	for _, b := range buffers {
		placed = append(placed, l.addSlot(b))
	}
	l.transfer = max(l.transfer, totalBytes(buffers))
	return placed
}

func (l *layout) addTemporaries(p *plan.Plan) {
	var arena place
	if !l.exact {
		arena = l.add(p.ArenaBytes)
	}
	apart := map[[2]int]place{} // buffers of one offset and size still share their memory
	for _, b := range p.Buffers {
		switch extent := [2]int{b.Offset, b.Bytes()}; {
		case b.Home != plan.Temporary:
		case l.exact:
			if _, ok := apart[extent]; !ok {
				apart[extent] = l.add(b.Bytes())
			}
			l.places[b.ID] = apart[extent]
		default:
			l.places[b.ID] = place{offset: arena.offset + b.Offset}
		}
	}
}

func (l *layout) addScratch(tasks []task) {
	most := map[int]int{}
	for _, t := range tasks {
		most[t.stream] = max(most[t.stream], t.job.Scratch)
	}
	l.scratch = make([]place, len(tasks))
	shared := map[int]place{}
	for i, t := range tasks {
		if t.job.Scratch == 0 {
			continue
		}
		if l.exact {
			l.scratch[i] = l.add(t.job.Scratch)
			continue
		}
		if _, ok := shared[t.stream]; !ok {
			shared[t.stream] = l.add(most[t.stream])
		}
		l.scratch[i] = shared[t.stream]
	}
}
