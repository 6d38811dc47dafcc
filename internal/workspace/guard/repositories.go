package guard

import (
	"crypto/sha1"
	"crypto/sha256"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"sbx/internal/model/text"
	"sbx/internal/workspace/git"
	"sbx/internal/workspace/safefs"
)

// repositories is what a checker remembers about git repositories.
type repositories struct {
	// checked holds the folders that the current check has visited.
	checked map[string]bool
	// gitlinks maps an index file to its stamp, followed by the paths of its nested repositories.
	gitlinks safefs.Table
	// unread is true if an index could not be read, and so may name repositories that were not found.
	unread bool
	// configs holds the stamps of the git configurations and their copies at the last check.
	configs string
}

// MaxGitDirs is how many repositories are protected by mounts. Any others are only checked for new files.
const MaxGitDirs = 128

// suspicion says what to do with a git hook or configuration that is older than the run.
type suspicion int

const (
	trusted  suspicion = iota
	doubtful           // report it: its repository may only now have come into use
	planted            // move it aside: had it been there at the start, it would have a mount
)

// checkKnownRepositories covers every repository that `git status` at the top would enter.
func (s *checker) checkKnownRepositories() {
	for _, gitDir := range s.rules.Found.GitDirs {
		s.checkGitDir(gitDir, planted)
	}
	for _, top := range s.rules.Found.Checkouts {
		s.checkCheckout(top)
	}
}

func (s *checker) writable(path string) bool { return s.rules.InRoots(path) && !s.mounted(path) }

func (s *checker) checkCheckout(top string) {
	dot := top + "/.git"
	if s.checked[top+"/"] {
		return
	}
	s.checked[top+"/"] = true
	entry := s.access.Stat(dot)
	gitDir := git.Dir(s.access, top)
	linked := entry.IsFile() && s.rules.InRoots(gitDir) && s.access.Stat(gitDir).IsDir() && git.IsLinked(gitDir)
	if !entry.IsDir() && !linked && s.writable(dot) {
		s.judge(dot, s.suspect(dot)) // it points to a place that is not checked
	}
	if !entry.Exists() || !s.rules.InRoots(gitDir) {
		return
	}
	s.checkGitDir(gitDir, s.suspect(dot))
	for _, path := range s.nested(gitDir) {
		if filepath.IsLocal(path) {
			s.checkCheckout(filepath.Join(top, path))
		}
	}
}

// nested lists the nested repositories in an index. This runs every second, so it rereads only a changed index.
func (s *checker) nested(gitDir string) []string {
	index := gitDir + "/index"
	cache := s.rules.Store().Path("gitlinks")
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
	collect := func(entry git.IndexEntry) {
		if entry.Mode&0o170000 == git.ModeGitlink && len(entry.Path) > 0 {
			known = append(known, string(entry.Path))
		}
	}
	hashSizes := s.hashSizes(gitDir)
	if err := s.readIndex(index, hashSizes, collect); err != nil {
		s.unread = true
	} else if len(hashSizes) == 1 {
		s.gitlinks[index] = strings.Join(known, "\x00")
		if slices.Contains(s.rules.Found.GitDirs, gitDir) {
			_ = s.gitlinks.Save(cache)
		}
	}
	return known[1:]
}

// hashSizes returns the hash sizes that a repository may use. If its configuration cannot be read, that is both,
// the user is told, and the final scan searches the whole project for repositories.
func (s *checker) hashSizes(gitDir string) []int {
	size, err := git.HashSize(s.access, gitDir)
	if err != nil {
		s.unread = true
		s.fail(errors.New(text.Line(err.Error())))
		return []int{sha1.Size, sha256.Size}
	}
	return []int{size}
}

// readIndex reads an index file, and treats it as planted if it is invalid with every one of the hash sizes.
func (s *checker) readIndex(file string, hashSizes []int, each func(git.IndexEntry)) (err error) {
	for _, size := range hashSizes {
		var forged bool
		forged, err = git.Forged(s.access, file, size, each)
		if !forged {
			return err
		}
	}
	if s.writable(file) {
		s.judge(file, doubtful)
	}
	return err
}

// suspect also checks the folders above path, because renaming a folder changes no timestamp inside it.
func (s *checker) suspect(path string) suspicion {
	for ; s.rules.InRoots(path) && !slices.Contains(s.rules.Found.Roots, path); path = filepath.Dir(path) {
		if s.access.Stat(path).ChangedSince(s.rules.Found.Began) {
			return doubtful
		}
	}
	return trusted
}

func (s *checker) checkGitDir(dir string, level suspicion) {
	if s.checked[dir] || !s.writable(dir) {
		return
	}
	s.checked[dir] = true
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
		path := dir + "/" + name
		if git.Runs(name) && s.writable(path) && !s.blank(path) && !git.Inert(s.access, path, dir, name) {
			s.judge(path, level)
		}
	}
	s.checkGitDir(git.CommonDir(s.access, dir), min(level, doubtful))
	s.checkLinked(dir+"/worktrees", trusted)
	if level != planted || len(s.rules.Found.GitDirs) == MaxGitDirs {
		level = trusted
	}
	s.checkLinked(dir+"/modules", level)
}

func (s *checker) checkLinked(dir string, level suspicion) {
	switch entry := s.access.Stat(dir); {
	case entry.IsLink():
		s.judge(dir, s.suspect(dir))
	case !entry.IsDir():
	case git.IsGitDir(git.In(s.access, dir)):
		s.checkGitDir(dir, level)
	default:
		names, _ := s.access.Names(dir)
		for _, name := range names {
			s.checkLinked(dir+"/"+name, level)
		}
	}
}

// judge moves one of git's files aside if it was written during the run. An older one may be the user's, or may have
// been written in an earlier run and moved here, so it is only reported, once.
func (s *checker) judge(path string, level suspicion) {
	entry := s.access.Stat(path)
	switch {
	case s.rules.Excepted(path) || s.blank(path):
	case level == planted || entry.ChangedSince(s.rules.Found.Began):
		s.moveAside(path, false)
	case level == doubtful:
		file := s.rules.Store().Path("reported")
		reported, _ := safefs.LoadTable(file)
		if reported[path] != entry.Stamp() {
			s.doubts = append(s.doubts, path)
			reported[path] = entry.Stamp()
			_ = reported.Save(file) // if this fails, it is reported again
		}
	}
}

// configsChanged reports whether the git configurations may need a merge. It takes no lock.
func (s *checker) configsChanged() bool {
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
