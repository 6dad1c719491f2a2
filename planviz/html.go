package planviz

import (
	"bytes"
	"embed"
	"fmt"
	"html/template"
	"io"
	"io/fs"
	"strings"

	"github.com/tadpole/tadpole/internal/report"
	"github.com/tadpole/tadpole/internal/units"
	"github.com/tadpole/tadpole/planner"
)

// The page's limits, which keep it quick to write and to open.
const (
	maxGraphNodes = 20_000
	maxPageNodes  = 200_000
	maxCodeBytes  = 8 << 20
)

// WriteHTML writes one interactive page, which needs no network or server. It shows the steps, the graph's nodes
// within them, the reasons for each choice, the generated code, the buffers' lifetimes and any profile.
// It holds names, source lines, code and scalar constants, but no other tensor's values.
//
// A profile's rates are shown as shares of the device's peak. To find that, the first such page for a device runs
// a large product and a sum of 256 MiB on it, for a fraction of a second.
//
// Large plans open on a summary, and folded. Past 20,000 nodes the page draws only the steps, and past 8 MiB of
// generated code it leaves the rest out; it says so in both cases. A plan of more than 200,000 nodes is an error.
func WriteHTML(w io.Writer, p *planner.Plan) error { return write(w, p, "HTML", subject.html) }

//go:embed page
var pageFiles embed.FS

// pageData is what the page's scripts are given.
type pageData struct {
	Plan     *report.Plan `json:"plan"`
	Captions []caption    `json:"captions"`
	Listed   []listedStep `json:"listed"`
	Track    string       `json:"track"`
	Scopes   *scope       `json:"scopes"`
	Peak     *peak        `json:"peak"`
	Steps    *diagram     `json:"steps"`
	Nodes    *diagram     `json:"nodes"`
	// Listings holds each distinct text of generated code, and Listing the place in it of each step's.
	Listings []string `json:"listings"`
	Listing  []int    `json:"listing"`
	Notice   string   `json:"notice"`
}

// peak is a plan.Peak.
type peak struct {
	GFlopPerS float64 `json:"gflopPerSecond"`
	GBPerS    float64 `json:"gbPerSecond"`
}

func (s subject) html() ([]byte, error) {
	data, err := s.pageData()
	if err != nil {
		return nil, err
	}
	page, err := template.ParseFS(pageFiles, "page/page.html")
	if err != nil {
		return nil, err
	}
	styles, err := concatenated("page/*.css")
	if err != nil {
		return nil, err
	}
	scripts, err := concatenated("page/*.js")
	if err != nil {
		return nil, err
	}
	var document bytes.Buffer
	err = page.Execute(&document, struct {
		Headline string
		Styles   template.CSS
		Scripts  template.JS
		Data     *pageData
	}{s.headline, template.CSS(styles), template.JS(scripts), data})
	return document.Bytes(), err
}

// concatenated joins the embedded files that match a pattern. None may depend on the order.
func concatenated(pattern string) (string, error) {
	names, err := fs.Glob(pageFiles, pattern)
	if err != nil {
		return "", err
	}
	var all strings.Builder
	for _, name := range names {
		text, err := pageFiles.ReadFile(name)
		if err != nil {
			return "", err
		}
		all.Write(text)
	}
	return all.String(), nil
}

func (s subject) pageData() (*pageData, error) {
	if len(s.Nodes) > maxPageNodes {
		return nil, fmt.Errorf("the plan has %d nodes, and a page holds at most %d; the other formats have no limit",
			len(s.Nodes), maxPageNodes)
	}
	data := &pageData{
		Plan: s.Plan, Captions: make([]caption, len(s.Steps)), Listed: s.listed, Track: s.trackNoun(),
		Scopes: s.scopes.folded(), Steps: s.stepDiagram(),
	}
	if profile := s.record.Profile; profile != nil && profile.Peak != nil {
		if rates, err := profile.Peak(); err == nil {
			data.Peak = new(peak(rates))
		} else {
			data.Notice = "The device's peak rates could not be measured: " + err.Error()
		}
	}
	for i, step := range s.Steps {
		data.Captions[i] = s.caption(step)
	}
	data.Listings, data.Listing = s.listings(maxCodeBytes)
	data.Steps.layOut()
	if len(s.Nodes) > maxGraphNodes {
		data.Notice = fmt.Sprintf("Past %d nodes, only the plan's steps are drawn.", maxGraphNodes)
		return data, nil
	}
	data.Nodes = s.nodeDiagram()
	data.Nodes.layOut()
	return data, nil
}

// listings stops asking for code once the distinct texts fill the budget.
func (s subject) listings(budget int) (texts []string, ofStep []int) {
	places, size := map[string]int{}, 0
	for _, step := range s.listed {
		text := "This step calls a routine, and has no generated code."
		switch source := step.record.Placement.Source; {
		case source == nil:
		case size >= budget:
			text = "Left out: the page already holds " + units.Bytes(int64(budget)) + " of generated code."
		default:
			text = source()
		}
		if _, found := places[text]; !found {
			places[text], texts, size = len(texts), append(texts, text), size+len(text)
		}
		ofStep = append(ofStep, places[text])
	}
	return texts, ofStep
}
