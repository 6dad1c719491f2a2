package planviz

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tadpole/tadpole/internal/units"
)

// workColours holds the outline and the fill for each kind of work, as on the page.
var workColours = map[string][2]string{
	"matmul": {"#6d4fe0", "#f1edfe"}, "reduction": {"#0b8f86", "#e4f6f4"}, "elementwise": {"#2374e1", "#e8f1fd"},
	"move": {"#b9770e", "#fcf3e1"}, "check": {"#6f7a8a", "#f0f2f5"}, "host": {"#cc3f7d", "#fdebf3"},
}

const (
	faint       = "#5d6675"
	line        = "#a9b1bd"
	arrowColour = "#8791a0"
	font        = "Helvetica"
)

// A label is how a card looks in DOT and in SVG.
type label struct {
	title         string
	details       []string
	outline, fill string
}

// newLabel leaves out the empty details.
func newLabel(outline, fill, title string, details ...string) label {
	return label{title, slices.DeleteFunc(details, func(detail string) bool { return detail == "" }), outline, fill}
}

func (s subject) heading(v view) label {
	var note string
	if !v.whole {
		note = "Too large to draw whole: the stacked boxes are folded. The HTML page unfolds them."
	}
	title, totals, _ := strings.Cut(s.headline, ": ")
	return newLabel("", "", title, totals, note)
}

func (s subject) label(c *card) label {
	if c.isGroup() {
		return s.foldedLabel(c)
	}
	if c.Kind != stepCard {
		return newLabel(line, "white", brief(c.Title), c.Detail)
	}
	step := s.Steps[c.Ref]
	words, colours := s.caption(step), workColours[step.Work]
	facts := []string{units.Bytes(step.Bytes)}
	if strings.Contains(step.Source, step.Scope+"/") { // an ONNX node's name
		step.Scope = ""
	}
	if step.Time != nil {
		facts = append(facts, units.Duration(step.Time.Elapsed))
	}
	return newLabel(colours[0], colours[1], s.listed[step.ID].Number+"  "+brief(words.Title), words.Note, brief(words.Loop),
		brief(words.Data), brief(step.Scope), brief(step.Source), strings.Join(facts, " · "))
}

func (s subject) foldedLabel(group *card) label {
	const fill = "#f5f6f8"
	count, first, last := 0, math.MaxInt, 0
	var elapsed time.Duration
	group.walk(func(c *card) {
		if c.Kind == stepCard {
			count, first, last = count+1, min(first, c.Ref), max(last, c.Ref)
			if t := s.Steps[c.Ref].Time; t != nil && s.listed[c.Ref].Bodies == nil { // whose steps count themselves
				elapsed += t.Elapsed
			}
		}
	})
	if count == 0 {
		return newLabel(line, fill, "feeds and results")
	}
	facts := []string{units.Count(count, "step")}
	if s.Profile != nil {
		facts = append(facts, units.Duration(elapsed))
	}
	return newLabel(line, fill, cmp.Or(brief(group.Title), fmt.Sprintf("%d … %d", first, last)), strings.Join(facts, " · "))
}

// brief cuts short a name that would make its box absurd.
func brief(text string) string {
	const most = 80
	if runes := []rune(text); len(runes) > most {
		return string(runes[:most]) + "…"
	}
	return text
}
