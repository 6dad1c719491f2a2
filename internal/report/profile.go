package report

import (
	"cmp"
	"slices"
	"time"

	"github.com/tadpole/tadpole/internal/plan"
)

// Profile is where one run spent its time.
type Profile struct {
	ID      string        `json:"id"`
	Elapsed time.Duration `json:"elapsedNs"`
	// Spans are in order of their starts.
	Spans []Span `json:"spans"`
}

// Span is the time that one worker or stream, the track, gave to one step, counted from the start of the run.
type Span struct {
	Step  int           `json:"step"`
	Track int           `json:"track"`
	Start time.Duration `json:"startNs"`
	End   time.Duration `json:"endNs"`
}

// Time is how long at least one worker or stream was busy with a step. The rates are 0 if the clock saw no time pass.
type Time struct {
	Elapsed   time.Duration `json:"elapsedNs"`
	GBPerS    float64       `json:"gbPerSecond"`
	GFlopPerS float64       `json:"gflopPerSecond"`
}

func (r *Plan) addProfile(p *plan.Profile) {
	spans := make([]Span, len(p.Spans))
	for i, span := range p.Spans {
		spans[i] = Span(span)
	}
	slices.SortStableFunc(spans, func(a, b Span) int { return cmp.Compare(a.Start, b.Start) })
	r.Profile = &Profile{ID: p.ID.String(), Elapsed: p.Elapsed, Spans: spans}

	times := make([]Time, len(r.Steps))
	counted := make([]time.Duration, len(r.Steps)) // up to when each step's time has been added
	for _, span := range spans {
		if from := max(span.Start, counted[span.Step]); span.End > from {
			times[span.Step].Elapsed += span.End - from
			counted[span.Step] = span.End
		}
	}
	for i := range r.Steps {
		step, t := &r.Steps[i], &times[i]
		if nanos := float64(t.Elapsed); nanos > 0 {
			t.GBPerS, t.GFlopPerS = float64(step.Bytes)/nanos, step.Flops/nanos
		}
		step.Time = t
	}
}

// addInnerTimes gives the steps of p's bodies their times.
func (r *Plan) addInnerTimes(p *plan.Plan, profile *plan.Profile) {
	for i, step := range p.Steps {
		for j, body := range step.Bodies() {
			inner, runs := r.Steps[i].Bodies[j], float64(profile.Runs[body.Plan])
			inner.Runs = new(profile.Runs[body.Plan])
			for k := range inner.Steps {
				s := &inner.Steps[k]
				s.Time = &Time{Elapsed: profile.Inner[body.Plan.Steps[k]]}
				if nanos := float64(s.Time.Elapsed); nanos > 0 {
					s.Time.GBPerS, s.Time.GFlopPerS = runs*float64(s.Bytes)/nanos, runs*s.Flops/nanos
				}
			}
			inner.addInnerTimes(body.Plan, profile)
		}
	}
}
