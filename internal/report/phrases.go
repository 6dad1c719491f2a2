package report

import (
	"fmt"
	"slices"

	"github.com/tadpole/tadpole/internal/units"
)

// Headline sums the plan up in one line.
func (r *Plan) Headline() string {
	line := "plan"
	if r.Device != "" {
		line += " for " + r.Device
	}
	line += ": " + units.Count(len(r.Steps), "step") + ", " + units.Bytes(int64(r.ArenaBytes)) + " of temporaries"
	if r.Folded > 0 {
		line += ", " + units.Count(r.Folded, "folded constant")
	}
	if r.Profile != nil {
		line += ", ran in " + units.Duration(r.Profile.Elapsed)
	}
	return line
}

// HasStreams reports whether the steps run on a GPU's streams, and not on workers.
func (r *Plan) HasStreams() bool {
	return slices.ContainsFunc(r.Steps, func(s Step) bool { return s.Emitter == "cuda" || s.Emitter == "cublas" })
}

// KindText is the loop kind, and the way its vectors lie unless that is along the TADs.
func (l Loop) KindText() string {
	if l.Vectors == "along" {
		return l.Kind
	}
	return l.Kind + " " + l.Vectors
}

// TADText is like "297 x 10 (x 64) axes [1]": the count, the length, a reduction within each element, the axes.
func (l Loop) TADText() string {
	text := fmt.Sprintf("%d x %d", l.TAD.Count, l.TAD.Length)
	for _, deep := range l.Deep {
		text += fmt.Sprintf(" (x %d)", deep)
	}
	if len(l.TAD.Axes) > 0 {
		text += fmt.Sprint(" axes ", l.TAD.Axes)
	}
	return text
}

// TypeText is like "float32[297 64]".
func TypeText(dtype string, shape []int) string { return dtype + fmt.Sprint(shape) }

// BodyName says which of the step's bodies the i-th is.
func (s Step) BodyName(i int) string {
	if s.Routine == "If" {
		return [...]string{"then", "else"}[i]
	}
	return [...]string{"body", "cond"}[i]
}

// BodyPrefix is what comes between the step's number and that of a step in its i-th body.
func (s Step) BodyPrefix(i int) string {
	if len(s.Bodies) == 1 {
		return ""
	}
	return s.BodyName(i) + "."
}
