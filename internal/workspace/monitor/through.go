package monitor

import (
	"path/filepath"
	"slices"
	"strings"

	"sbx/internal/model/plan"
	"sbx/internal/workspace/git"
	"sbx/internal/workspace/layer"
	"sbx/internal/workspace/rules"
)

// watchCopy watches the folders of the copy of a path, and returns the host's paths for the files in them.
func (p *project) watchCopy(path string) (files []string) {
	if p.phase != running {
		return nil
	}
	copied := p.store.CopyOf(path)
	if !p.access.Stat(copied).IsDir() {
		p.watch(filepath.Dir(copied))
		return []string{path}
	}
	if name := filepath.Base(path); name == layer.Keeper || name == ".git" || rules.InDependencies(name) {
		return nil
	}
	p.watch(copied)
	entries, _ := p.access.List(copied)
	for _, entry := range entries {
		if below := path + "/" + entry.Name(); entry.IsDir() {
			files = append(files, p.watchCopy(below)...)
		} else {
			files = append(files, below)
		}
	}
	return files
}

// checkCopies acts on changes to files in the private copies, or to their entries in git's index.
func (p *project) checkCopies(paths []string, by author) {
	paths = slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
		return p.covers[p.coverOf(path)].Kind != plan.Write
	})
	// Removals come first, because a file may take the place of a folder.
	slices.SortStableFunc(paths, func(a, b string) int { return p.rank(a) - p.rank(b) })
	roots := map[string]bool{}
	for _, path := range paths {
		if p.phase != recovering && p.lock() {
			roots[p.coverOf(path)] = true
			p.checkCopy(p.coverOf(path), path, by)
		}
	}
	for root := range roots {
		p.updateKeeper(root)
	}
}

func (p *project) rank(path string) int {
	if entry := p.access.Stat(p.store.CopyOf(path)); entry.Exists() && !entry.IsDir() {
		return 1
	}
	return 0
}

func (p *project) checkCopy(root, path string, by author) {
	found, differs := p.copies.FileChange(path)
	if !differs || strings.Contains(path[len(root):], "/"+layer.Keeper+"/") {
		return
	}
	if !by.byUser() && (found.Old.Exists() || !isBlank(found.New)) {
		p.flag(path)
	}
	g := p.protection(path)
	h := p.history.of(path)
	if found.Conflict || g.Level != rules.Default || p.isHidden(path) {
		return
	}
	// `git stash pop` brings back the user's own edit or deletion, which git does not have staged.
	user := h.latest()
	users := (user.Exists() || user.Indexed != "") && !user.Clean && user.Is(p.access, found.Held)
	gits := p.gitHas(path, found.Held, g, h) && p.sameExecutable(path, found.Held, g, h)
	if !users && !gits {
		return
	}
	if err := p.copies.WriteThrough(root, path); err != nil {
		p.report.problem(err)
		return
	}
	p.claimThrough(path, h)
}

// catchUpWithIndex gives the host the version of a file that git has just checked out or staged in a private copy, if
// the sandbox has changed the file again before it could be written through. The host's next `git commit -a` would
// otherwise revert it.
func (p *project) catchUpWithIndex(path string) {
	g := p.protection(path)
	if p.covers[p.coverOf(path)].Kind != plan.Write || g.Level != rules.Default || p.isHidden(path) || !p.lock() {
		return
	}
	// An entry has a time only if git has seen a file with that content. `git reset` without --hard leaves none.
	entry, _ := p.indexed(g.Root, path)
	if entry.Mtime == 0 || entry.Conflict || entry.Skipped || entry.Mode == git.ModeGitlink {
		return
	}
	if !p.copies.HostUnchanged(path) || p.access.Stat(path).IsDir() || p.staged(g.Root, path, path) {
		return
	}
	if p.access.Same(path, p.store.CopyOf(path)) {
		return // the host has staged a version, and then changed the file itself
	}
	h := p.history.of(path)
	if h.latest().Filtered || entry.describes(p.access.Stat(p.store.CopyOf(path))) {
		return // a filter such as git-crypt lies between the blob and the file
	}
	contents, err := p.readBlobs(g.Root, []blob{{object: entry.Object}})
	if err != nil {
		return
	}
	if err := writeBlob(p.access, path, entry.Mode, contents[0]); err != nil {
		p.report.problem(err)
		return
	}
	p.copies.Diverge(path)
	p.claimThrough(path, h)
}

func (p *project) claimThrough(path string, h pathHistory) {
	// It counts as the sandbox's until the end of the run, in case git no longer has it then.
	h.Claims[p.plan.ID] = claim{Stamp: claimStamp(p.access.Stat(path)), Through: true}
	p.history.put(path, h)
	p.observed[path] = true
	p.flag(path)
}

// updateKeeper gives the copy of a folder a layer.Keeper for as long as git tracks nothing in it.
func (p *project) updateKeeper(root string) {
	if p.protection(root).Level != rules.Default || !p.access.Stat(root).IsDir() || p.phase > running || !p.lock() {
		return
	}
	x := p.indexOf(git.Top(filepath.Dir(root)))
	wanted := x.known
	for path, entry := range x.Entries {
		wanted = wanted && (entry.Skipped || !plan.Under(path, root))
	}
	p.report.problem(p.copies.SetKeeper(p.store.CopyOf(root), wanted))
}
