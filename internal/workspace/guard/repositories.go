package guard

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"sbx/internal/workspace/git"
	"sbx/internal/workspace/safefs"
)

// repositories is what a sweeper remembers of git.
type repositories struct {
	// swept has the folders that this sweep has been to.
	swept map[string]bool
	// gitlinks has, for an index, its stamp and then the paths of its nested repositories.
	gitlinks safefs.Table
	// unread says that an index may name repositories that were not found.
	unread bool
	// configs has the stamps of the private git configurations at the last sweep.
	configs string
}

// MaxGitDirs bounds the repositories that get mounts. The others are only swept.
const MaxGitDirs = 128

// suspicion says what to do with a file of git's that is older than the run.
type suspicion int

const (
	trusted  suspicion = iota
	doubtful           // its repository may only now have come into use
	planted            // it was not there at the start, or it would have a mount
)

// sweepKnownRepositories covers all that `git status` at the top would enter.
func (s *sweeper) sweepKnownRepositories() {
	for _, gitDir := range s.rules.Found.GitDirs {
		s.sweepGitDir(gitDir, planted)
	}
	for _, top := range s.rules.Found.Checkouts {
		s.sweepCheckout(top)
	}
}

func (s *sweeper) writable(path string) bool { return s.rules.InRoots(path) && !s.mounted(path) }

func (s *sweeper) sweepCheckout(top string) {
	dot := top + "/.git"
	if s.swept[top+"/"] {
		return
	}
	s.swept[top+"/"] = true
	entry, gitDir := s.access.Stat(dot), git.Dir(s.access, top)
	linked := entry.IsFile() && s.rules.InRoots(gitDir) && s.access.Stat(gitDir).IsDir() && git.IsLinked(gitDir)
	if !entry.IsDir() && !linked && s.writable(dot) {
		s.judge(dot, s.suspect(dot)) // it leads where no sweep goes
	}
	if !entry.Exists() || !s.rules.InRoots(gitDir) {
		return
	}
	s.sweepGitDir(gitDir, s.suspect(dot))
	for _, path := range s.nested(gitDir) {
		if filepath.IsLocal(path) {
			s.sweepCheckout(filepath.Join(top, path))
		}
	}
}

// nested reads an index only when it has changed, since a large one takes tens of milliseconds.
func (s *sweeper) nested(gitDir string) []string {
	index, cache := gitDir+"/index", s.rules.Store().Path("gitlinks")
	entry := s.access.Stat(index)
	if !entry.Exists() {
		return nil
	}
	if s.gitlinks == nil {
		s.gitlinks, _ = safefs.LoadTable(cache) // a cache may be lost
	}
	known := strings.Split(s.gitlinks[index], "\x00")
	if known[0] == entry.Stamp() {
		return known[1:]
	}
	known = []string{entry.Stamp()}
	read := func(file string) error {
		forged, err := git.Forged(s.access, file, git.HashSize(s.access, gitDir), func(entry git.IndexEntry) {
			if entry.Mode&0o170000 == git.ModeGitlink && len(entry.Path) > 0 {
				known = append(known, string(entry.Path))
			}
		})
		if forged && s.writable(file) {
			s.judge(file, doubtful)
		}
		return err
	}
	if err := read(index); err != nil {
		names, _ := s.access.Names(gitDir)
		for _, name := range names {
			if name != "index" && git.IsIndex(name) {
				_ = read(gitDir + "/" + name)
			}
		}
		s.unread = s.unread || entry.ChangedSince(s.rules.Found.Began) || !errors.Is(err, git.ErrSplit)
	} else if s.gitlinks[index] = strings.Join(known, "\x00"); slices.Contains(s.rules.Found.GitDirs, gitDir) {
		_ = s.gitlinks.Save(cache)
	}
	return known[1:]
}

// suspect looks at the folders above too, since a rename of one dates nothing below it.
func (s *sweeper) suspect(path string) suspicion {
	for ; s.rules.InRoots(path) && !slices.Contains(s.rules.Found.Roots, path); path = filepath.Dir(path) {
		if s.access.Stat(path).ChangedSince(s.rules.Found.Began) {
			return doubtful
		}
	}
	return trusted
}

func (s *sweeper) sweepGitDir(dir string, level suspicion) {
	if s.swept[dir] || !s.writable(dir) {
		return
	}
	s.swept[dir] = true
	hooks := s.access.Stat(dir + "/hooks")
	if slices.Contains(s.rules.Found.GitDirs, dir) {
		level = planted
	} else {
		level = max(level, s.suspect(dir+"/hooks"))
	}
	names := []string{"config", "config.worktree", "commondir"}
	if !hooks.IsDir() {
		names = append(names, "hooks")
	} else if s.writable(dir + "/hooks") {
		entries, _ := s.access.Names(dir + "/hooks")
		for _, name := range entries {
			names = append(names, "hooks/"+name)
		}
	}
	for _, name := range names {
		if path := dir + "/" + name; git.Runs(name) && s.writable(path) && !s.blank(path) && !git.Inert(s.access, path, dir, name) {
			s.judge(path, level)
		}
	}
	s.sweepGitDir(git.CommonDir(s.access, dir), min(level, doubtful))
	s.sweepLinked(dir+"/worktrees", trusted)
	if level != planted || len(s.rules.Found.GitDirs) == MaxGitDirs {
		level = trusted
	}
	s.sweepLinked(dir+"/modules", level)
}

func (s *sweeper) sweepLinked(dir string, level suspicion) {
	switch entry := s.access.Stat(dir); {
	case entry.IsLink():
		s.judge(dir, s.suspect(dir))
	case !entry.IsDir():
	case git.IsGitDir(git.In(s.access, dir)):
		s.sweepGitDir(dir, level)
	default:
		names, _ := s.access.Names(dir)
		for _, name := range names {
			s.sweepLinked(dir+"/"+name, level)
		}
	}
}

// judge moves a file of git's aside if it was written during the run. An older one may be
// the user's, or may have been made in an earlier run and moved here: that is reported, once.
func (s *sweeper) judge(path string, level suspicion) {
	entry := s.access.Stat(path)
	switch {
	case s.rules.Excepted(path) || s.blank(path):
	case level == planted || entry.ChangedSince(s.rules.Found.Began):
		s.moveAside(path, false)
	case level == doubtful:
		file := s.rules.Store().Path("reported")
		if reported, _ := safefs.LoadTable(file); reported[path] != entry.Stamp() {
			s.doubts, reported[path] = append(s.doubts, path), entry.Stamp()
			_ = reported.Save(file) // else it is reported again
		}
	}
}

// configsChanged looks, without the lock, for a reason to merge the git configurations.
func (s *sweeper) configsChanged() bool {
	var stamps strings.Builder
	for _, gitDir := range s.rules.Found.GitDirs {
		stamps.WriteString(s.access.Stat(gitDir + "/config").Stamp())
	}
	for _, copied := range s.rules.Store().ConfigCopies() {
		stamps.WriteString(safefs.Plain.Stat(copied).Stamp())
	}
	was := s.configs
	s.configs = stamps.String()
	return s.configs != was
}
