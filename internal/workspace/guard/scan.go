package guard

import (
	"encoding/binary"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/sys/unix"

	"sbx/internal/model/plan"
	"sbx/internal/workspace/layer"
	"sbx/internal/workspace/safefs"
)

const (
	// defaultDepth is how many levels below the project are searched for .env, .git and plan.RepoFile.
	defaultDepth = 2
	// settleTime is how old a folder's ctime must be before a later change is sure to give another.
	settleTime = 20 * time.Millisecond
	// purposeKey has, in the cache, the directory and the patterns that it is good for.
	// Its number goes up with the names that are always searched for.
	purposeKey = "/2"
	// matchesKey and closedKey have the outcome of the last scan.
	matchesKey, closedKey = "/matches", "/closed"
)

// Scanner finds what the patterns match. It reads a folder only if that has changed
// since the last scan, so a project costs one stat for each folder that is searched.
type Scanner struct {
	cache, dir string
	globs      []string
	// folders holds a version of 16 bytes and then, between slashes, a mark and a name for each entry of interest.
	folders safefs.Table
	dirty   bool
}

// Marks of entries.
const (
	markSearch = 's'
	markMatch  = 'm'
)

// Scan is the outcome of a search, in absolute paths.
type Scan struct {
	// Matches has each .git, and all that may be hidden or protected.
	Matches []string
	// Closed has the user's own folders that cannot be searched. A sandbox could open them with chmod.
	Closed []string
}

// NewScanner starts from the cache in the project's store, and with the patterns that it was made for.
func NewScanner(store layer.Store, dir string) *Scanner {
	s := &Scanner{cache: store.Path("folders"), dir: dir}
	s.folders, _ = safefs.LoadTable(s.cache) // a cache may be lost
	if purpose := strings.Split(s.folders[purposeKey], "\x00"); purpose[0] == dir {
		s.globs = purpose[1:]
	} else {
		s.folders = safefs.Table{purposeKey: dir}
	}
	return s
}

// Follow makes the scanner look for the rules' patterns, and reports whether it did so already.
func (s *Scanner) Follow(rules *Rules) (already bool) {
	all := slices.Concat(rules.Hide, rules.AlwaysHide, rules.Protect, rules.AlwaysProtect)
	globs := slices.DeleteFunc(all, func(pattern string) bool { return !IsGlob(pattern) })
	if already = slices.Equal(globs, s.globs); !already {
		s.globs, s.folders = globs, safefs.Table{purposeKey: strings.Join(append([]string{s.dir}, globs...), "\x00")}
	}
	return already
}

func (r *Rules) scanner() *Scanner {
	s := NewScanner(r.Store(), r.Dir)
	s.Follow(r)
	return s
}

// Save keeps what was read for the next start.
func (s *Scanner) Save() {
	if s.dirty {
		s.dirty = s.folders.Save(s.cache) != nil
	}
}

// Scan searches the project, a level at a time.
func (s *Scanner) Scan() (found Scan, err error) {
	top, err := unix.Open(s.dir, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return found, &fs.PathError{Op: "open", Path: s.dir, Err: err}
	}
	defer unix.Close(top)
	visited := 1
	for level := []string{"."}; len(level) > 0; {
		var next []string
		for i, state := range statAll(top, level) {
			if state.closed {
				found.Closed = append(found.Closed, filepath.Join(s.dir, level[i]))
				continue
			}
			next = s.visit(level[i], state, next, &found)
		}
		visited += len(level)
		level = next
	}
	if len(s.folders) > 2*visited+manyFolders { // mostly folders that are gone
		s.folders, s.dirty = safefs.Table{purposeKey: s.folders[purposeKey]}, true
	}
	slices.Sort(found.Matches)
	s.remember(matchesKey, found.Matches)
	s.remember(closedKey, found.Closed)
	return found, nil
}

func (s *Scanner) remember(key string, paths []string) {
	value := strings.Join(paths, "\x00")
	if old, known := s.folders[key]; !known || old != value {
		s.folders[key], s.dirty = value, true
	}
}

// Guess returns the outcome of the last scan, if the project is large enough for a new one to be felt.
func (s *Scanner) Guess() (last Scan, worthwhile bool) {
	paths := func(key string) []string {
		return strings.FieldsFunc(s.folders[key], func(r rune) bool { return r == 0 })
	}
	_, known := s.folders[matchesKey]
	return Scan{Matches: paths(matchesKey), Closed: paths(closedKey)}, known && len(s.folders) > manyFolders
}

func (s *Scanner) visit(dir string, state folderState, next []string, found *Scan) []string {
	var version [16]byte
	binary.BigEndian.PutUint64(version[:8], uint64(state.ctime))
	binary.BigEndian.PutUint64(version[8:], state.inode)
	entries, known := strings.CutPrefix(s.folders[dir], string(version[:]))
	if !known {
		settled := !safefs.Entry{Mode: unix.S_IFDIR, Ctime: state.ctime}.ChangedSince(time.Now().Add(-settleTime).UnixNano())
		var err error
		if entries, err = s.read(dir); settled && err == nil {
			s.folders[dir], s.dirty = string(version[:])+entries, true
		}
	}
	if entries == "" {
		return next
	}
	prefix := strings.TrimPrefix(dir+"/", "./")
	for entry := range strings.SplitSeq(entries, "/") {
		switch {
		case entry == "":
		case entry[0] == markSearch:
			next = append(next, prefix+entry[1:])
		default:
			found.Matches = append(found.Matches, s.dir+"/"+prefix+entry[1:])
		}
	}
	return next
}

func (s *Scanner) read(dir string) (string, error) {
	entries, err := safefs.Plain.List(filepath.Join(s.dir, dir))
	prefix := strings.TrimPrefix(dir+"/", "./")
	depth, usual := strings.Count(prefix, "/"), !inPackages(prefix)
	var kept []string
	for _, entry := range entries {
		name := entry.Name()
		always := name == ".git" || name == plan.RepoFile || strings.HasPrefix(name, ".env")
		if usual && depth <= defaultDepth && always || len(s.globs) > 0 && matches(s.globs, prefix+name) {
			kept = append(kept, string(markMatch)+name)
		}
		if entry.IsDir() && name != ".git" && (usual && depth < defaultDepth && name != "node_modules" || s.leadsOn(prefix+name)) {
			kept = append(kept, string(markSearch)+name)
		}
	}
	return strings.Join(kept, "/"), err
}

// leadsOn reports whether a pattern of the policy's could match something below a folder.
func (s *Scanner) leadsOn(dir string) bool {
	names := strings.Split(dir, "/")
	return slices.ContainsFunc(s.globs, func(pattern string) bool {
		parts := strings.Split(pattern, "/")
		for i, name := range names {
			if parts[i] == "**" || !doublestar.ValidatePattern(parts[i]) { // a slash within braces
				return true
			}
			if i == len(parts)-1 || !doublestar.MatchUnvalidated(parts[i], name) {
				return false
			}
		}
		return true
	})
}
