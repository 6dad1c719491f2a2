package cudac

import (
	"maps"

	"github.com/tadpole/tadpole/internal/plan"
)

// cumulative scans short groups of elements, then groups of those groups' totals, and so on until one group is left.
// A last launch combines each element with what came before it at every level, lowest level first. The end of a
// group then gets the very bits that the next group starts from, so a sum of non-negative values cannot fall.
func (e *stepEmitter) cumulative(r *plan.Routine) []part {
	const data, result, span = 0, 1, 16
	lines, stored := r.Rows*r.Width, 0
	for length := r.Len; length > 1; {
		length = ceilDiv(length, span)
		stored += lines * length
	}
	dtype := e.buffers[data].dtype
	// levels holds the totals of each level's groups, [rows, groups, width], one level after another.
	levels := e.scratch(dtype, max(stored, lines))
	s := template{
		file: "scan_groups", accumulator: r.Combine.String() + "<" + ctype(dtype) + ">", largest: 2 * lines * (r.Len + span),
		arrays: map[string]int{"from": data, "to": result, "levels": levels},
	}
	shape := map[string]int{"rows": r.Rows, "length": r.Len, "width": r.Width, "span": span}

	var parts []part
	for length, start, end := r.Len, 0, 0; ; {
		groups := ceilDiv(length, span)
		s.numbers = maps.Clone(shape)
		maps.Copy(s.numbers, map[string]int{"length": length, "groups": groups, "start": start, "totals": end})
		parts = append(parts, e.perItem(s, lines*groups))
		if groups == 1 {
			break
		}
		s.arrays = map[string]int{"from": levels, "to": levels, "levels": levels}
		length, start, end = groups, end, end+lines*groups
	}
	if len(parts) == 1 {
		return parts
	}
	s.numbers, s.arrays = shape, map[string]int{"result": result, "levels": levels}
	return append(parts, e.perItem(s.of("scan_carry"), lines*r.Len))
}
