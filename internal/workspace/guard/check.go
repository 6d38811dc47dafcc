package guard

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"sbx/internal/model/plan"
	"sbx/internal/model/text"
	"sbx/internal/workspace/layer"
	"sbx/internal/workspace/safefs"
)

// quietTime is how long a new folder must be left alone before its copy is mounted over it.
const quietTime = time.Second

// checker moves aside protected files that appear where no mount could hold them back.
type checker struct {
	id      string
	rules   *Rules
	remount func(plan.Mount) error
	// access and copies last for one check. copies is nil until it is needed.
	access *safefs.Access
	copies *layer.Copies
	// covered lists the new folders that now have a copy mounted over them.
	covered []string
	// vanished lists held paths that were removed on the host, which also removed their mounts.
	vanished []string
	repositories
	moved, shelved, renamed, doubts []string
	err                             error
}

func newChecker(id string, rules *Rules, remount func(plan.Mount) error) *checker {
	return &checker{id: id, rules: rules, remount: remount}
}

func (s *checker) begin() {
	s.access = safefs.Force()
	s.err = nil
	s.checked = map[string]bool{}
}

func (s *checker) end() {
	s.access.Close()
	if s.copies != nil {
		s.fail(s.copies.Close())
		s.copies = nil
	}
}

func (s *checker) fail(err error) { s.err = errors.Join(s.err, err) }

func (s *checker) openCopies() bool {
	if s.copies == nil {
		var err error
		s.copies, err = layer.OpenCopies(s.rules.Store())
		s.fail(err)
	}
	return s.copies != nil
}

// during checks the project while the sandbox runs. The next check retries whatever fails.
func (s *checker) during() {
	s.begin()
	defer s.end()
	s.checkKnownRepositories()
	for _, path := range s.rules.Found.Absent {
		if entry := s.access.Stat(path); !entry.IsDir() {
			s.appeared(path)
		} else if !slices.Contains(s.covered, path) {
			s.cover(path)
		}
	}
	for _, path := range s.rules.Found.Held {
		if !s.access.Stat(path).Exists() && !slices.Contains(s.vanished, path) {
			s.vanished = append(s.vanished, path)
		}
	}
	if s.configsChanged() && s.openCopies() {
		s.fail(s.copies.MergeConfigs())
	}
}

// after runs the final scan.
func (s *checker) after(lasted time.Duration) (notes []string, err error) {
	s.begin()
	s.checkKnownRepositories()
	for _, path := range slices.Concat(s.rules.Found.Absent, s.vanished, s.newMatches()) {
		s.appeared(path)
	}
	s.walk(lasted)
	var changes []layer.Change
	if len(s.rules.Found.Held)+len(s.moved) > 0 && s.openCopies() {
		changes, err = s.copies.ChangesSince(s.rules.Found.Began)
		s.fail(err)
		if len(changes) > 0 {
			s.copies.NoteRun(s.id)
		}
	}
	s.end()
	return s.report(changes), s.err
}

// newMatches lists new paths that match a protect pattern. It skips a new plan.RepoFile that no pattern names: that
// file is not trusted, so it can only narrow a policy.
func (s *checker) newMatches() (paths []string) {
	patterns := slices.Concat(s.rules.Protect, s.rules.AlwaysProtect)
	if !slices.ContainsFunc(patterns, IsGlob) {
		return nil
	}
	found, _ := NewScanner(s.rules).Scan()
	for _, path := range found.Matches {
		if matches(patterns, s.rules.Rel(path)) && s.rules.Protected(path) == path && !s.mounted(path) {
			paths = append(paths, path)
		}
	}
	return paths
}

func (s *checker) mounted(path string) bool {
	return s.rules.IsHeld(path) || plan.UnderAny(path, s.rules.Found.Hidden) || plan.UnderAny(path, s.rules.Found.Links)
}

// appeared checks a protected path that did not exist at the start.
func (s *checker) appeared(path string) {
	entry := s.access.Stat(path)
	// A symlink in place of a folder above it would lead the host to another file.
	belowRoot := func(dir string) bool { return s.rules.InRoots(dir) && !slices.Contains(s.rules.Found.Roots, dir) }
	for dir := filepath.Dir(path); !entry.Exists() && belowRoot(dir); dir = filepath.Dir(dir) {
		if above := s.access.Stat(dir); above.IsLink() {
			path, entry = dir, above
		}
	}
	if entry.Exists() && !s.blank(path) {
		s.moveAside(path, entry.IsDir())
	}
}

// blank reports whether path is an empty file, or a folder of nothing but those. Agents with a sandbox of their own
// create such entries as mount points.
func (s *checker) blank(path string) bool {
	entry := s.access.Stat(path)
	if !entry.IsDir() {
		return !entry.Exists() || entry.IsFile() && entry.Size == 0 && !entry.Linked
	}
	names, err := s.access.Names(path)
	return err == nil && !slices.ContainsFunc(names, func(name string) bool { return !s.blank(path + "/" + name) })
}

func (s *checker) moveAside(path string, keepFolder bool) {
	var done layer.Adopted
	err := errors.New("the project's store cannot be opened")
	if s.openCopies() {
		done, err = s.copies.Adopt(path, keepFolder, func(file string) bool {
			return s.rules.Excepted(file) || plan.UnderAny(file, s.vanished) && s.copies.Familiar(file)
		})
	}
	s.shelved = append(s.shelved, done.Shelved...)
	if done.Files > 0 && !slices.Contains(s.moved, path) {
		s.moved = append(s.moved, path)
		s.copies.NoteRun(s.id)
	}
	if err == nil || s.remount != nil && safefs.Missing(err) {
		return
	}
	// Even on a full disk, the file must not keep the name under which the user's tools run it.
	aside := fmt.Sprintf("%s.held-%d", path, time.Now().Unix())
	if s.access.Rename(path, aside) == nil {
		s.renamed = append(s.renamed, aside)
	}
	s.fail(fmt.Errorf("cannot move %s aside: %w", text.Line(s.rules.Rel(path)), err))
}

// cover holds back a new folder without taking it away from the sandbox: it mounts a copy over the folder, and then
// empties the original. A folder that is in use waits, at most until the end of the run.
func (s *checker) cover(dir string) {
	if s.blank(dir) || !s.quiet(dir) || !s.openCopies() {
		return
	}
	if _, err := s.copies.Hold(dir, func(string) bool { return false }); err != nil {
		return
	}
	mount := plan.Mount{Kind: plan.Write, Source: s.rules.Store().CopyOf(dir), Target: dir, Keep: true}
	if err := s.remount(mount); err == nil {
		s.covered = append(s.covered, dir)
		s.moveAside(dir, true)
	}
}

// quiet reports whether nothing below path has changed for quietTime. A checkout is never quiet, because a process may
// have its working directory there.
func (s *checker) quiet(path string) bool {
	entry := s.access.Stat(path)
	recent := entry.ChangedSince(time.Now().Add(-quietTime).UnixNano())
	if recent || filepath.Base(path) == ".git" || s.rules.Excepted(path) || s.rules.Hidden(path, entry.IsDir()) {
		return false
	}
	names, err := s.access.Names(path)
	return err == nil && !slices.ContainsFunc(names, func(name string) bool { return !s.quiet(path + "/" + name) })
}
