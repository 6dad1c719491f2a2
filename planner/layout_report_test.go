package planner_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/tadpole/tadpole/graph"
	"github.com/tadpole/tadpole/internal/report"
	"github.com/tadpole/tadpole/tensor"
)

func TestAPlanShowsLayoutsTransposesAndWinogradsSteps(t *testing.T) {
	const side = 64 // for the channels too, so that the shape alone cannot tell the layout
	s := newSketch()
	kernel := s.Const(tensor.Of(make([]float32, side*side*9), side, side, 3, 3))
	y := s.floats(1, side, side, side).Conv(kernel, &graph.ConvOptions{Same: true}).Relu().Named("features")
	_, p := s.plan(t, y.Conv(s.floats(32, side, 1, 1), nil))
	facts := factsOf(t, p)

	var phases, transposes []string
	for _, step := range facts.Steps {
		phases = append(phases, step.Phases...)
		if step.Transposes != "" {
			transposes = append(transposes, step.Transposes)
		}
	}
	wantPhases := []string{"padding", "Winograd 1/3: input transform", "Winograd 2/3: products", "Winograd 3/3: output transform"}
	if !slices.Equal(slices.Compact(phases), wantPhases) || !slices.Equal(transposes, []string{"to channels last", "from channels last"}) ||
		!strings.Contains(p.String(), wantPhases[2]) {
		t.Errorf("got the phases %q and the transposes %q in\n%s", phases, transposes, p)
	}
	if !slices.ContainsFunc(facts.Buffers, func(b report.Buffer) bool {
		return b.Layout == "channels last" && slices.Equal(b.Strides, []int{side * side * side, 1, side * side, side})
	}) {
		t.Errorf("no buffer lies channels last: %+v", facts.Buffers)
	}
}

func TestEachReasonNamesItsChoice(t *testing.T) {
	s := newSketch()
	_, p := s.plan(t, s.floats(100, 64).Sum(0))
	var got []string
	for _, reason := range factsOf(t, p).Steps[0].Reasons {
		got = append(got, reason.Choice+": "+reason.Text)
	}
	if len(got) != 3 || got[0] != "fusion: its result is an output" || !strings.HasPrefix(got[1], "kind: the axes") ||
		!strings.HasPrefix(got[2], "vectors: vectors run across") {
		t.Errorf("got %q", got)
	}
}
