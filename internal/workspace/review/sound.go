package review

import (
	"path/filepath"
	"strings"

	"sbx/internal/model/fail"
	"sbx/internal/model/text"
	"sbx/internal/workspace/git"
)

// mustBeSound fails if one of git's new objects is not what its name says. git would take it for the user's object of
// that name, and the trash does not remove objects again.
func (h *Held) mustBeSound(items []*Item) error {
	for _, item := range items {
		name, isObject := strings.CutPrefix(item.inGit(), "objects/")
		if h.overlay == nil || !isObject || !item.New.IsFile() || !h.overlay.Survives(item.GitDir) {
			continue
		}
		sound := true
		if pack, isIndex := strings.CutSuffix(item.Held, ".idx"); isIndex && filepath.Dir(name) == "pack" {
			sound = git.SoundPack(h.overlay.ScratchDir(), pack)
		} else if git.IsObjectName(strings.Replace(name, "/", "", 1)) {
			sound = git.SoundObject(h.layer.Access(), item.Held)
		}
		if !sound {
			return fail.New(fail.Failed, "nothing was applied: %s is damaged or forged", text.Line(h.Rel(item.Path))).
				WithHint("this drops the run's commits, and keeps its files: sbxctl discard %s %s",
					h.id, text.Typed(item.GitDir))
		}
	}
	return nil
}
