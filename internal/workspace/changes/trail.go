package changes

import (
	"slices"
	"strings"

	"sbx/internal/workspace/git"
)

// trail is what the reflogs say about who has moved a repository's branches. git logs a commit twice: for the branch,
// and for the HEAD of the checkout in which it was made.
type trail struct {
	start, end       git.Files
	startLog, endLog func(ref string) []git.LogEntry
	// visited holds the branches that the run's checkouts were on at some time. theirs holds those that only other
	// checkouts were on at the end.
	visited, theirs map[string]bool
	// reached holds the commits to which the run's checkouts moved, other than by switching branches.
	reached map[string]bool
}

func (r *Run) newTrail(w worktrees) *trail {
	t := &trail{
		start: r.store.GitFiles(r.run.Start, w.common), end: r.store.GitFiles(r.end, w.common),
		visited: map[string]bool{}, theirs: map[string]bool{}, reached: map[string]bool{},
	}
	t.startLog, t.endLog = git.Logs(t.start), git.Logs(t.end)
	var current []string
	for gitDir, own := range w.own {
		start, end := r.store.GitFiles(r.run.Start, gitDir), r.store.GitFiles(r.end, gitDir)
		branch := branchOf(end)
		if !own {
			t.theirs[branch] = true
			continue
		}
		current = append(current, branch)
		t.visited[branchOf(start)], t.visited[branch] = true, true
		for _, e := range added(git.Logs(start)("HEAD"), git.Logs(end)("HEAD")) {
			t.follow(e)
		}
	}
	for _, branch := range current {
		delete(t.theirs, branch)
	}
	return t
}

// follow takes note of an entry in the log of one of the run's HEADs.
func (t *trail) follow(e git.LogEntry) {
	if names, switched := strings.CutPrefix(e.Message, "checkout: moving from "); switched {
		from, to, _ := strings.Cut(names, " to ")
		t.visited[git.BranchPrefix+from], t.visited[git.BranchPrefix+to] = true, true
		return
	}
	t.reached[e.ID] = true
	if names, renamed := strings.CutPrefix(e.Message, "Branch: renamed "); renamed {
		from, to, _ := strings.Cut(names, " to ")
		t.visited[from], t.visited[to] = true, true
	} else if _, branch, rebased := strings.Cut(e.Message, "(finish): returning to "); rebased {
		t.visited[branch] = true
	}
}

// added returns the entries of a log that an earlier version of it lacks.
func added(earlier, later []git.LogEntry) []git.LogEntry {
	old := map[string]int{}
	for _, e := range earlier {
		old[e.Key()]++
	}
	return slices.DeleteFunc(slices.Clone(later), func(e git.LogEntry) bool {
		old[e.Key()]--
		return old[e.Key()] >= 0
	})
}

func (t *trail) isReadable() bool {
	_, err := git.ReadRefs(t.end)
	return err == nil
}

// othersMove returns the newest entry of the run's time that another checkout has made in a branch's log.
func (t *trail) othersMove(branch string) (e git.LogEntry, found bool) {
	if !strings.HasPrefix(branch, git.BranchPrefix) {
		return e, false
	}
	for _, e := range slices.Backward(added(t.startLog(branch), t.endLog(branch))) {
		if strings.HasPrefix(e.Message, "Branch: ") { // renamed or copied, so the rest is another branch's log
			break
		}
		if !t.reached[e.ID] && movesHead(e) {
			return e, true
		}
	}
	return e, false
}

// movesHead reports whether an entry is by a command that works on the branch that is checked out.
func movesHead(e git.LogEntry) bool {
	command, _, _ := strings.Cut(strings.Replace(e.Message, ":", " ", 1), " ")
	return slices.Contains(strings.Fields("am cherry-pick commit merge pull rebase reset revert"), command)
}

func (t *trail) movedByOther(branch string) bool {
	_, found := t.othersMove(branch)
	return found || t.theirs[branch]
}

// othersCommit returns the newest commit that another checkout has made on a branch, or "". It stops where the branch
// may have got commits of the run's, as by a merge.
func (t *trail) othersCommit(branch string) (commit string) {
	for _, e := range added(t.startLog(branch), t.endLog(branch)) {
		isCommit := strings.HasPrefix(e.Message, "commit") && !strings.HasPrefix(e.Message, "commit (merge)")
		if t.reached[e.ID] || !isCommit && !strings.HasPrefix(e.Message, "branch: Created") {
			break
		} else if isCommit {
			commit = e.ID
		}
	}
	return commit
}

// before returns the value that a shared ref would have without the run. That is its new one if the run had no part in
// the change.
func (t *trail) before(u git.RefUpdate) string {
	if !t.visited[u.Name] || t.theirs[u.Name] {
		return u.New
	}
	if e, found := t.othersMove(u.Name); found {
		return e.ID
	}
	return u.Old
}
