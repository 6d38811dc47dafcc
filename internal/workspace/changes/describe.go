package changes

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"sbx/internal/workspace/git"
	"sbx/internal/workspace/rules"
	"sbx/internal/workspace/safefs"
	"sbx/internal/workspace/snapshot"
)

const (
	maxCommits = 20
	// countTimeout is when no further branch has its commits counted.
	countTimeout = 2 * time.Second
)

func isProtected(r *rules.Rules, c snapshot.Change) bool {
	return c.GitDir != "" && git.Runs(c.InGit()) || r.Protected(c.Path).Root != ""
}

// listed returns the changes that are worth a line, those to protected paths first. A folder is left out if its
// content says the same. Of git's own files there are only those that run programs, and the repository as a whole.
func listed(r *rules.Rules, changes []snapshot.Change) []snapshot.Change {
	filled, comesOrGoes, stashMoved := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for _, c := range changes {
		if c.InGit() == git.StashRef {
			stashMoved[c.GitDir] = true
		}
		if c.Path == c.GitDir {
			comesOrGoes[c.Path] = !c.Before.Exists() || !c.After.Exists()
		}
		filled[filepath.Dir(c.Path)] = true
	}
	var protected, others []snapshot.Change
	for _, c := range changes {
		name := c.InGit()
		whole := !c.Before.Exists() || !c.After.Exists()
		isFolder := c.Before.IsDir() || c.After.IsDir()
		switch {
		case filepath.Base(c.GitDir) == ".git" && whole && (name == "" || name == "HEAD" && !comesOrGoes[c.GitDir]):
			others = append(others, asRepository(c))
		case isFolder && whole && filled[c.Path], !restorable(c.Before) || !restorable(c.After):
		case isFolder && whole && strings.HasSuffix(c.Path, "/"+rules.Worktrees): // another run's mount point
		case name == git.StashLog && !stashMoved[c.GitDir]: // an older stash has gone
			others = append(others, c)
		case c.GitDir != "" && !c.Before.Exists() && !strings.HasPrefix(name, "hooks/"):
		case isProtected(r, c):
			protected = append(protected, c)
		case c.GitDir == "":
			others = append(others, c)
		}
	}
	return append(protected, others...)
}

// asRepository turns the coming or going of HEAD into that of its folder.
func asRepository(head snapshot.Change) snapshot.Change {
	folder := snapshot.Entry{File: snapshot.File{Mode: syscall.S_IFDIR}}
	if head.Before.Exists() {
		return snapshot.Change{Path: head.GitDir, Before: folder}
	}
	return snapshot.Change{Path: head.GitDir, After: folder}
}

// restorable is false for a socket or a device.
func restorable(e snapshot.Entry) bool { return !e.Exists() || e.Stat().Copyable() }

func describeFile(r *rules.Rules, c snapshot.Change) File {
	file := File{Path: r.Rel(c.Path), Change: Modified, Protected: isProtected(r, c)}
	if !c.Before.Exists() {
		file.Change = Added
	} else if !c.After.Exists() {
		file.Change = Deleted
	}
	return file
}

// describeGaps takes the first of those with the same path, and puts the changed and created ones first.
func describeGaps(r *rules.Rules, gaps []snapshot.Gap) []Gap {
	changed, others := []Gap{}, []Gap{}
	gaps = slices.Clone(gaps)
	slices.SortStableFunc(gaps, func(a, b snapshot.Gap) int { return strings.Compare(a.Path, b.Path) })
	for _, gap := range slices.CompactFunc(gaps, func(a, b snapshot.Gap) bool { return a.Path == b.Path }) {
		described := Gap{Path: r.Rel(gap.Path), Reason: gap.Why.String(), Changed: gap.Changed, Created: gap.Created}
		if gap.Changed || gap.Created {
			changed = append(changed, described)
		} else {
			others = append(others, described)
		}
	}
	return append(changed, others...)
}

func refPath(c snapshot.RefChange) string { return c.GitDir + "/" + c.Name }

func describeRef(r *rules.Rules, c snapshot.RefChange) Ref {
	return Ref{Name: c.Name, Before: c.Old, After: c.New, Repository: r.Rel(c.GitDir)}
}

// describeRefs gives each new commit to one branch, and prefers the one that is checked out.
func (r *Run) describeRefs(changes []snapshot.RefChange) []Ref {
	refs := make([]Ref, len(changes))
	branches := map[string][]*Ref{}
	for i, c := range changes {
		refs[i] = describeRef(r.rules, c)
		if git.IsObjectName(c.New) && (c.Name == "HEAD" || strings.HasPrefix(c.Name, git.BranchPrefix)) {
			branches[c.GitDir] = append(branches[c.GitDir], &refs[i])
		}
	}
	deadline := time.Now().Add(countTimeout)
	for gitDir, list := range branches {
		r.countCommits(gitDir, list, deadline)
	}
	return refs
}

// countCommits does without what it cannot read. The refs are listed all the same.
func (r *Run) countCommits(gitDir string, branches []*Ref, deadline time.Time) {
	common := git.CommonDir(safefs.Plain, gitDir)
	before, _ := git.ReadRefs(r.store.GitFiles(r.run.Start, common))
	after, _ := git.ReadRefs(r.store.GitFiles(r.end, gitDir))
	known := slices.Collect(maps.Values(before))
	known = append(known, r.others.commits[common]...)
	for name, value := range after {
		// The run did not make the commits of a repository that it cloned.
		if strings.HasPrefix(name, "refs/remotes/") && len(before) == 0 {
			known = append(known, value)
		}
	}
	if i := slices.IndexFunc(branches, func(ref *Ref) bool { return git.Symbolic+ref.Name == after["HEAD"] }); i > 0 {
		branches[0], branches[i] = branches[i], branches[0]
	}
	scratch, err := r.store.Scratch()
	if err != nil {
		return
	}
	defer safefs.Plain.RemoveAll(scratch) //nolint:errcheck // a leftover expires
	for _, ref := range branches {
		if time.Now().Before(deadline) {
			objects := []string{common + "/objects"}
			ref.Commits, ref.Count, _ = git.NewCommits(scratch, objects, ref.After, known, maxCommits)
			known = append(known, ref.After)
		}
	}
}
