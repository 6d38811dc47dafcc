package terminal

import (
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

const gap = 2

type column struct {
	title string
	// most bounds the width, unless it is zero. keepEnd cuts a longer cell at its start.
	most    int
	keepEnd bool
	right   bool
	// spare columns go when the terminal is narrow, the highest first.
	spare int
}

type table struct {
	columns []column
	rows    [][]string
}

// draw returns at most height lines: the titles, and the rows around the chosen one.
func (t table) draw(width, height, chosen int, active bool) []string {
	widths := t.widths(width - gap)
	titles := make([]string, len(t.columns))
	for i, c := range t.columns {
		titles[i] = c.title
	}
	lines := []string{"  " + faint.Render(t.line(titles, widths))}
	from, to := window(len(t.rows), chosen, height-1)
	for i := from; i < to; i++ {
		marker := "  "
		if i == chosen {
			if marker = faint.Render("> "); active {
				marker = keyCap.Render("> ")
			}
		}
		lines = append(lines, marker+t.line(t.rows[i], widths))
	}
	return lines
}

// widths gives a column that does not fit the width zero.
func (t table) widths(room int) []int {
	widths, total := make([]int, len(t.columns)), -gap
	for i, c := range t.columns {
		widths[i] = len(c.title)
		for _, row := range t.rows {
			widths[i] = max(widths[i], ansi.StringWidth(row[i]))
		}
		if c.most > 0 {
			widths[i] = min(widths[i], c.most)
		}
		total += widths[i] + gap
	}
	for spare := len(t.columns); spare > 0 && total > room; spare-- {
		if i := slices.IndexFunc(t.columns, func(c column) bool { return c.spare == spare }); i >= 0 {
			total, widths[i] = total-widths[i]-gap, 0
		}
	}
	return widths
}

func (t table) line(row []string, widths []int) string {
	var cells []string
	for i, cell := range row {
		if over := ansi.StringWidth(cell) - widths[i]; over > 0 && t.columns[i].keepEnd {
			cell = ansi.TruncateLeft(cell, over+1, "…")
		}
		cell = clip(cell, widths[i])
		padding := strings.Repeat(" ", max(widths[i]-ansi.StringWidth(cell), 0))
		switch {
		case widths[i] == 0:
		case t.columns[i].right:
			cells = append(cells, padding+cell)
		default:
			cells = append(cells, cell+padding)
		}
	}
	return strings.Join(cells, strings.Repeat(" ", gap))
}

func clip(s string, width int) string { return ansi.Truncate(s, width, "…") }

// window returns the part of a list that fits in room and has the chosen item. With none chosen, it is the end.
func window(length, chosen, room int) (from, to int) {
	room = max(room, 1)
	if chosen < 0 {
		chosen = length - 1
	}
	from = max(min(chosen-room/2, length-room), 0)
	return from, min(from+room, length)
}
