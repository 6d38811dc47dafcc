package review

import (
	"errors"
	"maps"
	"slices"

	"sbx/internal/model/fail"
	"sbx/internal/model/text"
	"sbx/internal/workspace/git"
	"sbx/internal/workspace/layer"
)

// completeObjects makes sure that no ref or index among the items will name an object that its repository lacks.
func (h *Held) completeObjects(items []*Item) error {
	if h.overlay == nil {
		return nil
	}
	access := h.layer.Access()
	wanted := map[string][]string{}
	for _, item := range items {
		if item.Ref == nil && !item.isIndex() {
			continue
		}
		common := git.CommonDir(access, item.GitDir)
		if item.Ref != nil {
			wanted[common] = append(wanted[common], item.Ref.Objects()...)
			continue
		}
		hashSize, err := git.HashSize(access, item.GitDir)
		if err == nil && item.New.IsFile() && h.overlay.Survives(common) && !git.IsPartial(access, common+"/objects") {
			staged := git.NewlyStaged(access, item.Path, h.source(item.Change), hashSize)
			wanted[common] = append(wanted[common], staged...)
		}
	}
	for _, common := range slices.Sorted(maps.Keys(wanted)) {
		if err := h.complete(common, wanted[common]); err != nil {
			return err
		}
	}
	return nil
}

func (h *Held) complete(common string, objects []string) error {
	err := h.overlay.Complete(common, objects)
	if errors.Is(err, layer.ErrIncomplete) {
		const format = "nothing was applied: the sandbox's work in git needs objects that %s does not have"
		const hint = "fetch the commits that it built on if you have pruned them, then apply again; " +
			"or take only its files: `sbxctl discard %[1]s %[2]s`, then `sbxctl apply %[1]s`"
		return fail.New(fail.Failed, format, text.Line(h.Rel(common))).WithHint(hint, h.id, text.Typed(h.Rel(common)))
	} else if err != nil {
		return unfinished(h.id, err)
	}
	return nil
}
