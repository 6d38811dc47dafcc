package changes

import (
	"io"
	"slices"
	"strings"

	"sbx/internal/model/plan"
	"sbx/internal/workspace/git"
	"sbx/internal/workspace/safefs"
	"sbx/internal/workspace/snapshot"
)

// git's own files are put back like any others, which also repairs a repository that git can no longer read. But the
// user goes on using git after a run, so there are exceptions:
//
//   - Sound objects are only added, since later commits may need any of them.
//   - If the files that store refs have changed since, the refs are put back one by one instead.
//   - The index is compared by what it stages, and logs and the like never conflict.
//   - A repository that the run created goes as a whole, or not at all.

// repository is what is known about one git folder.
type repository struct {
	// isNew says that it did not exist before.
	isNew bool
	// refs are the present ones. byRef says that the files that store them are left alone.
	refs  git.Refs
	byRef bool
	// movesRefs is true if one of its refs is to be put back.
	movesRefs bool
	// inUse says that something in it has changed since.
	inUse bool
	// refreshedIndex is put back only if something else in the repository is.
	refreshedIndex *step
}

// refStep is the taking back of the change to one ref.
type refStep struct {
	snapshot.RefChange
	verdict verdict
	now     string
	// stashes is the present list, if the change replaced it.
	stashes git.Stashes
}

func (s *refStep) isBack() bool { return s.now == s.Old && s.stashes == s.OldStashes }

func (p *reversal) repository(gitDir string) *repository {
	if p.repositories[gitDir] == nil {
		added := func(name string) bool {
			s := p.byPath[gitDir+"/"+name]
			return s != nil && !s.Before.Exists()
		}
		refs, _ := git.ReadRefs(git.OnDisk(p.access, gitDir)) // those that cannot be read count as none
		isNew := added("HEAD") && (added("refs") || added("commondir"))
		p.repositories[gitDir] = &repository{refs: refs, isNew: isNew, byRef: !p.selects(gitDir)}
	}
	return p.repositories[gitDir]
}

// isMinor reports whether one of git's files is only a record of what happened. The stash is a log, but holds work.
func isMinor(name string) bool {
	top, _, _ := strings.Cut(name, "/")
	minor := []string{"logs", "COMMIT_EDITMSG", "ORIG_HEAD", "FETCH_HEAD", "AUTO_MERGE", "gc.log", "gc.pid"}
	derived := top == "objects" || name == "info/refs"
	return derived || slices.Contains(minor, top) && name != git.StashLog
}

func (p *reversal) judgeRefs() {
	changed := map[string]bool{}
	for _, c := range p.delta.Refs {
		changed[refPath(c)] = true
		repo := p.repository(c.GitDir)
		s := &refStep{RefChange: c, now: repo.refs[c.Name]}
		if c.SetsStashes() {
			s.stashes, _ = git.ReadStashes(git.OnDisk(p.access, c.GitDir), s.now) // then it has changed since
		}
		p.refs = append(p.refs, s)
		// The user may have checked out a branch that the run created.
		checkedOut := c.Old == "" && repo.refs["HEAD"] == git.Symbolic+c.Name && !p.movesHead(c.GitDir) &&
			repo.hasOtherBranch(c.Name) && p.mayHaveSwitched(c.GitDir)
		switch {
		case p.unsure && git.IsBackup(c.Name):
			repo.byRef = true
			continue
		case !p.selects(refPath(c)) || s.isBack():
			continue
		case s.now != "" && p.otherBranches[refPath(c)] && !slices.Contains(p.named, refPath(c)):
			s.verdict = elsewhere
			repo.byRef, repo.inUse = true, true
		case s.now == c.New && !checkedOut && (s.stashes == c.NewStashes || s.stashes == c.OldStashes) || p.overwrite:
			s.verdict = due
			repo.movesRefs, p.movesRefs = true, true
		default:
			s.verdict = conflict
			repo.inUse = true
		}
		repo.byRef = repo.byRef || s.now != c.New || s.verdict == conflict
	}
	p.keepHeads()
	for gitDir, repo := range p.repositories {
		for name := range repo.refs {
			repo.inUse = repo.inUse || repo.isNew && !p.overwrite && !changed[gitDir+"/"+name]
		}
	}
}

// keepHeads leaves the user on a branch on which they have since committed.
func (p *reversal) keepHeads() {
	kept := map[string]bool{}
	for _, s := range p.refs {
		if s.verdict == conflict {
			kept[refPath(s.RefChange)] = true
		}
	}
	for _, s := range p.refs {
		if s.Name != "HEAD" || s.verdict != due {
			continue
		}
		branch := git.CommonDir(p.access, s.GitDir) + "/" + strings.TrimPrefix(s.now, git.Symbolic)
		if kept[branch] {
			s.verdict = conflict
			p.repository(s.GitDir).byRef = true
		}
	}
}

// hasOtherBranch is false in a repository whose first commit is being taken back.
func (r *repository) hasOtherBranch(name string) bool {
	for other := range r.refs {
		if other != name && strings.HasPrefix(other, git.BranchPrefix) {
			return true
		}
	}
	return false
}

// mayHaveSwitched reports whether HEAD may have been written since the delta.
func (p *reversal) mayHaveSwitched(gitDir string) bool {
	written := func(name string) bool { return p.access.Stat(gitDir + "/" + name).ChangedSince(p.ended) }
	return written("HEAD") || written(git.TablesList)
}

// movesHead reports whether HEAD is to be put back.
func (p *reversal) movesHead(gitDir string) bool {
	return slices.ContainsFunc(p.refs, func(s *refStep) bool {
		return s.GitDir == gitDir && s.Name == "HEAD" && s.verdict == due
	})
}

// gitLeaves reports whether one of git's files stays as it is, whatever it holds.
func (p *reversal) gitLeaves(s *step) bool {
	if s.GitDir == "" {
		return false
	}
	branch, isLog := strings.CutPrefix(s.InGit(), "logs/")
	if s.now.Exists() && isLog && p.otherBranches[s.GitDir+"/"+branch] {
		return true
	}
	if isSpare(s.Change) && s.now.Exists() {
		return true
	}
	// A lock that was there at the start belonged to a command that has long ended.
	return strings.HasSuffix(s.Path, ".lock") && s.Before.Exists() ||
		isAdditive(s.Change) && !s.Before.Exists() && !p.repository(s.GitDir).isNew && !p.unsound[s.Path]
}

func (p *reversal) judgeGitFile(s *step) {
	if s.GitDir == "" || s.verdict != due && s.verdict != conflict {
		return
	}
	repo, name := p.repository(s.GitDir), s.InGit()
	switch {
	case isAdditive(s.Change) && s.Before.Exists() && !s.now.Exists():
		s.verdict, s.overwrites = due, false
	case s.IsIndex():
		p.judgeIndex(s)
	case !s.overwrites:
	case repo.isNew && (p.overwrite || isMinor(name)):
		s.verdict = due
	case isMinor(name):
		s.verdict = leave
	case git.StoresRefs(name) && !s.now.IsDir():
		repo.byRef = true
	}
	repo.inUse = repo.inUse || s.verdict == conflict
}

func (p *reversal) judgeIndex(s *step) {
	hashSize, err := git.HashSize(p.access, s.GitDir)
	now := git.Staged(p.access, s.Path, hashSize)
	switch {
	case err != nil || now == "":
	case now == p.staged(s.Before, s.GitDir, hashSize):
		// It has only been refreshed. The run's own version may still name trees that are gone.
		if s.verdict = leave; !s.overwrites {
			p.repository(s.GitDir).refreshedIndex = s
		}
	case s.overwrites && now == p.staged(s.After, s.GitDir, hashSize):
		s.verdict, s.overwrites = due, false
	}
}

// staged is git.Staged for an index in the store.
func (p *reversal) staged(index snapshot.Entry, gitDir string, hashSize int) string {
	if !index.Stat().IsFile() {
		return ""
	}
	scratch, err := p.store.Scratch()
	if err != nil {
		return ""
	}
	defer safefs.Plain.RemoveAll(scratch) //nolint:errcheck // a leftover expires
	err = p.store.Stream(index.File, func(content io.Reader) error {
		return safefs.Plain.Write(scratch+"/index", 0o600, content)
	})
	names, _ := p.access.Names(gitDir)
	for _, name := range names {
		if err == nil && strings.HasPrefix(name, "sharedindex.") {
			err = p.access.Put(gitDir+"/"+name, scratch+"/"+name)
		}
	}
	if err != nil {
		return ""
	}
	return git.Staged(safefs.Plain, scratch+"/index", hashSize)
}

// reconcileGit applies what has been learned about each repository to all of its files.
func (p *reversal) reconcileGit() {
	var inUse []string
	for gitDir, repo := range p.repositories {
		if repo.inUse {
			inUse = append(inUse, gitDir)
		}
	}
	// A submodule's git folder lies in that of its superproject, and neither works without the other.
	stays := func(gitDir string) bool {
		related := func(used string) bool {
			return plan.Under(used, gitDir) || plan.Under(gitDir, used) && p.repository(used).isNew
		}
		return p.repository(gitDir).isNew && (!p.selects(gitDir) || slices.ContainsFunc(inUse, related))
	}
	needsObjects := p.movesRefs || slices.ContainsFunc(p.steps, func(s *step) bool {
		return s.verdict == due && s.IsIndex()
	})
	for _, s := range p.steps {
		if s.GitDir == "" || s.verdict == leave {
			continue
		}
		switch repo := p.repository(s.GitDir); {
		case stays(s.GitDir) && s.InGit() == "HEAD":
			s.verdict = conflict
		case stays(s.GitDir), isSpare(s.Change) && !needsObjects,
			repo.byRef && !repo.isNew && git.StoresRefs(s.InGit()) && !isRefFolder(s):
			s.verdict = leave
		case repo.refreshedIndex != nil && s.verdict == due:
			repo.refreshedIndex.verdict = due
		}
	}
	for _, s := range p.refs {
		if stays(s.GitDir) && s.verdict == due {
			s.verdict = leave
		}
	}
}

// backups returns, by the common git folder, the refs that keep the user's later commits reachable.
func (p *reversal) backups() map[string][]git.RefUpdate {
	backups := map[string][]git.RefUpdate{}
	for _, s := range p.refs {
		later := s.now != s.New || p.unsure
		if s.verdict == due && later && git.IsObjectName(s.now) && !p.repository(s.GitDir).isNew {
			common := git.CommonDir(p.access, s.GitDir)
			backups[common] = append(backups[common], git.Backup(s.Name, s.now))
		}
	}
	return backups
}

// isRefFolder reports whether a step puts back one of the folders without which git does not recognize a repository.
func isRefFolder(s *step) bool {
	return s.Before.IsDir() && (s.InGit() == "refs" || s.InGit() == "reftable")
}
