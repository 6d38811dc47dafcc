package layer

import (
	"cmp"
	"errors"
	"path/filepath"

	"sbx/internal/workspace/git"
)

// reconcileIndex compares what is staged, not the files, because even `git status` rewrites the index.
// It reports whether to keep the change as it is.
func (r *repository) reconcileIndex(change *Change) bool {
	if r.hashSize == 0 || !change.Old.IsFile() || !change.New.IsFile() {
		return true
	}
	base := git.Staged(r.access, r.base(change.Path), r.hashSize)
	host := git.Staged(r.access, change.Path, r.hashSize)
	held := git.Staged(r.access, change.Held, r.hashSize)
	switch {
	case held != "" && held == host:
		return false
	case held != "" && held == base:
		r.sameIndex = new(*change)
		return false
	case base != "" && host == base:
		change.Conflict = false
	case change.Conflict && (r.access.Stat(r.base(change.Path)).Exists() || r.about[r.key(noIndexKey, r.gitDir)] != ""):
		r.index = new(*change)
		return false
	}
	return true
}

// mergeIndex stages the sandbox's changes on top of the host's.
func (r *repository) mergeIndex() error {
	if r.index == nil && r.sameIndex == nil {
		return nil
	}
	shared, err := r.sharedCommit()
	if shared != "" {
		r.index = cmp.Or(r.index, r.sameIndex)
	}
	if err != nil || r.index == nil || r.wasMerged(r.index.Path) {
		return err
	}
	if err := r.copyIndexes(); err != nil {
		return err
	}
	if shared != "" {
		if err := r.scratch.ReadTree(shared, "base-index"); err != nil && !errors.Is(err, git.ErrConflict) {
			return err
		}
	}
	changed, clean, err := r.scratch.MergeIndex("base-index", "their-index")
	if errors.Is(err, git.ErrConflict) {
		r.changes = append(r.changes, *r.index)
		return nil
	} else if err != nil || !changed {
		return err
	}
	merged, err := r.access.Open(r.scratch.Dir + "/index")
	if err != nil {
		return err
	}
	defer merged.Close()
	err = r.holdMerged(r.index, r.index.Old.Perm(), merged)
	r.index.Conflict = !clean
	r.changes = append(r.changes, *r.index)
	return err
}

// sharedCommit returns the newest commit since the start of the run that both sides have, or "". The sandbox has then
// built on the user's work, so that commit is a better base than the start's index.
func (r *repository) sharedCommit() (string, error) {
	heads := r.Heads(r.gitDir)
	base := heads.Base.Commit
	if heads.Host.Commit == base || heads.Held.Commit == base {
		return "", nil
	}
	if err := r.openScratch(); err != nil {
		return "", err
	}
	shared := r.scratch.MergeBase(heads.Host.Commit, heads.Held.Commit)
	if shared == base || base != "" && !r.scratch.Reaches(shared, base) {
		return "", nil
	}
	return shared, nil
}

// copyIndexes gives the scratch repository the three indexes, and the shared parts that split ones have next to them.
func (r *repository) copyIndexes() error {
	if err := r.openScratch(); err != nil {
		return err
	}
	files := map[string]string{"base-index": r.base(r.index.Path), "their-index": r.index.Held, "index": r.index.Path}
	for _, dir := range []string{filepath.Dir(r.index.Held), r.gitDir} {
		names, err := r.access.Names(dir)
		if err != nil {
			return err
		}
		for _, name := range names {
			if git.IsIndex(name) && name != "index" && r.access.Stat(dir+"/"+name).IsFile() {
				files[name] = dir + "/" + name
			}
		}
	}
	for name, from := range files {
		if err := r.access.Put(from, r.scratch.Dir+"/"+name); err != nil {
			return err
		}
	}
	return nil
}
