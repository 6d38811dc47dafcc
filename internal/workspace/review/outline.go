package review

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"sbx/internal/model/text"
	"sbx/internal/workspace/patch"
)

// maxRenameTries bounds the files of one size that a new file is compared with.
const maxRenameTries = 16

// entry is a change that is listed. With from, its file was moved from there.
type entry struct {
	Item
	from *Item
}

// outline is the order of both the patch and its summary.
type outline struct {
	// listed has the protected paths first.
	listed []entry
	// summaries are the lines on what is not listed.
	summaries []string
}

// groups sorts the changes by how they are shown. A folder is left out if its content says the same.
type groups struct {
	protected, others []entry
	// bulk is by Item.Bulk, and git by Item.GitDir.
	bulk, git map[string][]Item
}

func (h *Held) group() groups {
	h.markBulk()
	g := groups{bulk: map[string][]Item{}, git: map[string][]Item{}}
	hasContent := map[string]bool{}
	for _, item := range h.Items {
		hasContent[item.Path[:strings.LastIndexByte(item.Path, '/')]] = true
	}
	for _, item := range h.Items {
		folder := item.New.IsDir() && !item.Old.Exists() || item.Old.IsDir() && !item.New.Exists()
		switch {
		case item.Bulk != "":
			g.bulk[item.Bulk] = append(g.bulk[item.Bulk], item)
		case item.Ref != nil || item.GitDir != "" && (item.Protected == "" || item.Protected == item.GitDir):
			g.git[item.GitDir] = append(g.git[item.GitDir], item)
		case folder && hasContent[item.Path] && !item.Conflict:
		case item.Protected != "":
			g.protected = append(g.protected, entry{Item: item})
		default:
			g.others = append(g.others, entry{Item: item})
		}
	}
	return g
}

func (h *Held) outline() (o outline) {
	g := h.group()
	o.listed = slices.Concat(g.protected, h.pairMoves(g.others))
	for _, dir := range slices.Sorted(maps.Keys(g.git)) {
		o.summaries = append(o.summaries, h.describeGit(dir, g.git[dir])...)
	}
	for _, path := range slices.Sorted(maps.Keys(g.bulk)) {
		o.summaries = append(o.summaries, h.describeBulk(path, g.bulk[path]))
	}
	_ = h.Close() // release the lock, or a pager would block other starts
	return o
}

// pairMoves finds the files that were moved and not changed.
func (h *Held) pairMoves(entries []entry) []entry {
	deleted := map[int64][]*Item{}
	moved := map[string]bool{}
	plain := func(item *Item) bool { return !item.Conflict && patch.Patchable(h.rules.Dir, item.Path) }
	for i := range entries {
		if item := &entries[i].Item; item.Old.IsFile() && item.Old.Size > 0 && !item.New.Exists() && plain(item) {
			deleted[item.Old.Size] = append(deleted[item.Old.Size], item)
		}
	}
	entries = slices.Clone(entries)
	for i := range entries {
		item := &entries[i].Item
		if !item.New.IsFile() || item.Old.Exists() || !plain(item) {
			continue
		}
		all := deleted[item.New.Size]
		same := func(old *Item) bool { return h.layer.Access().Same(old.Path, item.Held) }
		j := slices.IndexFunc(all[:min(len(all), maxRenameTries)], same)
		if j >= 0 {
			entries[i].from = all[j]
			moved[all[j].Path] = true
			deleted[item.New.Size] = slices.Delete(all, j, j+1)
		}
	}
	return slices.DeleteFunc(entries, func(e entry) bool { return moved[e.Path] })
}

func (h *Held) describeBulk(path string, items []Item) string {
	var written, deleted, size int64
	for _, item := range items {
		if item.New.Exists() && !item.New.IsDir() {
			written++
			size += item.New.Size
		} else if item.Old.Exists() && !item.Old.IsDir() {
			deleted++
		}
	}
	kind := "ignored"
	if items[0].Protected != "" {
		kind = "PROTECTED, not listed"
	}
	count := text.Count(written, "file")
	line := fmt.Sprintf("%s: %s: %s written (%s)", kind, text.Line(h.Rel(path)), count, text.Size(uint64(size)))
	if deleted > 0 {
		line += fmt.Sprintf(", %d deleted", deleted)
	}
	return line + conflictMark(items...)
}

func conflictMark(items ...Item) string {
	if slices.ContainsFunc(items, func(item Item) bool { return item.Conflict }) {
		return " (CONFLICT: changed on the host too)"
	}
	return ""
}
