package browsertest

import "github.com/chromedp/chromedp"

func readTheSummary(p page) {
	p.expect("#slowest", "Slowest layer")
	p.expect("#slowest .meter", "%")
	p.expect("#strip", "GFLOP/s", "GB/s")
	p.expect("#by-op", "Conv", "MatMul", "batch\u00a0=\u00a02", "int8", "channels last", "transposes", "Winograd")
	p.expect("#by-scope", "block0…7×8", "head")

	p.click("#by-scope button", "block0…7")
	p.expect("#details .ranking", "Winograd 1/3", "Winograd 2/3", "Winograd 3/3")
	p.expect("#strip .selected", "")
	p.click("#details .ranking button", "Winograd 2/3")
	p.expect("#details", "of the time", "arithmetic", "bandwidth")

	p.click("#show-steps", "")
	p.expect(".card.selected:focus", "Winograd 2/3")
	p.press("]")
	p.expect(".card", "block0…7×8", "transposes to channels last", "int8 weights")
}

func readTheBodies(p page) {
	p.press("]")
	p.expect(".card.header.body", "body · 20 trips", "then · not taken", "else · taken", "body · 3 trips")
	p.do(chromedp.Evaluate[chromedp.Void](`document.querySelector("#details .facts p button").click()`))
	p.expect("#details h2", "Scan")
	p.press("n")
	p.expect("#details", "In step", "20 trips", "moved each time")
	p.expect("#timeline .selected", "")
	p.await(`/^#step=\d+\.0&view=plan$/.test(location.hash)`)
}
