package host

import (
	"testing"
	"time"
)

func TestNowKeepsTimeAndAllocatesNothing(t *testing.T) {
	const nap, coarsestTick = 50 * time.Millisecond, 16 * time.Millisecond
	outer, inner := time.Now(), Now()
	time.Sleep(nap)
	if got, most := Now()-inner, time.Since(outer)+coarsestTick; got < nap-coarsestTick || got > most {
		t.Errorf("a sleep of %v took %v, and at most %v by time.Now", nap, got, most)
	}
	if allocations := testing.AllocsPerRun(10, func() { Now() }); allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}

// A pause can only lengthen a tick, so the shortest of many is the clock's own.
func TestNowTicksFinely(t *testing.T) {
	shortest := time.Hour
	for range 100 {
		before := Now()
		after := before
		for after == before {
			after = Now()
		}
		shortest = min(shortest, after-before)
	}
	if shortest < 0 || shortest > 100*time.Microsecond {
		t.Errorf("the shortest tick is %v", shortest)
	}
}
