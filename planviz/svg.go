package planviz

import (
	"fmt"
	"html"
	"io"
	"slices"
	"strings"

	"github.com/tadpole/tadpole/planner"
)

// These keep a still picture readable.
const (
	maxSVGCards    = 120
	maxArrowLength = 600
)

// The measures of a still picture, in pixels.
const (
	svgMargin   = 24
	lineHeight  = 14
	rowGap      = 34
	laneWidth   = 12
	clearance   = 20
	arrowLength = 7
)

// WriteSVG writes a picture of the steps, feeds and results. If there are more than 120, or many long arrows,
// scopes and runs of steps are folded, and the heading says so.
func WriteSVG(w io.Writer, p *planner.Plan) error { return write(w, p, "SVG", subject.svg) }

func (s subject) svg() ([]byte, error) {
	d := s.stepDiagram()
	v := d.view(maxSVGCards)
	for cards := maxSVGCards; cards > 0 && v.arrowLength() > maxArrowLength; cards = cards * 3 / 4 {
		v = d.view(cards)
	}
	heading, labels := s.heading(v), map[*card]label{}
	for _, c := range v.shown {
		labels[c] = s.label(c)
		c.Width = labels[c].width()
	}
	var body strings.Builder
	width, height := heading.width(), heading.height()
	heading.write(&body, width/2, 0)
	if len(v.shown) > 0 {
		cardsWidth, bottom := drawLevel(&body, v.level(), labels, height+lineHeight)
		width, height = max(width, cardsWidth), bottom
	}
	width, height = width+2*svgMargin, height+2*svgMargin
	return fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" `+
		`font-family="%s, sans-serif" text-anchor="middle">`+"\n"+
		`<rect width="100%%" height="100%%" fill="white"/>`+"\n"+`<g transform="translate(%[4]d %[4]d)">`+"\n%s</g>\n</svg>\n",
		width, height, font, svgMargin, &body), nil
}

// drawLevel writes cards and their arrows from a height down, and returns how far they reach.
func drawLevel(out *strings.Builder, l *level, labels map[*card]label, top int) (width, bottom int) {
	l.chooseRows()
	g := l.grid()
	rows, bends := g.assignColumns()
	xs, width := g.space(rows, bends)
	heights, tops := make([]int, len(rows)), make([]int, len(rows))
	for _, c := range l.cards {
		heights[c.Row] = max(heights[c.Row], labels[c].height())
	}
	for row, height := range heights {
		tops[row], top = top, top+height+rowGap
	}

	// Lines run through whole rows, behind the cards.
	var lines, heads strings.Builder
	for _, cell := range g.cells {
		x, y := xs[*cell.column], tops[cell.row]
		if cell.width == 0 || len(cell.below) > 0 {
			fmt.Fprintf(&lines, "M%d %dv%d", x, y, heights[cell.row])
		}
		for _, upper := range cell.above {
			from, bend := xs[*g.cells[upper].column], y-rowGap/2-arrowLength/2
			fmt.Fprintf(&lines, "M%[1]d %[2]dC%[1]d %[3]d %[4]d %[3]d %[4]d %[5]dV%[6]d", from, y-rowGap, bend, x, y-arrowLength, y)
		}
		if cell.width > 0 && len(cell.above) > 0 {
			fmt.Fprintf(&heads, "M%d %dl-4 -%dh8z", x, y, arrowLength)
		}
	}
	fmt.Fprintf(out, `<path d="%s" fill="none" stroke="%[3]s"/><path d="%[2]s" fill="%[3]s"/>`+"\n", &lines, &heads, arrowColour)
	for _, c := range l.cards {
		label, x, y := labels[c], xs[c.Column], tops[c.Row]
		out.WriteString(`<g class="node">`)
		offsets := []int{0}
		if c.isGroup() { // which looks like a stack
			offsets = []int{4, 0}
		}
		for _, offset := range offsets {
			fmt.Fprintf(out, `<rect x="%d" y="%d" width="%d" height="%d" rx="8" stroke="%s" fill="%s"/>`,
				x-c.Width/2+offset, y+offset, c.Width, label.height(), label.outline, label.fill)
		}
		label.write(out, x, y)
		out.WriteString("</g>\n")
	}
	return width, top - rowGap
}

// space returns each column's x, in the least width that keeps the rows' order. The page does the same as it unfolds.
func (g *grid) space(rows [][]int, bends [][2]int) (xs []int, width int) {
	type neighbour struct{ column, gap int }
	count := len(g.cells) // at least as many as there are columns
	reaches, lefts, rights, linked := make([]int, count), make([][]neighbour, count), make([][]neighbour, count), make([][]int, count)
	reach := func(i int) int { return max(g.cells[i].width+clearance*min(g.cells[i].width, 1), laneWidth) / 2 }
	for _, row := range rows {
		for place, i := range row {
			column := *g.cells[i].column
			if reaches[column] = max(reaches[column], reach(i)); place > 0 {
				left, gap := *g.cells[row[place-1]].column, reach(row[place-1])+reach(i)
				lefts[column], rights[left] = append(lefts[column], neighbour{left, gap}), append(rights[left], neighbour{column, gap})
			}
		}
	}
	for _, bend := range bends {
		linked[bend[0]], linked[bend[1]] = append(linked[bend[0]], bend[1]), append(linked[bend[1]], bend[0])
	}

	xs = make([]int, count)
	least := func(column int) int {
		x := reaches[column]
		for _, left := range lefts[column] {
			x = max(x, xs[left.column]+left.gap)
		}
		return x
	}
	for column := range xs {
		xs[column] = least(column)
		width = max(width, xs[column]+reaches[column])
	}
	// Columns with room to spare slide towards those that they have arrows to.
	const sweeps = 12
	for range sweeps {
		for column, others := range slices.Backward(linked) {
			most, total := width-reaches[column], 0
			for _, right := range rights[column] {
				most = min(most, xs[right.column]-right.gap)
			}
			for _, other := range others {
				total += xs[other]
			}
			xs[column] = min(max(total/max(len(others), 1), least(column)), most)
		}
	}
	return xs, width
}

// width is a guess, since the viewer chooses the font.
func (l label) width() int {
	const titleRune, detailRune, firstWideRune = 7.4, 5.6, 0x1100
	measure := func(text string, perRune float64) (width float64) {
		for _, r := range text {
			if width += perRune; r >= firstWideRune {
				width += perRune
			}
		}
		return width
	}
	widest := measure(l.title, titleRune)
	for _, detail := range l.details {
		widest = max(widest, measure(detail, detailRune))
	}
	return int(widest) + padding
}

func (l label) height() int { return (len(l.details) + 2) * lineHeight }

func (l label) write(out *strings.Builder, centre, top int) {
	y := top + lineHeight + 4
	fmt.Fprintf(out, `<text x="%d" y="%d" font-size="12" font-weight="bold">%s</text>`, centre, y, html.EscapeString(l.title))
	for _, detail := range l.details {
		y += lineHeight
		fmt.Fprintf(out, `<text x="%d" y="%d" font-size="10" fill="%s">%s</text>`, centre, y, faint, html.EscapeString(detail))
	}
}
