package browsertest

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

func TestPage(t *testing.T) {
	b := startBrowser(t)
	for _, c := range []struct {
		name, page, fragment string
		test                 func(page)
	}{
		{"a click shows a step", "example", "view=plan", clickAStep},
		{"a link shows a step", "example", "step=1", func(p page) { p.expect("#details h2 .badge", "1") }},
		{"a scope folds", "example", "view=plan", foldAScope},
		{"the keyboard is enough", "example", "view=plan", useTheKeyboard},
		{"it pans and zooms", "small", "", panAndZoom},
		{"search unfolds what it finds", "large", "view=plan", searchALargePlan},
		{"the graph's nodes lie in their steps", "small", "", showTheGraph},
		{"names stay text", "awkward", "view=plan", readAwkwardNames},
		{"every step and node has details", "example", "view=plan", visitEverything},
		{"so do routines and odd shapes", "assorted", "view=plan", visitEverything},
		{"and the steps of a GPU", "streams", "view=plan", func(p page) { p.expect("#timeline", "stream 0"); visitEverything(p) }},
		{"nothing overlaps", "medium", "view=plan", checkEveryFolding},
		{"nothing overlaps in a large plan", "large", "view=plan", checkEveryFolding},
		{"a plan with no scopes folds too", "flat", "view=plan", func(p page) { p.expect(".card.folded", "steps 0 …"); checkEveryFolding(p) }},
		{"an empty plan says so", "empty", "", func(p page) {
			p.press("g][0nsm" + kb.Escape + kb.ArrowDown)
			p.expect("#details", "no steps")
		}},

		{"a composite has its op and its steps", "example", "view=graph", clickComposites},
		{"the graph opens at the selected step", "example", "step=2", switchToTheGraph},
		{"the peak lists its buffers", "example", "view=plan", clickThePeak},
		{"only a step's own buffers are lit", "assorted", "view=plan", lightBuffers},
		{"the address holds the step, view and theme", "example", "view=plan", reloadTheAddress},
		{"a link to no step says so", "example", "step=999", followABadLink},
		{"keys reach buffers, and the focus follows", "example", "view=plan", followTheFocus},
		{"the graph is searched by loop kind", "small", "view=graph", searchByLoopKind},
		{"unfolding keeps the selection", "example", "step=0", unfoldWhileSelected},
		{"a small plan fills the view", "small", "", fillTheView},
		{"each reason names its choice", "example", "step=0", func(p page) { p.expect(".reasons dt", "Ends here", "MatMul loop", "Vectors") }},

		{"a model opens on its summary", "convolutions", "", readTheSummary},
		{"all of it has details", "convolutions", "", visitEverything},
		{"bodies show their steps and trips", "control", "view=plan", readTheBodies},
		{"bodies have details", "control", "view=plan", func(p page) { visitEverything(p); checkEveryFolding(p) }},
		{"so do those that have not run", "control unrun", "", visitEverything},
		{"a padded length shows", "padded", "view=summary", func(p page) { p.expect("#summary", "120 at run time, padded to 128") }},
		{"a summary needs no times", "flat", "", func(p page) { p.expect("#summary", "Largest layer", "Bytes by op", "No step has a scope") }},
	} {
		t.Run(c.name, func(t *testing.T) { c.test(b.open(t, c.page, c.fragment)) })
	}
}

// expect checks that each text is in some element that the selector matches.
func (p page) expect(selector string, wanted ...string) {
	p.Helper()
	texts := p.texts(selector)
	for _, want := range wanted {
		if !slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(text, want) }) {
			p.Errorf("no %s holds %q among %.300q", selector, want, texts)
		}
	}
}

func clickAStep(p page) {
	p.expect("#details", "Where the time went")
	p.click(".card.step", "Linear Relu")
	p.expect("#details", "main.go:", "GFLOP/s", "float32[256 784]", "strides [784 1]", "TADs", "Generated code")
	p.expect("#timeline .selected", "")
	p.expect("#memory", "peak")
	if p.count(".reasons dd") < 2 || p.count(".drawings rect") < 10 || len(p.texts("#details pre")[0]) < 100 {
		p.Errorf("reasons, drawings or code are missing from %q", p.texts("#details"))
	}
}

func foldAScope(p page) {
	p.press("]")
	steps := p.count(".card.step")
	p.click(".card.header", "grad")
	p.expect(".card.folded", "grad")
	if left := p.count(".card.step"); left >= steps {
		p.Errorf("%d of %d steps still show", left, steps)
	}
	p.click(".card.folded", "grad")
	if got := p.count(".card.step"); got != steps {
		p.Errorf("%d of %d steps came back", got, steps)
	}
}

func useTheKeyboard(p page) {
	p.tabTo(".card")
	p.expect(".card:focus", "images")
	p.press(kb.ArrowDown + kb.Enter)
	p.expect("#details h2", "Linear Relu")
	p.press("n")
	p.expect("#details h2 .badge", "1")
	p.press(kb.Escape)
	p.expect("#details", "Where the time went")

	const ground = `getComputedStyle(document.body).backgroundColor`
	before := evaluate[string](p, ground)
	if p.press("t"); evaluate[string](p, ground) == before {
		p.Errorf("both themes are %s", before)
	}
	p.press("/")
	p.expect("#search:focus", "")
}

func panAndZoom(p page) {
	before := p.find(".card", "points")
	x, y := before.X+20, before.Y+20
	p.do(chromedp.DragAndDropXY(x, y, x+60, y+30))
	if after := p.find(".card", "points"); math.Abs(after.X-before.X-60) > 1 || math.Abs(after.Y-before.Y-30) > 1 {
		p.Errorf("a drag moved %v to %v", before, after)
	}
	p.expect("#details h2", "Sub Abs Sum") // a drag is no click
	p.click("#zoom-in", "")
	if after := p.find(".card", "points"); after.Width <= before.Width {
		p.Errorf("zooming in turned %v into %v", before, after)
	}
	if p.press("0"); p.find(".card", "points") != before {
		p.Error("fitting did not restore the view")
	}
}

func searchALargePlan(p page) {
	if cards := p.count(".card"); cards > 40 {
		p.Errorf("the page opens with %d cards", cards)
	}
	p.click("#search", "")
	p.press("SOFTMAX block7")
	p.expect(".card.folded.matched", "block")
	p.press(kb.Enter)
	p.expect("#matches", "1 of ")
	p.expect("#details", "block7/attention")
	card, stage := p.find(".card.selected", "Softmax"), p.find("#stage", "")
	if card.Y < stage.Y || card.Y+card.Height > stage.Y+stage.Height || card.X < 0 || card.X+card.Width > stage.Width {
		p.Errorf("the match at %v is off the stage %v", card, stage)
	}
	p.press("zzz")
	p.expect("#details", "Nothing found")
}

func showTheGraph(p page) {
	p.click("#show-nodes", "")
	frame := p.find(".frame.fused", "")
	for title, wantInside := range map[string]bool{"points": false, "centre": false, "Sub": true, "Abs": true, "distance": true} {
		if card := p.find(".card.node", title); (card.Y > frame.Y && card.Y < frame.Y+frame.Height) != wantInside {
			p.Errorf("%s is at %v, and the step at %v", title, card, frame)
		}
	}
	p.click(".card.node", "Abs")
	p.expect("#details", "float32[4096 64]", "samples_test.go:", "Computed in")
}

func readAwkwardNames(p page) {
	names := []string{`say "hi"`, `two\nlines`, "<b>bold<b> & &amp;", "</script><script>console.error('ran')</script>", "<!--", "重み", "وزن"}
	for _, keys := range []string{"]", "g]"} {
		p.press(keys)
		p.expect(".card .title", names...)
	}
	visitEverything(p)
	if p.count("script") != 2 {
		p.Error("a name became a script")
	}
}

// visitEverything relies on the page's failing its test if it throws.
func visitEverything(p page) {
	for range 2 {
		p.press("g]")
		broken := evaluate[[]string](p, `[...document.querySelectorAll(".card:not([aria-expanded]), .block, #summary button")].flatMap((element) => {
			if (element.isConnected) element.click();
			const text = document.getElementById("details").innerHTML;
			return /undefined|NaN|null|false/.test(text.replace(/<pre.*/s, "")) || !text.includes("<h2") ? [text] : [];
		})`)
		if len(broken) > 0 {
			p.Errorf("broken details: %s", broken[0])
		}
	}
}

// checkEveryFolding looks at both diagrams as they open, folded and unfolded.
func checkEveryFolding(p page) {
	for _, keys := range []string{"0", "[", "]", "g", "]"} {
		p.press(keys)
		faults := evaluate[[]string](p, `(() => {
			const boxes = [...document.querySelectorAll(".card:not(.header)")].map(({ style, textContent }) => {
				const [x, y, width, height] = ["left", "top", "width", "height"].map((side) => parseFloat(style[side]));
				return { x, y, right: x + width, bottom: y + height, textContent };
			});
			const meets = (a, b) => a.x < b.right && b.x < a.right && a.y < b.bottom && b.y < a.bottom;
			const path = document.querySelector(".arrows .lines").getAttribute("d");
			const lanes = [...path.matchAll(/M([-\d.]+) ([-\d.]+)V([-\d.]+)/g)].map(([, x, y, end]) => ({ x: +x, right: +x, y: +y, bottom: +end }));
			return [
				...(/NaN|undefined/.test(path) || lanes.some((lane) => lane.bottom < lane.y) ? ["an arrow is broken"] : []),
				...boxes.filter((a) => !(a.right > 0) || boxes.some((b) => a !== b && meets(a, b)) || lanes.some((lane) => meets(a, lane))).map((a) => a.textContent),
			];
		})()`)
		if len(faults) > 0 {
			p.Errorf("after %q, cards overlap each other or an arrow: %.200q", keys, faults[:min(len(faults), 3)])
		}
	}
}
