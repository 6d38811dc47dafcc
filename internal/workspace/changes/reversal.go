package changes

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"sbx/internal/host/atomicfile"
	"sbx/internal/model/plan"
	"sbx/internal/workspace/owners"
	"sbx/internal/workspace/safefs"
	"sbx/internal/workspace/snapshot"
)

// verdict says what becomes of a change.
type verdict int

const (
	// leave is for what is as it was, was not asked for, or does no harm where it is.
	leave verdict = iota
	due
	// conflict is for what has changed again since.
	conflict
	// unnamed is for a protected file that is guarded.
	unnamed
	// onlyCopy is for a file that was moved in from where no snapshot has it.
	onlyCopy
	// users is for a change that the sandbox cannot have made, and elsewhere for a ref of another worktree.
	users
	elsewhere
	// lost is for a version that the store should have, but does not.
	lost
	// reown is for what stays, but gets its earlier owner back.
	reown
)

// step is the taking back of one change.
type step struct {
	snapshot.Change
	verdict verdict
	now     safefs.Entry
	// overwrites is true if what is there now is not the change's After.
	overwrites bool
}

// reversal compares a delta with the files as they are now. Every step is atomic and can be recognized as done, so
// the same request finishes a reversal that was interrupted.
type reversal struct {
	request
	access *safefs.Access
	// steps is sorted by path.
	steps        []*step
	byPath       map[string]*step
	refs         []*refStep
	repositories map[string]*repository
	// movesRefs is true if any ref is to be put back.
	movesRefs bool
	containers
}

func newReversal(wanted request, access *safefs.Access) (*reversal, error) {
	p := &reversal{request: wanted, access: access, byPath: map[string]*step{}, repositories: map[string]*repository{}}
	p.inJob = owners.InJob()
	for _, c := range wanted.delta.Changes {
		p.add(&step{Change: c})
	}
	p.judgeRefs()
	p.findOutOfReach()
	for _, s := range p.steps {
		if p.wanted(s.Change) && p.reaches(s.Path) {
			p.judge(s)
		}
	}
	p.reconcileGit()
	if err := p.findStrangers(); err != nil {
		return nil, err
	}
	for _, s := range slices.Backward(p.steps) {
		if s.verdict == due && s.now.IsDir() && !s.Before.IsDir() {
			if err := p.judgeContent(s); err != nil {
				return nil, err
			}
		}
	}
	slices.SortFunc(p.steps, func(a, b *step) int { return strings.Compare(a.Path, b.Path) })
	for _, s := range p.steps {
		if s.verdict == due && s.Before.Exists() && !s.now.Exists() && p.blocked(filepath.Dir(s.Path)) {
			s.verdict = conflict
		}
	}
	p.judgeOwners()
	p.keepWhole()
	return p, nil
}

func (p *reversal) add(s *step) {
	p.steps = append(p.steps, s)
	p.byPath[s.Path] = s
}

func (p *reversal) wanted(c snapshot.Change) bool {
	leadsTo := func(path string) bool { return plan.Under(path, c.Path) }
	return p.selects(c.Path) || c.Before.IsDir() && !c.After.IsDir() && slices.ContainsFunc(p.named, leadsTo) ||
		isAdditive(c) && p.movesRefs
}

func (p *reversal) judge(s *step) {
	s.now = p.access.Stat(s.Path)
	if !restorable(s.Before) || p.gitLeaves(s) || s.Before.IsAt(p.access, s.Path) {
		return
	}
	s.overwrites = !s.After.IsAt(p.access, s.Path) || p.isLater(s.Change)
	switch {
	case s.Before.HasContent() && !p.store.Has(s.Before.File):
		s.verdict = lost
	case p.isUsers != nil && p.isUsers(s.Change) && !slices.Contains(p.named, s.Path):
		s.verdict = users
	case p.guarded && s.Before.HasContent() && isProtected(p.rules, s.Change) && !p.names(s.Change):
		s.verdict = unnamed
	case !s.overwrites && !p.overwrite && s.GitDir == "" && p.cameIn != nil && p.cameIn(s.Path):
		s.verdict = onlyCopy
	case !s.overwrites || p.halfDone(s) || p.overwrite && !s.now.Unknown():
		s.verdict = due
	default:
		s.verdict = conflict
	}
	p.judgeGitFile(s)
}

// names reports whether the user has named a protected file, or the protected folder that it is in.
func (p *reversal) names(c snapshot.Change) bool {
	root := c.Path
	if found := p.rules.Protected(c.Path).Root; found != "" {
		root = found
	}
	return slices.ContainsFunc(p.named, func(path string) bool {
		return plan.Under(c.Path, path) && plan.Under(path, root)
	})
}

// halfDone reports whether a path is in a state that an interrupted reversal leaves, and that holds nothing to lose.
func (p *reversal) halfDone(s *step) bool {
	changesType := s.Before.IsDir() != s.After.IsDir()
	return changesType && (!s.now.Exists() || s.now.IsDir())
}

// judgeContent decides about a folder that is to go, by what would be left in it.
func (p *reversal) judgeContent(folder *step) error {
	names, err := p.access.Names(folder.Path)
	if err != nil {
		return err
	}
	// What has been put into a new folder since is not in the way of anything.
	clears := p.overwrite && (folder.Before.Exists() || !folder.After.IsDir() ||
		folder.GitDir != "" && p.repository(folder.GitDir).isNew)
	for _, name := range names {
		path := folder.Path + "/" + name
		switch s := p.byPath[path]; {
		case s != nil && s.verdict == due:
		case clears || atomicfile.IsTemp(name):
			err = errors.Join(err, p.clear(path))
		case folder.Before.Exists():
			folder.verdict = conflict
		default:
			folder.verdict = leave
		}
	}
	return err
}

// clear plans the removal of a path and everything below it.
func (p *reversal) clear(path string) error {
	s := p.byPath[path]
	if s == nil {
		s = &step{Change: snapshot.Change{Path: path, GitDir: p.byPath[filepath.Dir(path)].GitDir}}
		p.add(s)
	}
	s.verdict, s.now, s.overwrites = due, p.access.Stat(path), true
	if s.After = snapshot.Describe(s.now); !s.now.IsDir() {
		return nil
	}
	names, err := p.access.Names(path)
	for _, name := range names {
		if child := p.byPath[path+"/"+name]; child == nil || child.verdict != due {
			err = errors.Join(err, p.clear(path+"/"+name))
		}
	}
	return err
}

// blocked reports whether something that stays keeps a path from being a folder.
func (p *reversal) blocked(dir string) bool {
	if s := p.byPath[dir]; s != nil && s.verdict == due {
		return !s.Before.IsDir()
	}
	if entry := p.access.Stat(dir); entry.Exists() {
		return !entry.IsDir()
	}
	return p.blocked(filepath.Dir(dir))
}

// due lists the paths and refs that are to be written.
func (p *reversal) due() (names []string) {
	for _, s := range p.steps {
		if s.verdict == due || s.verdict == reown {
			names = append(names, s.Path)
		}
	}
	for _, s := range p.refs {
		if s.verdict == due {
			names = append(names, refPath(s.RefChange)+" "+s.now)
		}
	}
	return names
}
