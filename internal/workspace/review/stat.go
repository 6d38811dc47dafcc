package review

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"sbx/internal/model/text"
	"sbx/internal/workspace/patch"
)

// WriteStat summarizes the changes, with a line for each file.
func (h *Held) WriteStat(w io.Writer) error {
	if err := h.unlockCopies(); err != nil {
		return err
	}
	outline := h.outline()
	entries := outline.listed
	table := tabwriter.NewWriter(w, 0, 0, 1, ' ', 0)
	var added, removed int
	for _, e := range entries {
		name := text.Line(h.Rel(e.Path))
		what := "moved"
		if e.from != nil {
			name = text.Line(h.Rel(e.from.Path)) + " => " + name
		} else {
			what = h.measure(e.Item, &added, &removed)
		}
		if e.Protected != "" {
			what += " (PROTECTED)"
		}
		fmt.Fprintf(table, " %s\t| %s%s\n", name, what, conflictMark(e.Item))
	}
	if len(entries) > 0 {
		fmt.Fprintf(table, " %s changed, %s(+), %s(-)\n",
			text.Count(len(entries), "file"), text.Count(added, "insertion"), text.Count(removed, "deletion"))
	}
	for _, line := range outline.summaries {
		fmt.Fprintf(table, " %s\n", line)
	}
	return table.Flush()
}

// measure describes the change to a path, and adds its lines to the totals.
func (h *Held) measure(item Item, added, removed *int) string {
	var parts []string
	old, held, err := h.contents(item)
	switch {
	case patch.Unpatchable(item.Old, item.New) != "":
		parts = append(parts, patch.Unpatchable(item.Old, item.New))
	case !item.Old.Exists():
		parts = append(parts, "new")
	case !item.New.Exists():
		parts = append(parts, "deleted")
	case old.Mode != held.Mode && err == nil:
		parts = append(parts, fmt.Sprintf("mode %o -> %o", old.Mode, held.Mode))
	}
	switch hunks, isText := patch.Hunks(old.Data, held.Data); {
	case err == nil && bytes.Equal(old.Data, held.Data):
	case err != nil || !isText:
		parts = append(parts, "binary "+text.Size(uint64(item.Old.Size))+" -> "+text.Size(uint64(item.New.Size)))
	default:
		plus, minus := strings.Count(hunks, "\n+"), strings.Count(hunks, "\n-")
		*added += plus
		*removed += minus
		parts = append(parts, fmt.Sprintf("+%d -%d", plus, minus))
	}
	return strings.Join(parts, ", ")
}
