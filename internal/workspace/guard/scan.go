package guard

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"sbx/internal/model/plan"
	"sbx/internal/workspace/safefs"
)

const (
	// defaultDepth is how many levels below the project are searched for .env, .git and plan.RepoFile.
	defaultDepth = 2
	// settleTime is how old a folder's ctime must be before any later change is sure to alter it.
	settleTime = 20 * time.Millisecond
	// purposeKey is the cache entry that holds the directory and the patterns for which the cache is valid. Raise its
	// number whenever the names that are always searched for change.
	purposeKey = "/2"
	// maxStaleFolders is how far the cache may outgrow twice the size of the project before it is cleared.
	maxStaleFolders = 256
)

// Scanner finds the paths that the patterns match. It lists a folder only if that has changed since the last scan, so a
// scan usually costs one stat for each folder.
type Scanner struct {
	cache, dir string
	globs      []string
	// folders maps a folder to its version (16 bytes) and its entries of interest. The entries are separated by
	// slashes, and each is a mark followed by a name.
	folders safefs.Table
	dirty   bool
}

// Marks of cached entries: a folder to descend into, or a match.
const (
	markSearch = 's'
	markMatch  = 'm'
)

// Scan is the result of a scan, as absolute paths.
type Scan struct {
	// Matches lists each .git, and everything that may be hidden or protected.
	Matches []string
	// Closed lists the user's own folders that cannot be searched. A sandbox could open them with chmod.
	Closed []string
}

// NewScanner returns a scanner for the rules' patterns. It reuses the project's cache if that was made for them.
func NewScanner(rules *Rules) *Scanner {
	s := &Scanner{cache: rules.Store().Path("folders"), dir: rules.Dir}
	patterns := slices.Concat(rules.Hide, rules.AlwaysHide, rules.Protect, rules.AlwaysProtect)
	s.globs = slices.DeleteFunc(patterns, func(pattern string) bool { return !IsGlob(pattern) })
	purpose := strings.Join(append([]string{s.dir}, s.globs...), "\x00")
	s.folders, _ = safefs.LoadTable(s.cache) // a cache may be lost
	if s.folders[purposeKey] != purpose {
		s.folders = safefs.Table{purposeKey: purpose}
	}
	return s
}

// Save writes the cache for the next start.
func (s *Scanner) Save() {
	if s.dirty {
		s.dirty = s.folders.Save(s.cache) != nil
	}
}

// Scan searches the project, breadth first.
func (s *Scanner) Scan() (found Scan, err error) {
	if _, err := os.Stat(s.dir); err != nil {
		return found, err
	}
	visited := 0
	for queue := []string{"."}; len(queue) > 0; visited++ {
		dir := queue[0]
		queue = queue[1:]
		path := filepath.Join(s.dir, dir)
		switch folder := safefs.Plain.Stat(path); {
		case !folder.IsDir():
		case folder.Own() && folder.Mode&0o500 != 0o500:
			found.Closed = append(found.Closed, path)
		default:
			queue = s.visit(dir, folder, queue, &found)
		}
	}
	if len(s.folders) > 2*visited+maxStaleFolders {
		s.folders = safefs.Table{purposeKey: s.folders[purposeKey]}
		s.dirty = true
	}
	slices.Sort(found.Matches)
	return found, nil
}

// visit adds a folder's matches to found, and returns next with the subfolders that must be searched.
func (s *Scanner) visit(dir string, folder safefs.Entry, next []string, found *Scan) []string {
	var version [16]byte
	binary.BigEndian.PutUint64(version[:8], uint64(folder.Ctime))
	binary.BigEndian.PutUint64(version[8:], folder.Inode)
	entries, known := strings.CutPrefix(s.folders[dir], string(version[:]))
	if !known {
		settled := !folder.ChangedSince(time.Now().Add(-settleTime).UnixNano())
		var err error
		entries, err = s.read(dir)
		if settled && err == nil {
			s.folders[dir] = string(version[:]) + entries
			s.dirty = true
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
	depth := strings.Count(prefix, "/")
	usual := !inPackages(prefix)
	var kept []string
	for _, entry := range entries {
		name := entry.Name()
		always := name == ".git" || name == plan.RepoFile || strings.HasPrefix(name, ".env")
		if usual && depth <= defaultDepth && always || len(s.globs) > 0 && matches(s.globs, prefix+name) {
			kept = append(kept, string(markMatch)+name)
		}
		byDefault := usual && depth < defaultDepth && name != "node_modules"
		if entry.IsDir() && name != ".git" && (byDefault || s.mayMatchBelow(prefix+name)) {
			kept = append(kept, string(markSearch)+name)
		}
	}
	return strings.Join(kept, "/"), err
}

// mayMatchBelow reports whether one of the policy's patterns could match something below a folder.
func (s *Scanner) mayMatchBelow(dir string) bool {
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
