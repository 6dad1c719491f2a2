package planner

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tadpole/tadpole/internal/report"
	"github.com/tadpole/tadpole/internal/units"
)

const (
	// textWidth is the room for the line under a step.
	textWidth = 100
	// Longer lists and names are cut short; the JSON has them whole.
	maxLoopsShown = 4
	maxItemsShown = 24
	minOpsShown   = 3
	maxNameShown  = 40
)

// String returns the plan as a table. A step's row has its loop kind, the count and length of its TADs, the bytes
// it moves, its emitter and the user's source line, and its times if the plan came from Program.Profile.
// The line below has the fused ops as the user wrote them, what they write, and how the work is shared among workers or GPU threads.
func (p *Plan) String() string {
	r := report.Of(p.record())
	var text strings.Builder
	text.WriteString(r.Headline() + "\n")
	for _, name := range slices.Sorted(maps.Keys(r.TrueLengths)) {
		if r.TrueLengths[name] != r.Lengths[name] {
			fmt.Fprintf(&text, "%s is %d, padded to %d\n", plain(name), r.TrueLengths[name], r.Lengths[name])
		}
	}
	if len(r.Steps) == 0 {
		return text.String()
	}

	heading := []string{"step", "loop", "TADs", "bytes", "emitter", "source"}
	if r.Profile != nil {
		heading = slices.Insert(heading, timeColumn, "time", "GB/s", "GFLOP/s")
	}
	entries := listSteps(r, "")
	widths := make([]int, len(heading))
	widen(widths, heading)
	for _, e := range entries {
		for _, row := range e.rows {
			widen(widths, row)
		}
	}

	writeRow(&text, widths, heading)
	for _, e := range entries {
		for _, row := range e.rows {
			writeRow(&text, widths, row)
		}
		indent := widths[0] + 2
		writeWrapped(&text, indent, e.details.of(e.step, textWidth-indent))
	}
	return text.String()
}

// An entry is a step's part of the table.
type entry struct {
	step    report.Step
	rows    [][]string
	details detailer
}

// listSteps returns the entries of a plan whose steps' numbers have a prefix. The steps of a body follow the one that
// runs it: those of step 3 are 3.0, 3.1 and so on, or 3.then.0 where there are two bodies.
func listSteps(r *report.Plan, prefix string) (entries []entry) {
	details := detailer{plan: r, streams: r.HasStreams()}
	for _, step := range r.Steps {
		rows, number := stepRows(step), prefix+strconv.Itoa(step.ID)
		rows[0][0] = number
		entries = append(entries, entry{step, rows, details})
		for i, body := range step.Bodies {
			entries = append(entries, listSteps(body, number+"."+step.BodyPrefix(i))...)
		}
	}
	return entries
}

// The columns from bytesColumn to the last of the times hold numbers.
const (
	bytesColumn = 3
	timeColumn  = 4
)

// stepRows returns the step's row, and a short one for each further loop.
func stepRows(step report.Step) (rows [][]string) {
	if step.Routine != "" {
		rows = append(rows, []string{"", plain(step.Routine), ""})
	}
	for _, l := range step.Loops[:min(len(step.Loops), maxLoopsShown)] {
		rows = append(rows, []string{"", l.KindText(), l.TADText()})
	}
	if more := len(step.Loops) - maxLoopsShown; more > 0 {
		rows = append(rows, []string{"", fmt.Sprintf("and %d more", more), ""})
	}
	if rows == nil {
		rows = [][]string{{"", "", ""}}
	}
	if step.Trips > 0 {
		rows[0][2] = units.Count(step.Trips, "trip")
	} else if step.Routine == "While" && step.Bodies[0].Runs != nil {
		rows[0][2] = units.Count(*step.Bodies[0].Runs, "trip")
	}
	rows[0] = append(rows[0], units.Bytes(step.Bytes))
	if t := step.Time; t != nil {
		rows[0] = append(rows[0], units.Duration(t.Elapsed), rate(t.GBPerS), rate(t.GFlopPerS))
	}
	rows[0] = append(rows[0], step.Emitter, plain(step.Source))
	return rows
}

func rate(x float64) string {
	if x == 0 {
		return "-"
	}
	return units.Number(x)
}

// detailer writes the line under a step.
type detailer struct {
	plan    *report.Plan
	streams bool
}

// of returns the words of the line. Its lists are cut to fit the width, but its notes never are.
func (d detailer) of(step report.Step, width int) []string {
	var ops []string
	for _, op := range step.Written {
		ops = append(ops, plain(op)) // a file may have named it
	}
	if len(ops) == 0 && !step.Checks {
		ops = []string{"copy"}
	}
	written := make([]string, len(step.Writes))
	for i, id := range step.Writes {
		written[i] = d.buffer(d.plan.Buffers[id])
	}
	notes := d.notes(step)
	for opsShown, writesShown := min(len(ops), maxItemsShown), min(len(written), maxItemsShown); ; {
		words := shortened(ops, opsShown)
		if len(written) > 0 {
			words = slices.Concat(words, []string{"->"}, shortened(written, writesShown))
		}
		if len(words) > 0 && len(notes) > 0 {
			words[len(words)-1] += ";"
		}
		words = append(words, notes...)
		switch fits := utf8.RuneCountInString(strings.Join(words, " ")) <= width; {
		case !fits && writesShown > 1:
			writesShown--
		case !fits && opsShown > minOpsShown:
			opsShown--
		default:
			return words
		}
	}
}

func (d detailer) notes(step report.Step) (words []string) {
	var notes []string
	note := func(when bool, text string) {
		if when && text != "" {
			notes = append(notes, text)
		}
	}
	note(true, strings.Join(step.Phases, ", "))
	note(step.Transposes != "", "transposes "+step.Transposes)
	note(step.Checks, "checks its data")
	note(step.Commit, "commit")
	note(step.Undo, "only to undo a failed run")
	note(len(step.Loops) <= maxLoopsShown, step.Sharing)
	note(len(step.Loops) > maxLoopsShown, units.Count(step.Chunks, "chunk"))
	note(d.streams, "stream "+strconv.Itoa(step.Stream))
	note(true, step.EmitterNote)
	return strings.Fields(strings.Join(notes, "; "))
}

func (d detailer) buffer(b report.Buffer) string {
	text := report.TypeText(b.DType, b.Shape)
	if b.Name != "" {
		return plain(b.Name) + ":" + text
	}
	return text
}

func shortened(items []string, shown int) []string {
	words := slices.Clone(items[:shown])
	if shown < len(items) {
		words = append(words, fmt.Sprintf("+%d", len(items)-shown))
	}
	return words
}

// plain returns the user's text as it is, or quoted if it could break the table or steer a terminal.
func plain(text string) string {
	if utf8.RuneCountInString(text) > maxNameShown {
		text = string([]rune(text)[:maxNameShown]) + "..."
	}
	if quoted := strconv.Quote(text); quoted != `"`+text+`"` {
		return quoted
	}
	return text
}

func widen(widths []int, row []string) {
	for column, cell := range row {
		widths[column] = max(widths[column], utf8.RuneCountInString(cell))
	}
}

func writeRow(text *strings.Builder, widths []int, row []string) {
	var line string
	for column, cell := range row {
		width := -widths[column]
		if column == 0 || column >= bytesColumn && column < len(widths)-2 {
			width = -width // numbers go to the right
		}
		line += fmt.Sprintf("%*s  ", width, cell)
	}
	text.WriteString(strings.TrimRight(line, " ") + "\n")
}

func writeWrapped(text *strings.Builder, indent int, words []string) {
	column := 0
	for _, word := range words {
		length := utf8.RuneCountInString(word)
		if column > 0 && column+1+length > textWidth {
			text.WriteByte('\n')
			column = 0
		}
		gap := 1
		if column == 0 {
			gap = indent
		}
		text.WriteString(strings.Repeat(" ", gap) + word)
		column += gap + length
	}
	text.WriteByte('\n')
}
