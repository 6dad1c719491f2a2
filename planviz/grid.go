package planviz

import (
	"cmp"
	"slices"
)

// A grid is one group's cards and lanes in their rows. Every link spans one row, so what remains of a layered
// drawing is to order each row and to line cells up in columns.
type grid struct{ cells []gridCell }

// A gridCell is a card, or one row of a lane.
type gridCell struct {
	row int
	// width is 0 for a lane.
	width int
	// above and below hold the cells that this one is linked to.
	above, below []int
	// column is where the answer goes.
	column *int
}

func (g *grid) addLane(columns []int, firstRow int) {
	for i := range columns {
		g.cells = append(g.cells, gridCell{row: firstRow + i, column: &columns[i]})
	}
}

func (g *grid) link(upper, lower int) {
	if !slices.Contains(g.cells[lower].above, upper) {
		g.cells[lower].above, g.cells[upper].below = append(g.cells[lower].above, upper), append(g.cells[upper].below, lower)
	}
}

// assignColumns numbers the columns from the left. It returns each row's cells in order, and the links that
// remain between columns.
func (g *grid) assignColumns() (rows [][]int, bends [][2]int) {
	rows = g.orderedRows()
	top := make([]int, len(g.cells)) // the highest cell of each cell's column
	lefts := make([][]int, len(g.cells))
	for r, row := range rows {
		for _, i := range row {
			top[i] = i
		}
		if r > 0 {
			for _, link := range g.straightLinks(rows[r-1], row) {
				top[link[1]] = top[link[0]]
			}
		}
		for place, i := range row[min(1, len(row)):] {
			lefts[top[i]] = append(lefts[top[i]], top[row[place]])
		}
	}

	numbers := map[int]int{}
	var number func(column int) int
	number = func(column int) int {
		if _, found := numbers[column]; !found {
			for _, left := range lefts[column] { // columns never cross, so this ends
				number(left)
			}
			numbers[column] = len(numbers)
		}
		return numbers[column]
	}
	for i, cell := range g.cells {
		*cell.column = number(top[i])
		for _, upper := range cell.above {
			if top[upper] != top[i] {
				bends = append(bends, [2]int{number(top[upper]), *cell.column})
			}
		}
	}
	return rows, bends
}

// orderedRows sweeps down and up, sorting each row by the mean place of its cells' neighbours in the last one,
// and returns the order with the fewest crossings.
func (g *grid) orderedRows() (best [][]int) {
	const sweeps = 8
	var rows [][]int
	for i, cell := range g.cells {
		for len(rows) <= cell.row {
			rows = append(rows, nil)
		}
		rows[cell.row] = append(rows[cell.row], i)
	}
	places := make([]float64, len(g.cells)) // as fractions of their rows
	settle := func(row []int) {
		for place, i := range row {
			places[i] = (float64(place) + 0.5) / float64(len(row))
		}
	}
	for _, row := range rows {
		settle(row)
	}
	fewest := -1
	for sweep := 0; sweep < sweeps && fewest != 0; sweep++ {
		order, neighbours := slices.All(rows), func(i int) []int { return g.cells[i].above }
		if sweep%2 == 1 {
			order, neighbours = slices.Backward(rows), func(i int) []int { return g.cells[i].below }
		}
		for _, row := range order {
			for _, i := range row {
				if linked := neighbours(i); len(linked) > 0 {
					places[i] = mean(places, linked)
				}
			}
			slices.SortStableFunc(row, func(a, b int) int { return cmp.Compare(places[a], places[b]) })
			settle(row)
		}
		if n := g.crossings(rows, places); best == nil || n < fewest {
			best, fewest = make([][]int, len(rows)), n
			for r, row := range rows {
				best[r] = slices.Clone(row)
			}
		}
	}
	return best
}

func mean(values []float64, at []int) (total float64) {
	for _, i := range at {
		total += values[i]
	}
	return total / float64(len(at))
}

func (g *grid) crossings(rows [][]int, places []float64) (count int) {
	for _, row := range rows {
		var passed []int // the upper ends of the links further left
		for _, i := range row {
			for _, upper := range g.cells[i].above {
				for _, other := range passed {
					if places[other] > places[upper] {
						count++
					}
				}
			}
			passed = append(passed, g.cells[i].above...)
		}
	}
	return count
}

// straightLinks returns the worthiest set of links between two rows in which none meet or cross.
// It is found as a longest common subsequence is.
func (g *grid) straightLinks(uppers, lowers []int) (links [][2]int) {
	best := make([][]int, len(uppers)+1)
	best[0] = make([]int, len(lowers)+1)
	for u, upper := range uppers {
		best[u+1] = make([]int, len(lowers)+1)
		for l, lower := range lowers {
			best[u+1][l+1] = max(best[u][l+1], best[u+1][l], best[u][l]+g.worth(upper, lower))
		}
	}
	for u, l := len(uppers), len(lowers); u > 0 && l > 0; {
		switch best[u][l] {
		case best[u-1][l]:
			u--
		case best[u][l-1]:
			l--
		default:
			u, l = u-1, l-1
			links = append(links, [2]int{uppers[u], lowers[l]})
		}
	}
	return links
}

// worth says how much it matters that one cell lies straight above another.
func (g *grid) worth(upper, lower int) int {
	from, to := g.cells[upper], g.cells[lower]
	continues := func(i int) bool { return len(g.cells[i].above) > 0 && len(g.cells[i].below) > 0 }
	onlyEnds := func(cells []int) bool { return len(cells) > 1 && !slices.ContainsFunc(cells, continues) }
	switch {
	case !slices.Contains(to.above, upper):
		return 0
	case from.width == 0 && to.width == 0:
		return 24
	case from.width == 0 || to.width == 0:
		return 1
	case onlyEnds(to.above) || onlyEnds(from.below): // a card looks best midway between those
		return 0
	case continues(upper) && continues(lower):
		return 16
	}
	return 8
}
