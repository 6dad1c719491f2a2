package plan

import (
	"time"

	"github.com/google/uuid"
)

// Profile is where one run of a plan spent its time.
type Profile struct {
	ID uuid.UUID
	// Elapsed is the whole of the device's run, copies and waits included.
	Elapsed time.Duration
	Spans   []Span
	// Peak, unless nil, returns the best rates of the device that made the run. The first call for a device
	// measures them, which takes a moment.
	Peak func() (Peak, error)
	// Inner holds for each step inside a body its time over all trips, which would be too many as spans.
	Inner map[*Step]time.Duration
	// Runs holds how often each body ran.
	Runs map[*Plan]int
}

// Peak is how fast a device multiplies Float32 matrices, and how fast it reads memory beyond its caches.
type Peak struct{ GFlopPerS, GBPerS float64 }

// Span is the time that one worker or stream gave to one step, counted from the start of the run.
type Span struct {
	Step, Track int
	Start, End  time.Duration
}
