package snapshot

import (
	"path/filepath"
	"slices"
	"sort"
	"strings"
	"sync"

	"sbx/internal/workspace/git"
	"sbx/internal/workspace/safefs"
)

const maxIgnoreSize = 1 << 20

// scope says which folders a run's snapshots leave out. The first scan fills it in, and later ones only read it, so
// that a sandbox cannot take a change off the list by ignoring it.
type scope struct {
	// Skip lists the paths that are never recorded.
	Skip []string
	// Rules holds the ignore rules of each folder that has any, and Tops the folders that are checkouts.
	Rules map[string]string
	Tops  map[string]bool
	// Tracked lists the files that git tracks in each ignored folder, relative to it.
	Tracked map[string][]string
	// Births holds the birth time of each ignored folder, by its inode.
	Births map[uint64]int64

	frozen bool
	mutex  sync.Mutex
	// indexes holds the sorted paths in the index of each checkout.
	indexes map[string][]string
}

func newScope(skip []string) *scope {
	return &scope{
		Skip: skip, Rules: map[string]string{}, Tops: map[string]bool{}, Tracked: map[string][]string{},
		Births: map[uint64]int64{}, indexes: map[string][]string{},
	}
}

// ignores is the rules that apply in a folder. Nil ignores nothing.
type ignores struct {
	outer *ignores
	// dir is the folder whose rules these are, and top its checkout, or "".
	dir, top string
	rules    git.Ignore
}

func (g *ignores) match(folder string) bool {
	for ; g != nil; g = g.outer {
		if ignored, decided := g.rules.Match(folder[len(g.dir)+1:], true); decided {
			return ignored
		}
	}
	return false
}

// enter returns the rules in a folder. has reports whether the folder has an entry.
func (s *scope) enter(outer *ignores, dir string, has func(name string) bool) *ignores {
	rules, isTop := s.rulesOf(dir, has)
	switch {
	case isTop:
		return &ignores{dir: dir, top: dir, rules: git.ParseIgnore(rules)}
	case rules == "":
		return outer
	case outer == nil:
		return &ignores{dir: dir, rules: git.ParseIgnore(rules)}
	}
	return &ignores{outer: outer, dir: dir, top: outer.top, rules: git.ParseIgnore(rules)}
}

func (s *scope) rulesOf(dir string, has func(name string) bool) (rules string, isTop bool) {
	if s.frozen {
		return s.Rules[dir], s.Tops[dir]
	}
	read := func(path string) string {
		data, _ := safefs.Plain.Read(path, maxIgnoreSize) // without it, more is recorded
		return strings.TrimPrefix(string(data), "\ufeff") + "\n"
	}
	if isTop = has(".git"); isTop {
		rules = read(git.CommonDir(safefs.Plain, git.Dir(safefs.Plain, dir)) + "/info/exclude")
	}
	if has(".gitignore") {
		rules += read(dir + "/.gitignore")
	}
	if rules != "" {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		s.Rules[dir], s.Tops[dir] = rules, isTop
	}
	return rules, isTop
}

// above returns the rules that the folders above a writable one have for it. They do not count if they ignore all of
// it, as those of a repository of dotfiles in the home do.
func (s *scope) above(root string) (rules *ignores) {
	var dirs []string
	for dir := filepath.Dir(root); dir != "/"; dir = filepath.Dir(dir) {
		dirs = append(dirs, dir)
	}
	isTop := func(dir string) bool {
		return s.frozen && s.Tops[dir] || !s.frozen && safefs.Plain.Stat(dir+"/.git").Exists()
	}
	for _, dir := range slices.Backward(dirs[:slices.IndexFunc(dirs, isTop)+1]) {
		if rules != nil && rules.match(dir) {
			return nil
		}
		rules = s.enter(rules, dir, git.In(safefs.Plain, dir))
	}
	if rules.match(root) {
		return nil
	}
	return rules
}

// noteIgnored returns the tracked files in an ignored folder.
func (s *scope) noteIgnored(rules *ignores, folder string, id safefs.Identity) []string {
	if s.frozen {
		return s.Tracked[folder]
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if id.Birth != 0 {
		s.Births[id.Inode] = id.Birth
	}
	if rules.top == "" {
		return nil
	}
	if _, known := s.indexes[rules.top]; !known {
		s.indexes[rules.top] = indexedPaths(rules.top)
	}
	if tracked := below(s.indexes[rules.top], folder[len(rules.top)+1:]); len(tracked) > 0 {
		s.Tracked[folder] = tracked
	}
	return s.Tracked[folder]
}

// wasIgnored reports whether a folder was ignored at the start, under any name.
func (s *scope) wasIgnored(parent safefs.Folder, name string, inode uint64) bool {
	return s.frozen && s.Births[inode] != 0 && s.Births[inode] == parent.Identify(name).Birth
}

func indexedPaths(top string) (paths []string) {
	gitDir := git.Dir(safefs.Plain, top)
	if hashSize, err := git.HashSize(safefs.Plain, gitDir); err == nil {
		// An index that cannot be read tracks nothing, and the start says so.
		_ = git.ReadIndex(safefs.Plain, gitDir+"/index", hashSize, func(entry git.IndexEntry) {
			paths = append(paths, string(entry.Path))
		})
	}
	slices.Sort(paths)
	return paths
}

// below returns those of the sorted paths that are in a folder, relative to it.
func below(paths []string, folder string) (found []string) {
	prefix := folder + "/"
	for _, path := range paths[sort.SearchStrings(paths, prefix):] {
		rest, inside := strings.CutPrefix(path, prefix)
		if !inside {
			break
		}
		found = append(found, rest)
	}
	return found
}
