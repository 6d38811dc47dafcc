package changes

import (
	"errors"
	"maps"
	"path/filepath"
	"slices"

	"sbx/internal/host/atomicfile"
	"sbx/internal/model/plan"
	"sbx/internal/model/text"
	"sbx/internal/workspace/git"
	"sbx/internal/workspace/owners"
	"sbx/internal/workspace/snapshot"
)

// The files of containers are put back like any others, with three differences:
//
//   - Only an owners.Job can change them.
//   - Their owners are put back too.
//   - A container's folder may be a database, so it is taken back as a whole or not at all.

// KeptFolder is a container's folder of which nothing is taken back.
type KeptFolder struct {
	Path, Why string
	// Overwrite says that overwriting would take all of it back.
	Overwrite bool
}

// Folder counts the files that an undo removes and restores in a container's folder.
type Folder struct {
	Path              string
	Removed, Restored int
}

// containers is what a reversal knows about the files of containers.
type containers struct {
	// inJob says that this process is an owners.Job.
	inJob bool
	// outOfReach holds the paths at and below which this process cannot act.
	outOfReach map[string]bool
	// folders caches folderOf, and withUsersFiles holds the folders that had files of the user's.
	folders        map[string]string
	withUsersFiles map[string]bool
	// strangers lists what no change accounts for, in a container's folder that is to come or go.
	strangers []string
	whole     []KeptFolder
}

func (p *reversal) findOutOfReach() {
	p.outOfReach = map[string]bool{}
	if p.inJob {
		return
	}
	outermost := map[string]string{}
	check := func(path string, wasContainers bool) {
		dir := filepath.Dir(path)
		if _, known := outermost[dir]; !known {
			outermost[dir] = owners.Outermost(p.access, dir)
		}
		if outermost[dir] != "" {
			p.outOfReach[outermost[dir]] = true
		} else if p.reaches(dir) && (wasContainers || owners.Of(p.access.Stat(path)).IsContainer()) {
			p.outOfReach[path] = true
		}
	}
	for _, s := range p.steps {
		if p.wanted(s.Change) && !isSpare(s.Change) {
			check(s.Path, s.Before.IsContainer())
		}
	}
	for _, gap := range p.gaps {
		if gap.Why == snapshot.Unreadable && !slices.ContainsFunc(p.oldGaps, sameAs(gap)) && p.selects(gap.Path) {
			check(gap.Path, false)
		}
	}
	for _, s := range p.refs {
		if !p.reaches(refPath(s.RefChange)) {
			s.verdict = leave
		}
	}
}

func sameAs(gap snapshot.Gap) func(snapshot.Gap) bool {
	return func(other snapshot.Gap) bool { return other.Path == gap.Path }
}

func (p *reversal) reaches(path string) bool {
	for ; path != "/" && len(p.outOfReach) > 0; path = filepath.Dir(path) {
		if p.outOfReach[path] {
			return false
		}
	}
	return true
}

// folderOf returns the outermost container's folder that is or contains a folder, or "".
func (p *reversal) folderOf(dir string) string {
	if plan.Under(p.rules.Dir, dir) || slices.Contains(p.rules.Found.Roots, dir) {
		return ""
	}
	folder, known := p.folders[dir]
	if known {
		return folder
	}
	if folder = p.folderOf(filepath.Dir(dir)); folder == "" && !git.InGitDir(dir) && !p.withUsersFiles[dir] {
		now, s := p.access.Stat(dir), p.byPath[dir]
		if now.IsDir() && owners.Of(now).IsContainer() || s != nil && s.Before.IsDir() && s.Before.IsContainer() {
			folder = dir
		}
	}
	p.folders[dir] = folder
	return folder
}

// findStrangers clears them away if the request overwrites.
func (p *reversal) findStrangers() error {
	if !p.inJob {
		return nil
	}
	p.folders, p.withUsersFiles = map[string]string{}, map[string]bool{}
	for _, s := range p.steps {
		isUsers := s.Before.HasContent() && !s.Before.IsContainer()
		for dir := filepath.Dir(s.Path); isUsers && !p.withUsersFiles[dir]; dir = filepath.Dir(dir) {
			p.withUsersFiles[dir] = true
		}
	}
	var failures []error
	for _, s := range p.steps {
		if !s.now.IsDir() || s.Before.IsDir() == s.After.IsDir() || s.GitDir != "" || p.folderOf(s.Path) == "" {
			continue
		}
		names, err := p.access.Names(s.Path)
		failures = append(failures, err)
		for _, name := range names {
			switch path := s.Path + "/" + name; {
			case p.byPath[path] != nil || atomicfile.IsTemp(name):
			case p.overwrite:
				failures = append(failures, p.clear(path))
			default:
				p.strangers = append(p.strangers, path)
			}
		}
	}
	return errors.Join(failures...)
}

// judgeOwners finds what stays, but has been given to a container or taken from one.
func (p *reversal) judgeOwners() {
	for _, s := range p.steps {
		if !p.inJob || s.verdict != leave || !s.now.Exists() || owners.Of(s.now) == s.Before.Owner {
			continue
		}
		changed := s.Before.Owner != s.After.Owner || s.Before.IsAt(p.access, s.Path)
		if s.Before.Exists() && changed || p.staysInGit(s) {
			s.verdict = reown
		}
	}
}

// staysInGit reports whether a step is for a new file in a repository that goes back to the user.
func (p *reversal) staysInGit(s *step) bool {
	repository := p.byPath[s.GitDir]
	return !s.Before.Exists() && repository != nil && repository.Before.IsDir() && !repository.Before.IsContainer()
}

// keepWhole leaves each container's folder in which something cannot be taken back, unless a part of it is named.
func (p *reversal) keepWhole() {
	if !p.inJob {
		return
	}
	obstacles := p.obstacles()
	kept := map[string]KeptFolder{}
	for _, s := range p.steps {
		folder := p.folderOf(s.Path)
		isPart := func(named string) bool { return named != folder && plan.Under(named, folder) }
		if obstacle, found := obstacles[folder]; found && s.verdict != leave && !slices.ContainsFunc(p.named, isPart) {
			s.verdict, kept[folder] = leave, obstacle
		}
	}
	for _, s := range p.refs {
		if _, found := kept[p.folderOf(s.GitDir)]; found {
			s.verdict = leave
		}
	}
	for _, folder := range slices.Sorted(maps.Keys(kept)) {
		p.whole = append(p.whole, kept[folder])
	}
}

// obstacles returns one for each container's folder that has any, and prefers one that overwriting does not remove.
func (p *reversal) obstacles() map[string]KeptFolder {
	found := map[string]KeptFolder{}
	add := func(path, why string, overwrite bool) {
		folder := p.folderOf(path)
		if old, known := found[folder]; folder != "" && (!known || old.Overwrite && !overwrite) {
			found[folder] = KeptFolder{p.rules.Rel(folder), text.Line(p.rules.Rel(path)) + " " + why, overwrite}
		}
	}
	for _, s := range p.steps {
		switch s.verdict {
		case conflict:
			add(s.Path, "has changed since", !p.overwrite)
		case onlyCopy:
			add(s.Path, "was moved in from elsewhere", true)
		case lost:
			add(s.Path, "is missing from the store", false)
		case leave, due, unnamed, users, elsewhere, reown:
		}
	}
	for _, path := range p.strangers {
		add(path, "is not among the changes", true)
	}
	for _, gap := range slices.Concat(p.oldGaps, p.gaps) {
		matters := gap.Why == snapshot.Unreadable || gap.Why == snapshot.TooLarge || gap.Why == snapshot.Sparse
		if matters && p.byPath[gap.Path] == nil && !slices.Contains(p.strangers, gap.Path) {
			add(gap.Path, "has no snapshot", false)
		}
	}
	return found
}

// sumUpFolders replaces the changes in each container's folder with their count, if there are several. It leaves what
// the user must see by name: conflicts, protected paths, and files that change hands.
func (p *reversal) sumUpFolders(all []snapshot.Change, conflicts map[string]bool) ([]snapshot.Change, []Folder) {
	if !p.inJob {
		return all, nil
	}
	inside := map[string][]snapshot.Change{}
	for _, c := range all {
		changesHands := c.Before.HasContent() && c.After.HasContent() && c.Before.IsContainer() != c.After.IsContainer()
		if dir := p.folderOf(c.Path); dir != "" && !conflicts[c.Path] && !isProtected(p.rules, c) && !changesHands {
			inside[dir] = append(inside[dir], c)
		}
	}
	var folders []Folder
	counted := map[string]bool{}
	for _, dir := range slices.Sorted(maps.Keys(inside)) {
		folder := countFiles(p.rules.Rel(dir), inside[dir])
		if len(inside[dir]) == 1 || folder.Removed+folder.Restored == 0 {
			continue
		}
		folders = append(folders, folder)
		for _, c := range inside[dir] {
			counted[c.Path] = true
		}
	}
	return slices.DeleteFunc(all, func(c snapshot.Change) bool { return counted[c.Path] }), folders
}

func countFiles(path string, changes []snapshot.Change) Folder {
	folder := Folder{Path: path}
	for _, c := range changes {
		if c.Before.HasContent() {
			folder.Restored++
		} else if c.After.HasContent() {
			folder.Removed++
		}
	}
	return folder
}
