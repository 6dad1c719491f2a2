package planviz

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tadpole/tadpole/internal/plan"
)

func TestOnlyLayersThatDoTheSameWorkFold(t *testing.T) {
	s := newSample()
	x := s.matrix("x", 16, 32)
	for i, width := range []int{64, 32, 32, 32} {
		x = s.dense(fmt.Sprint("fc", i+8), x, width).Tanh()
	}
	subject := subjectOf(s.fetch(s.dense("head", x, 32)).plan(t))
	var got []string
	for _, sc := range subject.scopes.folded().Children {
		got = append(got, fmt.Sprint(sc.Title, " ", sc.Copies, " ", len(sc.Steps)))
	}
	if want := []string{"fc8 0 1", "fc9…11 3 3", "head 0 1"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestRepeatedLayersAreOneCard(t *testing.T) {
	cards := subjectOf(transformer(5, false).plan(t)).stepDiagram().Root.Children
	if !slices.ContainsFunc(cards, func(c *card) bool { return c.Title == "block0…4" && c.Ref == 5 && len(c.Children) == 5 }) {
		t.Errorf("none of %d cards holds the five blocks", len(cards))
	}
}

func TestOnlyAProfilesPageHasThePeak(t *testing.T) {
	if peak := dataOf(t, render(t, WriteHTML, distances().plan(t))).Peak; peak != nil {
		t.Errorf("a plan with no times has the peak %v", peak)
	}
	s := subjectOf(distances().profile(t))
	data, err := s.pageData()
	must(t, err)
	if data.Peak == nil || !(data.Peak.GFlopPerS > 0 && data.Peak.GBPerS > 0) {
		t.Errorf("got the peak %v, and the notice %q", data.Peak, data.Notice)
	}
	s.record.Profile.Peak = func() (plan.Peak, error) { return plan.Peak{}, errors.New("no memory") }
	if data, err = s.pageData(); err != nil || data.Peak != nil || !strings.Contains(data.Notice, "no memory") {
		t.Errorf("when measuring fails, got %v and the notice %q", err, data.Notice)
	}
}
