package review

import (
	"io"

	"sbx/internal/model/text"
	"sbx/internal/workspace/patch"
)

// WritePatch writes the changes, those to protected paths first.
func (h *Held) WritePatch(w io.Writer, display patch.Display) error {
	if err := h.unlockCopies(); err != nil {
		return err
	}
	p := patch.NewWriter(w, display, h.rules.Dir)
	outline := h.outline()
	for _, e := range outline.listed {
		h.writeEntry(p, e)
		if err := p.Err(); err != nil {
			return err
		}
	}
	for _, line := range outline.summaries {
		p.Comment("%s", line)
	}
	return p.Flush()
}

func (h *Held) writeEntry(p *patch.Writer, e entry) {
	shown := text.Line(h.Rel(e.Path))
	if e.Protected != "" && h.frozen == nil { // an Offer needs no naming
		p.Comment("PROTECTED: %s: your tools run it automatically, so it is applied only when you name it", shown)
	}
	if e.Conflict {
		p.Comment("CONFLICT: %s: changed on the host too; this diff is against the host's current version", shown)
	}
	if e.Merged && !e.Conflict {
		p.Comment("MERGED: %s: changed on the host too; apply keeps both sides' changes", shown)
	}
	if e.from != nil {
		p.Move(e.from.Path, e.Path)
		return
	}
	p.Change(e.Path, e.Old, e.New, func() (old, held patch.Content, err error) { return h.contents(e.Item) })
}

func (h *Held) contents(item Item) (old, held patch.Content, err error) {
	defer h.layer.Access().Close() // a closed pipe may end the process at any time
	if old, err = patch.Read(h.layer.Access(), item.Path, item.Old); err == nil {
		held, err = patch.Read(h.layer.Access(), h.source(item.Change), item.New)
	}
	return old, held, err
}
