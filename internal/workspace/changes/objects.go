package changes

import (
	"path/filepath"
	"slices"
	"strings"

	"sbx/internal/workspace/git"
	"sbx/internal/workspace/safefs"
	"sbx/internal/workspace/snapshot"
)

// isAdditive reports whether a path is named after its content, so that more of its kind do no harm.
func isAdditive(c snapshot.Change) bool { return git.IsNamedByContent(c.InGit()) }

// isSpare reports whether a change stands for objects that are the same on both sides. They are in a delta because git
// may prune them once no ref leads to them, and are written only together with a ref or an index.
func isSpare(c snapshot.Change) bool { return isAdditive(c) && c.Before.Same(c.After) }

// withSpareObjects adds to a delta the objects that the run left alone in each repository that it changed.
func (r *Run) withSpareObjects(own snapshot.Delta) (delta snapshot.Delta, err error) {
	known, gitDirs := map[string]bool{}, map[string]bool{}
	for _, c := range own.Changes {
		known[c.Path] = true
		if c.IsIndex() || c.GitDir != "" && git.StoresRefs(c.InGit()) {
			gitDirs[c.GitDir] = true
		}
	}
	for _, ref := range own.Refs {
		gitDirs[ref.GitDir] = true
	}
	delta = snapshot.Delta{Changes: slices.Clone(own.Changes), Refs: own.Refs}
	for gitDir := range gitDirs {
		common := git.CommonDir(safefs.Plain, gitDir)
		err = r.store.Walk(r.run.Start, common+"/objects", func(path string, e snapshot.Entry) {
			c := snapshot.Change{Path: path, Before: e, After: e, GitDir: common}
			if !known[path] && e.HasContent() && isAdditive(c) {
				known[path] = true
				delta.Changes = append(delta.Changes, c)
			}
		})
		if err != nil {
			return delta, err
		}
	}
	slices.SortFunc(delta.Changes, func(a, b snapshot.Change) int { return strings.Compare(a.Path, b.Path) })
	return delta, nil
}

// unsoundObjects finds the run's new objects that are not what their names say. Those would make git fail, or give it
// other content for the user's commits, so they do not stay.
func (r *Run) unsoundObjects(wanted request) (unsound map[string]bool, err error) {
	scratch, err := r.store.Scratch()
	if err != nil {
		return nil, err
	}
	defer safefs.Plain.RemoveAll(scratch) //nolint:errcheck // a leftover expires
	access := safefs.Force()
	defer access.Close()
	unsound = map[string]bool{}
	packs := map[string]bool{}
	for _, c := range r.delta.Changes {
		isNew := !c.Before.Exists() && isAdditive(c) && strings.HasPrefix(c.InGit(), "objects/")
		if !isNew || !wanted.selects(c.GitDir) || c.After.IsDir() || !access.Stat(c.Path).Exists() {
			continue
		}
		if !strings.HasPrefix(c.InGit(), "objects/pack/") {
			unsound[c.Path] = !git.SoundObject(access, c.Path)
			continue
		}
		pack := strings.TrimSuffix(c.Path, filepath.Ext(c.Path))
		if _, checked := packs[pack]; !checked {
			packs[pack] = git.SoundPack(scratch, pack)
		}
		unsound[c.Path] = !packs[pack]
	}
	return unsound, nil
}
