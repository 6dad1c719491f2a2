package planviz

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tadpole/tadpole/internal/report"
	"github.com/tadpole/tadpole/planner"
)

var pages = flag.String("pages", "", "write sample pages to this `folder`, for the browser test or to look at")

// dataOf returns what a page gives its scripts.
func dataOf(t *testing.T, page []byte) (data pageData) {
	t.Helper()
	_, rest, _ := bytes.Cut(page, []byte(`<script id="data" type="application/json">`))
	text, _, _ := bytes.Cut(rest, []byte("</script>"))
	must(t, json.Unmarshal(text, &data))
	return data
}

func TestAPageHoldsThePlanItWasGiven(t *testing.T) {
	for name, p := range map[string]*planner.Plan{
		"small": distances().plan(t), "medium": transformer(2, false).profile(t), "large": transformer(12, true).profile(t),
		"flat": chain(666).plan(t), "awkward": awkward().profile(t), "empty": new(planner.Plan),
		"assorted": assorted().profile(t), "streams": onStreams(assorted().profile(t)), "convolutions": convolutions().profile(t),
		"control": control().profile(t), "control unrun": control().plan(t), "padded": padded().profile(t),
	} {
		page := render(t, WriteHTML, p)
		got, err := json.Marshal(dataOf(t, page).Plan)
		must(t, err)
		want, err := json.Marshal(p)
		must(t, err)
		if !bytes.Equal(got, want) && name != "awkward" && !strings.HasPrefix(name, "control") { // spelled out, and flattened
			t.Errorf("%s: the page's facts are not those of the plan's JSON", name)
		}
		if *pages != "" {
			must(t, os.MkdirAll(*pages, 0o777))
			must(t, os.WriteFile(filepath.Join(*pages, name+".html"), page, 0o666))
		}
	}
}

func TestAPageShowsEachStepsOwnCode(t *testing.T) {
	p := transformer(1, false).plan(t)
	data := dataOf(t, render(t, WriteHTML, p))
	for i, step := range subjectOf(p).record.Steps {
		if got := data.Listings[data.Listing[i]]; got == "" || got != step.Placement.Source() {
			t.Errorf("step %d shows the code %q", i, got)
		}
	}
}

func TestCodePastTheBudgetIsLeftOutAndSaysSo(t *testing.T) {
	texts, ofStep := subjectOf(transformer(1, false).plan(t)).listings(1)
	if len(texts) != 2 || ofStep[0] != 0 || !strings.HasPrefix(texts[ofStep[1]], "Left out") {
		t.Errorf("got %d listings, for the steps %v", len(texts), ofStep)
	}
}

func TestAPageRefersToNothingOutsideIt(t *testing.T) {
	page := render(t, WriteHTML, distances().plan(t))
	for _, reference := range regexp.MustCompile(`https?:[^"]*|(src|href)="[^"]*"|url\(|@import`).FindAllString(string(page), -1) {
		if reference != `href="data:,"` && reference != "http://www.w3.org/2000/svg" {
			t.Errorf("the page has %s", reference)
		}
	}
}

func TestNamesCannotEndTheDataOrStartAScript(t *testing.T) {
	page := render(t, WriteHTML, awkward().plan(t))
	if starts, ends := bytes.Count(page, []byte("<script")), bytes.Count(page, []byte("</script")); starts != 2 || ends != 2 {
		t.Errorf("scripts start %d times and end %d", starts, ends)
	}
	nodes := dataOf(t, page).Plan.Nodes
	for _, name := range shownNames {
		if !slices.ContainsFunc(nodes, func(n report.Node) bool { return n.Name == name }) {
			t.Errorf("no node is named %q", name)
		}
	}
}

func TestPastItsLimitsAPageSaysSo(t *testing.T) {
	s := subjectOf(distances().plan(t))
	s.Nodes = append(s.Nodes, slices.Repeat([]report.Node{{ID: 99}}, maxGraphNodes)...)
	data, err := s.pageData()
	must(t, err)
	if data.Nodes != nil || data.Steps == nil || !strings.Contains(data.Notice, "only the plan's steps") {
		t.Errorf("with %d nodes, the notice is %q", len(s.Nodes), data.Notice)
	}
	s.Nodes = make([]report.Node, maxPageNodes+1)
	if _, err := s.pageData(); err == nil || !strings.Contains(err.Error(), "at most 200000") {
		t.Errorf("with %d nodes, got %v", len(s.Nodes), err)
	}
}

func BenchmarkWrite(b *testing.B) {
	for name, s := range map[string]*sample{"2000 nodes": transformer(12, true), "20000 nodes": transformer(117, true)} {
		p := s.plan(b)
		for _, format := range []string{"HTML", "SVG"} {
			b.Run(format+" of "+name, func(b *testing.B) {
				for b.Loop() {
					b.ReportMetric(float64(len(render(b, writers[format], p)))/1e6, "MB")
				}
			})
		}
	}
}
