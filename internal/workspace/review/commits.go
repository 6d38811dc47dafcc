package review

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"sbx/internal/model/text"
	"sbx/internal/workspace/changes"
	"sbx/internal/workspace/git"
)

// Up to maxCommits commits are listed for each of the first maxBranches branches of a repository.
const (
	maxCommits  = 20
	maxBranches = 20
)

// heldRef is the change to a ref, with its new commits. unreadable is true if those cannot be listed.
type heldRef struct {
	changes.Ref
	mark       string
	unreadable bool
	// dropped lists the user's stashes that the change removes.
	dropped []string
}

// describeGit summarizes the changes to a repository.
func (h *Held) describeGit(gitDir string, items []Item) (lines []string) {
	name := "git: " + text.Line(h.Rel(gitDir)) + ": "
	if items[0].Protected != "" {
		name = "PROTECTED: " + name
	}
	if h.deletesRepository(gitDir) {
		return []string{name + "the repository is deleted" + conflictMark(items...)}
	}
	for _, ref := range h.heldRefs(gitDir, items) {
		line := fmt.Sprintf("%s%s: %s -> %s", name, text.Line(ref.Name), git.Short(ref.Before), git.Short(ref.After))
		lines = append(append(lines, line+ref.mark), ref.commitLines()...)
	}
	others := slices.DeleteFunc(slices.Clone(items), func(item Item) bool {
		return item.Ref != nil || item.New.IsDir() || item.Old.IsDir()
	})
	if len(others) > 0 {
		count := text.Count(len(others), "internal file")
		lines = append(lines, name+count+", such as objects and the index"+conflictMark(others...))
	}
	return lines
}

func (h *Held) deletesRepository(gitDir string) bool {
	return h.layer.Access().Stat(gitDir+"/HEAD").Exists() && !h.overlay.Survives(gitDir)
}

// heldRefs lists the changed refs of a repository, or all refs of a new one.
func (h *Held) heldRefs(gitDir string, items []Item) (refs []heldRef) {
	branches := 0
	add := func(update git.RefUpdate, tip string, item Item) {
		ref := heldRef{mark: mark(item), Ref: changes.Ref{
			Name: update.Name, Before: update.Old, After: update.New,
			Repository: h.Rel(gitDir), Conflict: item.Conflict,
		}}
		ref.dropped = update.OldStashes.Without(update.NewStashes)
		if strings.HasPrefix(update.Name, git.BranchPrefix) && branches < maxBranches {
			branches++
			var err error
			ref.Commits, ref.Count, err = h.newCommits(gitDir, tip)
			ref.unreadable = err != nil
		}
		refs = append(refs, ref)
	}
	for _, item := range items {
		if item.Ref != nil {
			add(item.Ref.RefUpdate, item.Ref.Held, item)
		}
	}
	if !h.layer.Access().Stat(gitDir + "/HEAD").Exists() {
		all, _ := h.overlay.Refs(gitDir) // its files are counted in any case
		for _, name := range slices.Sorted(maps.Keys(all)) {
			add(git.RefUpdate{Name: name, New: all[name]}, all[name], Item{})
		}
	}
	return refs
}

func mark(item Item) string {
	if item.Merged && !item.Conflict {
		return " (merged with the host's changes)"
	}
	return conflictMark(item)
}

// newCommits lists the commits up to tip that no ref on the host reaches.
func (h *Held) newCommits(gitDir, tip string) ([]git.Commit, int, error) {
	common := git.CommonDir(h.layer.Access(), gitDir)
	host, _ := git.ReadRefs(git.OnDisk(h.layer.Access(), common)) // without them, more commits are listed
	objects := []string{common + "/objects", h.overlay.Upper(common + "/objects")}
	known := slices.Collect(maps.Values(host))
	return git.NewCommits(h.overlay.ScratchDir(), objects, tip, known, maxCommits)
}

func (r heldRef) commitLines() (lines []string) {
	if r.unreadable {
		return []string{"  its commits cannot be read"}
	}
	for _, stash := range r.dropped {
		lines = append(lines, "  drops your stash "+git.Short(stash))
	}
	for _, commit := range r.Commits {
		subject := text.Line(fmt.Sprintf("%.100s", commit.Subject))
		lines = append(lines, fmt.Sprintf("  %s %s", git.Short(commit.ID), subject))
	}
	if r.Count > len(r.Commits) {
		lines = append(lines, fmt.Sprintf("  and %d more", r.Count-len(r.Commits)))
	}
	return lines
}
