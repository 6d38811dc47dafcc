package review

import (
	"maps"
	"slices"

	"sbx/internal/workspace/changes"
)

// List describes the changes as those of a live run are. A moved file is one that is deleted and one that is added.
// Ignored paths are held too, but are only named under NotCovered.
func (h *Held) List() (changes.List, error) {
	list := changes.List{Files: []changes.File{}, Refs: []changes.Ref{}, NotCovered: []changes.Gap{}}
	if h.layer == nil {
		return list, nil
	}
	defer h.layer.Access().Close()
	g := h.group()
	for _, e := range g.protected {
		list.Files = append(list.Files, h.describeFile(e.Path, e.Item))
	}
	for _, path := range slices.Sorted(maps.Keys(g.bulk)) {
		if items := g.bulk[path]; items[0].Protected != "" {
			list.Files = append(list.Files, h.describeFile(path, items...))
		} else {
			reason := "ignored" + conflictMark(items...)
			list.NotCovered = append(list.NotCovered, changes.Gap{Path: h.Rel(path), Reason: reason})
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(g.git)) {
		items := g.git[dir]
		deleted := h.deletesRepository(dir)
		if deleted || items[0].Protected != "" && items[0].Ref == nil {
			list.Files = append(list.Files, h.describeFile(dir, items...))
		}
		if deleted {
			continue
		}
		for _, ref := range h.heldRefs(dir, items) {
			list.Refs = append(list.Refs, ref.Ref)
		}
	}
	for _, e := range g.others {
		list.Files = append(list.Files, h.describeFile(e.Path, e.Item))
	}
	return list, nil
}

// describeFile sums up the changes at and below a path.
func (h *Held) describeFile(path string, items ...Item) changes.File {
	first := items[0]
	file := changes.File{
		Path: h.Rel(path), Change: changes.Modified, Protected: first.Protected != "",
		Conflict: slices.ContainsFunc(items, func(item Item) bool { return item.Conflict }),
	}
	switch {
	case first.Path != path:
	case !first.Old.Exists():
		file.Change = changes.Added
	case !first.New.Exists():
		file.Change = changes.Deleted
	}
	return file
}
