package planviz

import (
	"bytes"
	"encoding/xml"
	"errors"
	"image"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tadpole/tadpole/planner"
)

// textsOf returns the contents of each text element of a well-formed SVG.
func textsOf(t *testing.T, svg []byte) (texts []string) {
	t.Helper()
	for decoder := xml.NewDecoder(bytes.NewReader(svg)); ; {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return texts
		}
		must(t, err)
		if start, ok := token.(xml.StartElement); ok && start.Name.Local == "text" {
			var text string
			must(t, decoder.DecodeElement(&text, &start))
			texts = append(texts, text)
		}
	}
}

// installedDot runs Graphviz's own program, and fails on a warning too.
func installedDot(t *testing.T, source []byte, format string) []byte {
	t.Helper()
	if _, err := exec.LookPath("dot"); err != nil && os.Getenv("CI") == "" {
		t.Skip("Graphviz is not installed")
	}
	var complaints bytes.Buffer
	command := exec.CommandContext(t.Context(), "dot", "-T"+format)
	command.Stdin, command.Stderr = bytes.NewReader(source), &complaints
	out, err := command.Output()
	if err != nil || complaints.Len() > 0 {
		t.Fatalf("dot: %v\n%s", err, &complaints)
	}
	return out
}

func TestGraphvizFindsEveryStepAndArrow(t *testing.T) {
	for _, p := range []*planner.Plan{new(planner.Plan), distances().plan(t), transformer(1, true).profile(t)} {
		plain := string(installedDot(t, render(t, WriteDOT, p), "plain"))
		s := subjectOf(p)
		if steps, arrows := strings.Count(plain, "\nnode step"), strings.Count(plain, "\nedge "); steps != len(s.Steps) || arrows != len(s.stepDiagram().Arrows) {
			t.Errorf("Graphviz found %d steps and %d arrows in the %s", steps, arrows, s.Headline())
		}
	}
}

func TestArrowsFollowTheData(t *testing.T) {
	got := regexp.MustCompile(`\w+ -> \w+`).FindAllString(string(render(t, WriteDOT, distances().plan(t))), -1)
	if want := []string{"input0 -> step0", "input1 -> step0", "step0 -> output2"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestNamesStayTextInPictures(t *testing.T) {
	p := awkward().plan(t)
	for name, picture := range map[string]func(*testing.T) []byte{
		"SVG": func(t *testing.T) []byte { return render(t, WriteSVG, p) },
		"DOT": func(t *testing.T) []byte { return installedDot(t, render(t, WriteDOT, p), "svg") },
	} {
		t.Run(name, func(t *testing.T) {
			texts := textsOf(t, picture(t))
			for _, want := range shownNames {
				if !slices.Contains(texts, want) {
					t.Errorf("%q is not among %q", want, texts)
				}
			}
		})
	}
}

func TestAnEndlessNameIsCutShort(t *testing.T) {
	s := newSample()
	s.Scope(strings.Repeat("scope/", 5000), func() { s.fetch(s.matrix(strings.Repeat("名", 50_000), 2, 2).Exp()) })
	if svg := render(t, WriteSVG, s.plan(t)); len(svg) > 10_000 || !bytes.Contains(svg, []byte("…")) {
		t.Errorf("the picture has %d bytes", len(svg))
	}
}

func TestALargeSVGFoldsAndSaysSo(t *testing.T) {
	for steps, wantFolded := range map[int]bool{10: false, 100: true} { // the second for its long arrows
		svg := render(t, WriteSVG, chain(steps).plan(t))
		if folded := bytes.Contains(svg, []byte("Too large to draw whole")); folded != wantFolded {
			t.Errorf("with %d steps, folded is %v", steps, folded)
		}
		if cards := bytes.Count(svg, []byte(`class="node"`)); (cards < steps) != wantFolded {
			t.Errorf("%d steps make %d cards", steps, cards)
		}
	}
}

func TestTheCardsOfAnSVGLieApartAndWithinIt(t *testing.T) {
	type rect struct {
		X      int `xml:"x,attr"`
		Y      int `xml:"y,attr"`
		Width  int `xml:"width,attr"`
		Height int `xml:"height,attr"`
	}
	for _, s := range []*sample{transformer(1, true), assorted(), chain(100)} {
		var picture struct {
			rect
			Cards []struct {
				Box rect `xml:"rect"`
			} `xml:"g>g"`
		}
		must(t, xml.Unmarshal(render(t, WriteSVG, s.plan(t)), &picture))
		var boxes []image.Rectangle
		for _, c := range picture.Cards {
			box := image.Rect(c.Box.X, c.Box.Y, c.Box.X+c.Box.Width, c.Box.Y+c.Box.Height)
			if slices.ContainsFunc(boxes, box.Overlaps) || !box.In(image.Rect(0, 0, picture.Width, picture.Height)) {
				t.Errorf("the card at %v overlaps another, or the edge", box)
			}
			boxes = append(boxes, box)
		}
		if len(boxes) < 2 {
			t.Errorf("the picture has %d cards", len(boxes))
		}
	}
}
