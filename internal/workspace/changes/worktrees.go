package changes

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"sbx/internal/model/plan"
	"sbx/internal/workspace/git"
	"sbx/internal/workspace/safefs"
	"sbx/internal/workspace/snapshot"
)

// worktrees is a repository's checkouts during a run, including those that have gone since.
type worktrees struct {
	// common is the git folder that they share.
	common string
	// own says, by its git folder, whether a checkout is one in which the run worked. The main one's is common.
	own map[string]bool
	// linked is true if the run's directory is in a linked worktree.
	linked bool
}

// commonDirs lists the repositories in which something has changed, each before those of its submodules.
func (r *Run) commonDirs() (dirs []string) {
	seen := map[string]bool{"": true, "/": true}
	for _, c := range r.delta.Changes {
		for dir := c.GitDir; !seen[dir]; dir = filepath.Dir(dir) {
			seen[dir] = true
			if r.isRepository(r.run.Start, dir) {
				dirs = append(dirs, dir)
			}
		}
	}
	slices.Sort(dirs)
	return dirs
}

func (r *Run) isRepository(in snapshot.Snapshot, dir string) bool {
	return !slices.ContainsFunc([]string{"HEAD", "objects", "refs"}, func(name string) bool {
		e, _, _ := r.store.Lookup(in, dir+"/"+name) // then it is missing
		return !e.Exists()
	})
}

func (r *Run) worktreesOf(common string) worktrees {
	w := worktrees{common: common, own: map[string]bool{}}
	tops := r.recordedTops(common)
	var home string
	for gitDir, top := range tops {
		if top != "" && plan.Under(r.run.Dir, top) && len(top) > len(tops[home]) {
			home = gitDir
		}
	}
	for gitDir, top := range tops {
		w.own[gitDir] = gitDir == home || top != "" && r.covers(top)
	}
	w.linked = home != "" && home != common
	if tops[common] == "" { // it is bare, or a submodule's
		w.own[common] = !w.linked
	}
	return w
}

// recordedTops is git.Checkouts for both snapshots. A top that they do not show is "".
func (r *Run) recordedTops(common string) map[string]string {
	tops := map[string]string{}
	if filepath.Base(common) == ".git" {
		tops[common] = filepath.Dir(common)
	}
	for _, in := range []snapshot.Snapshot{r.run.Start, r.end} {
		entries, _ := r.store.List(in, common+"/worktrees") // then there are none
		for _, e := range entries {
			gitDir := common + "/worktrees/" + e.Name
			pointer, _ := r.store.GitFiles(in, gitDir).Read("gitdir") // then the top is not known
			top, found := strings.CutSuffix(strings.TrimRight(string(pointer), "\r\n"), "/.git")
			if !found {
				top = ""
			} else if !filepath.IsAbs(top) {
				top = filepath.Join(gitDir, top)
			}
			tops[gitDir] = cmp.Or(tops[gitDir], top)
		}
	}
	return tops
}

// covers reports whether the snapshots record the files in a folder.
func (r *Run) covers(dir string) bool {
	e, covered, _ := r.store.Lookup(r.end, dir) // then it is not covered
	return covered && e.Omitted == 0
}

// sharedNames lists what a git folder keeps for all worktrees, after gitrepository-layout(5).
var sharedNames = strings.Fields(`branches common config description gc hooks info lfs logs lost-found objects
	packed-refs refs reftable remotes rr-cache shallow svn worktrees`)

// checkoutOf returns the git folder of the checkout that has a path to itself, or "" if they all share it.
func (w worktrees) checkoutOf(path string) string {
	name := strings.TrimPrefix(path, w.common+"/")
	top, rest, _ := strings.Cut(name, "/")
	stem, _, _ := strings.Cut(top, ".")
	switch {
	case top == "worktrees" && rest != "":
		linked, _, _ := strings.Cut(rest, "/")
		return w.common + "/worktrees/" + linked
	case top == "config.worktree", name == "logs/HEAD", name == "info/sparse-checkout",
		strings.HasPrefix(strings.TrimPrefix(name, "logs/"), "refs/bisect"):
		return w.common
	case path == w.common || slices.Contains(sharedNames, stem):
		return ""
	}
	return w.common
}

// otherBranches returns the paths of the branches that are checked out now where the run did not work.
func (r *Run) otherBranches() map[string]bool {
	branches := map[string]bool{}
	for _, common := range r.commons {
		own := r.worktreesOf(common).own
		for gitDir, top := range git.Checkouts(safefs.Plain, common) {
			if own[gitDir] || !safefs.Plain.Stat(top+"/.git").Exists() {
				continue
			}
			if branch := branchOf(git.OnDisk(safefs.Plain, gitDir)); branch != "" {
				branches[common+"/"+branch] = true
			}
		}
	}
	return branches
}

// branchOf returns the branch that a checkout is on, or "".
func branchOf(files git.Files) string {
	refs, _ := git.ReadRefs(files) // then it has none
	if branch, symbolic := strings.CutPrefix(refs["HEAD"], git.Symbolic); symbolic {
		return branch
	}
	return ""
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
