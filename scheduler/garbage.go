package scheduler

import (
	"runtime"
	"runtime/metrics"
	"sync"
)

// A pacer has Go collect dead results sooner than it would. Go waits until the heap has doubled, and a model's weights
// count towards that, although they hold no pointers and cost nothing to mark. A process would then take twice its
// weights' memory, and each result would lie in new pages, which take several times as long to fault in as to fill.
//
// The pacer applies Go's own rule to the memory that a collection has to scan, so its cost stays in proportion.
type pacer struct {
	mu sync.Mutex
	// allocated is the bytes of results since the last collection, and unchecked those since the last check.
	allocated, unchecked int64
	// heap is as the first check after that collection found it. Later, what is scannable would include garbage.
	heap       heapState
	collecting bool
}

// resultPacer serves all runtimes, since they share one heap.
var resultPacer pacer

// garbagePerStep is about what planning and compiling leave behind.
const garbagePerStep = 64 << 10

// note records new storage for results or garbage of another kind, and may start a collection, for which it does not wait.
func (p *pacer) note(bytes int64) {
	const betweenChecks = 4 << 20
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.unchecked += bytes; p.unchecked < betweenChecks || p.collecting {
		return
	}
	if heap := readHeap(); heap.cycle != p.heap.cycle || heap.percent != p.heap.percent {
		p.heap, p.allocated = heap, 0
	}
	p.allocated, p.unchecked = p.allocated+p.unchecked, 0
	if p.collecting = p.heap.worthCollecting(p.allocated); p.collecting {
		go p.collect()
	}
}

func (p *pacer) collect() {
	runtime.GC()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.collecting = false
}

// heapState is what Go's collector knows of the heap.
type heapState struct {
	cycle           uint64
	live, scannable int64
	// percent is GOGC, which is negative if the collector is off.
	percent int64
}

func readHeap() heapState {
	samples := []metrics.Sample{
		{Name: "/gc/cycles/total:gc-cycles"}, {Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/total:bytes"}, {Name: "/gc/gogc:percent"},
	}
	metrics.Read(samples)
	number := func(i int) int64 { return int64(samples[i].Value.Uint64()) }
	return heapState{samples[0].Value.Uint64(), number(1), number(2), number(3)}
}

// worthCollecting reports whether so many bytes of results repay a collection that Go would put off for much longer.
func (h heapState) worthCollecting(allocated int64) bool {
	const fewest = 16 << 20
	budget := max(2*h.scannable, h.live/16, fewest)
	return h.percent >= 0 && h.live > 4*budget && allocated >= budget/100*h.percent
}
