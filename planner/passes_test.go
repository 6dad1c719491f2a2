package planner_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/tadpole/tadpole/internal/testing/expect"
	"github.com/tadpole/tadpole/planner"
	"github.com/tadpole/tadpole/tensor"
)

// docs/architecture.md follows this graph through the passes, and must quote what they really print.
func TestTheArchitecturePageQuotesThePasses(t *testing.T) {
	s := newSketch()
	x, w := s.floats(2, 6, 4), s.variable("w", 4, 3)
	bias := s.Const(tensor.Of([]float32{1, 2, 3})).Log()
	h := x.MatMul(w).Add(bias).Named("h")
	_, p := s.plan(t, h.Sub(h.Max(-1).Unsqueeze(-1)).Named("y"))
	var printed strings.Builder
	expect.Success(t, p.WritePasses(t.Context(), &printed))

	page, err := os.ReadFile("../docs/architecture.md")
	expect.Success(t, err)
	quotes := regexp.MustCompile("(?s)```text\n(== .*?)```").FindAllStringSubmatch(strings.ReplaceAll(string(page), "\r", ""), -1)
	if len(quotes) != 6 {
		t.Errorf("the page quotes %d passes of 6:\n%s", len(quotes), &printed)
	}
	for _, quote := range quotes {
		if !strings.Contains(printed.String(), quote[1]+"\n") {
			t.Fatalf("the page has\n%s\nand the passes print\n%s", quote[1], &printed)
		}
	}
}

func TestOnlyAProgramsPlanHasPasses(t *testing.T) {
	if err := new(planner.Plan).WritePasses(t.Context(), new(strings.Builder)); err == nil {
		t.Error("the zero plan has passes")
	}
}
