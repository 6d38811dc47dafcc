package monitor

import (
	"encoding/binary"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"sbx/internal/model/plan"
	"sbx/internal/workspace/git"
	"sbx/internal/workspace/rules"
	"sbx/internal/workspace/safefs"
)

const (
	// settleTime is how old a folder's ctime must be before any later change is sure to alter it.
	settleTime = 20 * time.Millisecond
	// purposeKey is the cache entry that says for which patterns the cache is valid. Raise its number whenever the
	// names that are always searched for change.
	purposeKey = "/3"
	// maxStaleFolders is how far the cache may outgrow twice the size of the project before it is cleared.
	maxStaleFolders = 256
	// maxFolderPath leaves room below PATH_MAX for the names in a folder, and for the path of its private copy.
	maxFolderPath = 3000
)

// scanner lists a folder only if that has changed since the last scan, so a scan costs one stat for each folder.
type scanner struct {
	// cache maps a folder to its version (16 bytes) and its entries of interest, which are separated by slashes. Each
	// is a mark followed by a name.
	cache   safefs.Table
	dirty   bool
	visited int
	// first is true during the scan at the start.
	first bool
	// skipped holds the folders that are neither scanned nor watched.
	skipped map[string]bool
}

// Marks of entries: a folder, or anything else that must be examined.
const (
	markFolder = 'd'
	markOther  = 'f'
)

// scanCachePath keeps a run in another folder from displacing the cache of the project's own directory.
func (p *project) scanCachePath() string {
	if p.plan.Project.Main != "" {
		return p.store.Path("folders-elsewhere")
	}
	return p.store.Path("folders")
}

func (p *project) loadScanCache() {
	s := &p.scanner
	s.cache, _ = safefs.LoadTable(p.scanCachePath()) // a cache may be lost
	if purpose := p.rules.Wildcards(); s.cache[purposeKey] != purpose {
		s.cache = safefs.Table{purposeKey: purpose}
	}
}

// saveScanCache follows the first scan. Events bring scans only of folders that have just changed, which need no cache.
func (p *project) saveScanCache() {
	s := &p.scanner
	if len(s.cache) > 2*s.visited+maxStaleFolders {
		s.cache = safefs.Table{purposeKey: s.cache[purposeKey]}
		s.dirty = true
	}
	if s.dirty && p.phase == planning {
		_ = s.cache.Save(p.scanCachePath())
	}
	s.cache = nil
}

// scan watches the folders at and below a path, and lists what must be examined there.
func (p *project) scan(path string, by author) []change {
	var found []change
	p.visit(path, by, true, &found)
	return found
}

// visit is scan. wanted says that path must be examined even if it is an ordinary folder.
func (p *project) visit(path string, by author, wanted bool, found *[]change) {
	protected := p.rules.Protected(path).Level != rules.None
	level, _ := p.rules.Hidden(path, true)
	isHooks := filepath.Base(path) == "hooks" && p.inBareRepository(path)
	if wanted || protected || level != rules.None || git.InGitDir(path) || isHooks {
		*found = append(*found, change{path: path, by: by})
	}
	// What the sandbox has put in a folder before that was hidden must still be held.
	hidden := level != rules.None && (by.byUser() || !protected)
	if hidden || p.secrets.closed[path] || !p.enters(path, protected) {
		return
	}
	entry := p.access.Stat(path)
	unsearchable := entry.IsDir() && entry.Own() && entry.Mode&0o500 != 0o500
	tooDeep := entry.IsDir() && len(path) > maxFolderPath
	if by == earlier && (tooDeep || unsearchable && (!protected || !p.everCovered[path])) {
		p.closeFolder(path, found)
		return
	}
	if entry.Unknown() {
		p.obscured[path] = true
	}
	if !entry.IsDir() {
		return
	}
	if isShut(p.access, path, entry) {
		p.visitShut(path, by, found)
		return
	}
	p.watch(path)
	for item := range strings.SplitSeq(p.list(path, protected), "/") {
		switch {
		case item == "":
		case item[0] == markFolder:
			p.visit(path+"/"+item[1:], by, false, found)
		default:
			*found = append(*found, change{path: path + "/" + item[1:], by: by})
		}
	}
}

// closeFolder hides all of a folder that cannot be searched, because the sandbox could open it with chmod, or
// walk down to it step by step.
func (p *project) closeFolder(dir string, found *[]change) {
	switch name := filepath.Base(dir); {
	case name == "hooks" && git.InGitDir(dir): // it gets a copy
	case slices.Contains(p.rules.Found.Roots, dir) || git.InGitDir(dir):
		p.fail(closed(dir))
	default:
		p.secrets.closed[dir] = true
		*found = append(*found, change{path: dir, by: earlier})
	}
}

// enters reports whether a scan goes into a folder.
func (p *project) enters(dir string, protected bool) bool {
	if dir == p.stateFolder() || p.denied(dir) {
		return false
	}
	continues, _ := p.rules.Continues(dir)
	if p.repos.awaited[dir] {
		return true
	}
	if git.InGitDir(dir) {
		return protected || p.entersGit(dir) || continues && p.namedInGit(dir)
	}
	rel := p.rules.Rel(dir)
	switch inProject := plan.Under(dir, p.rules.Dir); {
	case protected && rules.InDependencies(filepath.Base(dir)):
		return continues || !p.getsCopy(dir) // a copy's packages are refreshed as a whole
	case protected || continues || slices.Contains(p.rules.Found.Roots, dir):
		return true
	case inProject && !rules.InDependencies(rel), p.inBareRepository(dir):
		return true
	}
	p.scanner.skipped[dir] = true
	return false
}

// namedInGit keeps a pattern such as **/*.pem from having all of git's objects watched.
func (p *project) namedInGit(dir string) bool {
	_, onlyWildcards := p.rules.Continues(dir)
	return !onlyWildcards
}

// stateFolder holds the own homes of all projects.
func (p *project) stateFolder() string { return filepath.Join(string(p.store), "../../..") }

// list returns the entries of interest in a folder, in the form of the cache.
func (p *project) list(dir string, protected bool) string {
	s := &p.scanner
	s.visited++
	continues, fixed := p.rules.Continues(dir)
	everything := protected || p.inGit(dir)
	if everything || !fixed || s.cache == nil {
		return p.read(dir, everything, continues)
	}
	folder := p.access.Stat(dir) // after the watch has been set
	var version [16]byte
	binary.BigEndian.PutUint64(version[:8], uint64(folder.Ctime))
	binary.BigEndian.PutUint64(version[8:], folder.Inode)
	entries, known := strings.CutPrefix(s.cache[dir], string(version[:]))
	if !known {
		settled := !folder.ChangedSince(time.Now().Add(-settleTime).UnixNano())
		entries = p.read(dir, false, continues)
		if settled && entries != unreadable {
			s.cache[dir] = string(version[:]) + entries
			s.dirty = true
		}
	}
	return entries
}

// unreadable is the list of a folder that cannot be read. It has no entries.
const unreadable = "/"

func (p *project) read(dir string, everything, continues bool) string {
	entries, err := p.access.List(dir)
	if err != nil {
		if !safefs.Missing(err) {
			p.obscured[dir] = true
		}
		return unreadable
	}
	var kept []string
	for _, entry := range entries {
		name := entry.Name()
		always := name == ".git" || name == "HEAD" || name == plan.RepoFile || rules.IsSecretName(name)
		switch {
		case entry.IsDir():
			kept = append(kept, string(markFolder)+name)
		case everything || always || continues && (entry.Type() == fs.ModeSymlink || p.matches(dir+"/"+name)):
			kept = append(kept, string(markOther)+name)
		}
	}
	return strings.Join(kept, "/")
}

func (p *project) matches(file string) bool {
	level, _ := p.rules.Hidden(file, false)
	return level != rules.None || p.rules.Protected(file).Level != rules.None
}

// scanAlong is scan for a path that may lie in a folder that is not watched yet.
func (p *project) scanAlong(path string, by author) []change {
	for dir := filepath.Dir(path); p.rules.InRoots(dir) && dir != "/"; dir = filepath.Dir(dir) {
		p.watch(dir)
	}
	return p.scan(path, by)
}

// searchSkipped looks for new repositories in the folders that are not watched, nearest first. It always follows a
// chain of folders that changed during the run, and reads others for as long as budget.
func (p *project) searchSkipped(budget time.Duration) (found []change) {
	deadline := time.Now().Add(budget)
	queue := sortedKeys(p.scanner.skipped)
	for ; len(queue) > 0; queue = queue[1:] {
		dir := queue[0]
		folder := p.access.Stat(dir)
		fresh := folder.ChangedSince(p.rules.Found.Began)
		if dir == p.stateFolder() || !fresh && time.Now().After(deadline) || !p.writable(dir) {
			continue
		}
		if fresh && isShut(p.access, dir, folder) {
			p.visitShut(dir, unknown, &found)
		}
		entries, _ := p.access.List(dir)
		for _, entry := range entries {
			switch path := dir + "/" + entry.Name(); {
			case entry.Name() == ".git" || entry.Name() == "HEAD":
				found = append(found, p.scan(path, unknown)...)
			case entry.IsDir():
				queue = append(queue, path)
			}
		}
	}
	return found
}
