package changes

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"sbx/internal/workspace/git"
	"sbx/internal/workspace/safefs"
	"sbx/internal/workspace/snapshot"
)

// A repository's other worktrees share its git folder, but their files are in no snapshot. Someone else works in them,
// so their HEADs, indexes and branches stay as they are, unless they have gone or are named.

// otherWorktrees returns the git folders of the checkouts that the run's snapshots do not cover, and the paths of the
// branches that those have checked out.
func (r *Run) otherWorktrees() (gitDirs, branches map[string]bool) {
	gitDirs, branches = map[string]bool{}, map[string]bool{}
	commons := map[string]bool{}
	for _, c := range r.delta.Changes {
		if c.GitDir != "" {
			commons[c.GitDir] = true
		}
	}
	for gitDir := range maps.Clone(commons) {
		commons[git.CommonDir(safefs.Plain, gitDir)] = true
	}
	own := git.Top(r.run.Dir)
	for common := range commons {
		for gitDir, top := range git.Checkouts(safefs.Plain, common) {
			e, covered, _ := r.store.Lookup(r.end, top) // then it is not covered
			if top == own || covered && e.Exists() && e.Omitted == 0 || !safefs.Plain.Stat(top+"/.git").Exists() {
				continue
			}
			gitDirs[gitDir] = true
			refs, _ := git.ReadRefs(git.OnDisk(safefs.Plain, gitDir)) // then it has no branch
			if branch, symbolic := strings.CutPrefix(refs["HEAD"], git.Symbolic); symbolic {
				branches[common+"/"+branch] = true
			}
		}
	}
	return gitDirs, branches
}

// ofOtherWorktree reports whether one of git's files belongs to another worktree alone.
func (r request) ofOtherWorktree(c snapshot.Change) bool {
	name := c.InGit()
	switch {
	case !r.otherGitDirs[c.GitDir] || slices.Contains(r.named, c.Path):
		return false
	case filepath.Base(c.GitDir) != ".git":
		return true
	}
	top, _, _ := strings.Cut(name, "/")
	local := []string{"index", "rebase-merge", "rebase-apply", "sequencer"}
	return name == "logs/HEAD" || slices.Contains(local, top) || name != "" && unicode.IsUpper(rune(name[0]))
}

// inOtherWorktree reports whether a ref is another worktree's own, or the branch that it has checked out.
func (r request) inOtherWorktree(c snapshot.RefChange) bool {
	own := r.ofOtherWorktree(snapshot.Change{Path: refPath(c), GitDir: c.GitDir})
	return own || r.otherBranches[refPath(c)] && !slices.Contains(r.named, refPath(c))
}

// GitPath returns the real path that a name such as .git/refs/heads/main stands for in a linked worktree or in a
// subfolder of a checkout, or "".
func (r *Run) GitPath(name string) string {
	rest, found := strings.CutPrefix(filepath.Clean(name)+"/", ".git/")
	top := git.Top(r.run.Dir)
	if !found || top == "" {
		return ""
	}
	return filepath.Join(git.CommonDir(safefs.Plain, git.Dir(safefs.Plain, top)), rest)
}
