package scheduler

import "testing"

func TestResultsAreCollectedOnlyWhereThatPays(t *testing.T) {
	const mb = 1 << 20
	for name, c := range map[string]struct {
		heap      heapState
		allocated int64
		want      bool
	}{
		"beside weights":         {heapState{live: 640 * mb, scannable: 5 * mb, percent: 100}, 50 * mb, true},
		"a few results":          {heapState{live: 640 * mb, scannable: 5 * mb, percent: 100}, 20 * mb, false},
		"a heap of pointers":     {heapState{live: 640 * mb, scannable: 300 * mb, percent: 100}, 610 * mb, false},
		"a small heap":           {heapState{live: 30 * mb, scannable: mb, percent: 100}, 25 * mb, false},
		"a patient collector":    {heapState{live: 640 * mb, scannable: 5 * mb, percent: 400}, 50 * mb, false},
		"the collector disabled": {heapState{live: 640 * mb, scannable: 5 * mb, percent: -1}, 5000 * mb, false},
	} {
		if got := c.heap.worthCollecting(c.allocated); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestPacerReadsTheCollector(t *testing.T) {
	var p pacer
	before := readHeap()
	p.collect()
	if after := readHeap(); after.cycle <= before.cycle || after.live == 0 || after.scannable == 0 {
		t.Errorf("a collection took the heap from %+v to %+v", before, after)
	}
}
