package guard

import (
	"path/filepath"
	"slices"

	"sbx/internal/model/plan"
	"sbx/internal/workspace/git"
	"sbx/internal/workspace/safefs"
)

// secrets hides the files that appear during a run.
type secrets struct {
	rules   *Rules
	remount func(plan.Mount) error
	pin     bool
	scanner *Scanner
	// fromGit holds the stamps of files that git checked out. The sandbox can read those from git anyway.
	fromGit map[string]string
	hidden  []string
}

func (s *secrets) scan() {
	if s.scanner == nil {
		s.scanner = NewScanner(s.rules)
		s.fromGit = map[string]string{}
	}
	found, _ := s.scanner.Scan() // a project that is gone has nothing to hide
	for _, path := range found.Matches {
		if plan.UnderAny(path, s.rules.Found.Hidden) || plan.UnderAny(path, s.hidden) {
			continue
		}
		entry := safefs.Plain.Stat(path)
		secret := entry.Exists() && !entry.IsLink() && s.rules.Hidden(path, entry.IsDir())
		if !secret || s.fromGit[path] == entry.Stamp() {
			continue
		}
		if checkedOut(path, entry) {
			s.fromGit[path] = entry.Stamp()
		} else if s.hide(path) == nil {
			s.hidden = append(s.hidden, path)
		}
	}
}

func (s *secrets) hide(path string) error {
	if err := s.remount(plan.Mount{Kind: plan.Mask, Target: path, Keep: true}); err != nil {
		return err
	}
	for dir := filepath.Dir(path); s.pin && dir != s.rules.Dir; dir = filepath.Dir(dir) {
		if err := s.remount(plan.Mount{Kind: plan.Pin, Target: dir, Keep: true}); err != nil {
			return err
		}
	}
	return nil
}

// checkedOut reports whether git's index shows that git itself wrote the file. If in doubt, it returns false.
func checkedOut(path string, file safefs.Entry) (same bool) {
	top := git.Top(filepath.Dir(path))
	if top == "" || !file.IsFile() {
		return false
	}
	gitDir := git.Dir(safefs.Plain, top)
	hashSize, err := git.HashSize(safefs.Plain, gitDir)
	if err != nil {
		return false
	}
	_ = git.ReadIndex(safefs.Plain, gitDir+"/index", hashSize, func(entry git.IndexEntry) {
		if !entry.Intent && string(entry.Path) == path[len(top)+1:] {
			same = same || entry.Mtime == file.Mtime && int64(entry.Size) == file.Size
		}
	})
	return same
}

func (s *secrets) notes() []string {
	if len(s.hidden) == 0 {
		return nil
	}
	return []string{s.rules.HiddenNote(slices.Sorted(slices.Values(s.hidden)), ", which appeared during the run")}
}
