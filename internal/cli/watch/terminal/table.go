package terminal

import (
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

const gap = 2

type column struct {
	title string
	// maxWidth limits the width, unless it is zero.
	maxWidth int
	// keepEnd truncates a long cell at its start instead of its end.
	keepEnd bool
	right   bool
	// Columns with a dropOrder are dropped when the terminal is narrow, the highest first.
	dropOrder int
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
			marker = faint.Render("> ")
			if active {
				marker = keyCap.Render("> ")
			}
		}
		lines = append(lines, marker+t.line(t.rows[i], widths))
	}
	return lines
}

// widths returns each column's width, which is zero for a dropped column.
func (t table) widths(room int) []int {
	widths := make([]int, len(t.columns))
	total := -gap
	for i, c := range t.columns {
		widths[i] = len(c.title)
		for _, row := range t.rows {
			widths[i] = max(widths[i], ansi.StringWidth(row[i]))
		}
		if c.maxWidth > 0 {
			widths[i] = min(widths[i], c.maxWidth)
		}
		total += widths[i] + gap
	}
	for order := len(t.columns); order > 0 && total > room; order-- {
		if i := slices.IndexFunc(t.columns, func(c column) bool { return c.dropOrder == order }); i >= 0 {
			total -= widths[i] + gap
			widths[i] = 0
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

// window returns the range of a list that fits in room and includes the chosen item, or the last if none is chosen.
func window(length, chosen, room int) (from, to int) {
	room = max(room, 1)
	if chosen < 0 {
		chosen = length - 1
	}
	from = max(min(chosen-room/2, length-room), 0)
	return from, min(from+room, length)
}
