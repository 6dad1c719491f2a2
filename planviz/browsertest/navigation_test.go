package browsertest

import (
	"slices"
	"strings"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

func clickComposites(p page) {
	for _, op := range []string{"Relu", "CrossEntropy"} {
		p.do(chromedp.Evaluate[chromedp.Void](`[...document.querySelectorAll(".card.node")].find((e) => e.title === "` + op + `").click()`))
		p.expect("#details h2", op)
		p.expect("#details .ranking button", op)
		if text := p.texts("#details")[0]; strings.Contains(text, "Identity") {
			p.Errorf("%s has the details %q", op, text)
		}
	}
}

func switchToTheGraph(p page) {
	for range 4 {
		step, nodes := p.texts("#details h2 .badge")[0], p.count("#details .chips button")
		p.press("g")
		if p.count(".card.related.node") == 0 || p.count(".card.selected:focus") != 1 || nodes == 0 {
			p.Errorf("at step %s, the focus is on %q", step, p.texts(":focus"))
		}
		p.press("g")
		p.expect(".card.step:focus .badge", step)
		p.press("n")
	}
}

func clickThePeak(p page) {
	p.click(".peak-label", "peak")
	p.expect("#details h2", "Memory peak")
	sizes := evaluate[[]float64](p, `[...document.querySelectorAll(".alive td:first-child")].map(({ textContent }) =>
		parseFloat(textContent) * 1024 ** (1 + "KM".indexOf(textContent.at(-3))))`)
	if slices.Reverse(sizes); len(sizes) < 2 || !slices.IsSorted(sizes) || p.count("#memory .selected") != len(sizes) {
		p.Errorf("the sizes are %v backwards, and %d buffers are lit", sizes, p.count("#memory .selected"))
	}
	link := p.texts(".alive td:nth-child(3) button")[0]
	p.click(".alive button", link)
	p.expect("#details h2 .badge", strings.Fields(link)[1])
}

func lightBuffers(p page) {
	const colours = `[...document.querySelectorAll("#memory .block")].map((e) => getComputedStyle(e).backgroundColor)`
	lit, sawNone := evaluate[[]string](p, colours), false
	for range p.count(".card.step") {
		p.press("n")
		want, got := strings.Count(strings.Join(p.texts("#details td.name"), ""), "temporary"), 0
		for i, colour := range evaluate[[]string](p, colours) {
			if colour == lit[i] {
				got++
			}
		}
		if sawNone = sawNone || want == 0; got > want || (got == 0) != (want == 0) {
			p.Errorf("%q has %d temporaries, and %d are lit", p.texts("#details h2"), want, got)
		}
	}
	if !sawNone {
		p.Error("every step has a temporary")
	}
}

func reloadTheAddress(p page) {
	const look = `[getComputedStyle(document.body).backgroundColor, document.querySelector("[aria-pressed=true]").id, document.querySelector("#details h2").textContent]`
	p.press("nnngt")
	before := evaluate[[]string](p, look)
	p.await(`location.hash.startsWith("#step=2&view=graph&theme=")`)
	p.do(chromedp.Reload())
	if after := evaluate[[]string](p, look); !slices.Equal(after, before) {
		p.Errorf("reloading turned %q into %q", before, after)
	}
}

func followABadLink(p page) {
	p.expect("#notice", "no step 999")
	for _, fragment := range []string{"step=-1", "step=length", "node=99999", "buffer=", "group=0"} {
		p.do(chromedp.Evaluate[chromedp.Void](`location.hash = "` + fragment + `"`))
		p.await(`document.getElementById("notice").textContent.includes(%q)`, "no "+strings.Replace(fragment, "=", " ", 1))
	}
	if p.press("n"); p.count("#notice:empty") != 1 {
		p.Error("the message outlasts a selection")
	}
}

func followTheFocus(p page) {
	p.press("nn")
	p.expect(".card:focus .badge", "1")
	p.tabTo("#memory .block")
	seen := map[box]bool{}
	p.press(strings.Repeat(kb.ArrowLeft, p.count("#memory .block")))
	for range p.count("#memory .block") {
		seen[p.find(":focus", "")] = true
		p.press(kb.ArrowRight)
	}
	p.press(kb.Enter)
	p.expect("#details", "temporary buffer")
	if len(seen) != p.count("#memory .block") || p.count("#memory .selected:focus") != 1 {
		p.Errorf("the arrows reached %d of %d buffers", len(seen), p.count("#memory .block"))
	}
	p.press("m")
	p.tabTo(".alive button")
	p.press(kb.Enter)
	p.expect("#details:focus", "temporary buffer")
}

func searchByLoopKind(p page) {
	kind := strings.Fields(p.texts("#details h3")[0])[0]
	p.click("#search", "")
	p.press(kind)
	if got := p.texts(".card.matched .title"); !slices.Equal(got, []string{"Sub", "Abs", "distance"}) {
		p.Errorf("%s matches %q", kind, got)
	}
}

func unfoldWhileSelected(p page) {
	p.press("[")
	p.click(".card.folded", "grad")
	p.expect(".card.header", "grad")
	p.expect("#details h2", "Linear Relu")
	p.expect(".card.selected", "Linear Relu")
}

func fillTheView(p page) {
	p.do(chromedp.EmulateViewport(1280, 720), chromedp.Reload())
	top, bottom, stage := p.find(".card", "points"), p.find(".card.output", ""), p.find("#stage", "")
	if top.Y < stage.Y || bottom.Y+bottom.Height > stage.Y+stage.Height || bottom.Y+bottom.Height-top.Y < 0.75*stage.Height {
		p.Errorf("the plan runs from %v to %v on the stage %v", top, bottom, stage)
	}
}
