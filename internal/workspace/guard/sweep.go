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

// sweeper moves aside what appears where no mount holds it back.
type sweeper struct {
	id      string
	rules   *Rules
	remount func(plan.Mount) error
	// access and copies last for one sweep. copies is nil until it is needed.
	access *safefs.Access
	copies *layer.Copies
	// covered has the new folders that have a copy mounted over them by now.
	covered []string
	// vanished has held paths that the host removed, which takes their mounts away.
	vanished []string
	repositories
	moved, shelved, renamed, doubts []string
	trouble                         error
}

func newSweeper(id string, rules *Rules, remount func(plan.Mount) error) *sweeper {
	return &sweeper{id: id, rules: rules, remount: remount}
}

func (s *sweeper) begin() {
	s.access, s.trouble, s.swept = safefs.Force(), nil, map[string]bool{}
}

func (s *sweeper) end() {
	s.access.Close()
	if s.copies != nil {
		s.fail(s.copies.Close())
		s.copies = nil
	}
}

func (s *sweeper) fail(err error) { s.trouble = errors.Join(s.trouble, err) }

func (s *sweeper) openCopies() bool {
	if s.copies == nil {
		var err error
		s.copies, err = layer.OpenCopies(s.rules.Store())
		s.fail(err)
	}
	return s.copies != nil
}

// during is the sweep of a sandbox that runs. What fails is tried again by the next.
func (s *sweeper) during() {
	s.begin()
	defer s.end()
	s.sweepKnownRepositories()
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

// after is the last sweep.
func (s *sweeper) after(lasted time.Duration) (notes []string, err error) {
	s.begin()
	s.sweepKnownRepositories()
	for _, path := range slices.Concat(s.rules.Found.Absent, s.vanished, s.newMatches()) {
		s.appeared(path)
	}
	s.walk(lasted)
	var changes []layer.Change
	if len(s.rules.Found.Held)+len(s.moved) > 0 && s.openCopies() {
		changes, err = s.copies.ChangesSince(s.rules.Found.Began)
		if s.fail(err); len(changes) > 0 {
			s.copies.NoteRun(s.id)
		}
	}
	s.end()
	return s.report(changes), s.trouble
}

// newMatches leaves a new plan.RepoFile that no pattern names. That is not trusted, so it can only narrow.
func (s *sweeper) newMatches() (paths []string) {
	patterns := slices.Concat(s.rules.Protect, s.rules.AlwaysProtect)
	if !slices.ContainsFunc(patterns, IsGlob) {
		return nil
	}
	found, _ := s.rules.scanner().Scan()
	for _, path := range found.Matches {
		if matches(patterns, s.rules.Rel(path)) && s.rules.Protected(path) == path && !s.mounted(path) {
			paths = append(paths, path)
		}
	}
	return paths
}

func (s *sweeper) mounted(path string) bool {
	return s.rules.IsHeld(path) || plan.UnderAny(path, s.rules.Found.Hidden) || plan.UnderAny(path, s.rules.Found.Links)
}

// appeared looks at a protected path that had nothing at it.
func (s *sweeper) appeared(path string) {
	entry := s.access.Stat(path)
	// A symlink in place of a folder above it would lead the host to another file.
	for dir := filepath.Dir(path); !entry.Exists() && s.rules.InRoots(dir) && !slices.Contains(s.rules.Found.Roots, dir); dir = filepath.Dir(dir) {
		if above := s.access.Stat(dir); above.IsLink() {
			path, entry = dir, above
		}
	}
	if entry.Exists() && !s.blank(path) {
		s.moveAside(path, entry.IsDir())
	}
}

// blank is true of what the agents' own sandboxes make to mount on: empty files, and folders of nothing else.
func (s *sweeper) blank(path string) bool {
	entry := s.access.Stat(path)
	if !entry.IsDir() {
		return !entry.Exists() || entry.IsFile() && entry.Size == 0 && !entry.Linked
	}
	names, err := s.access.Names(path)
	return err == nil && !slices.ContainsFunc(names, func(name string) bool { return !s.blank(path + "/" + name) })
}

func (s *sweeper) moveAside(path string, leave bool) {
	var done layer.Adopted
	err := errors.New("the project's store cannot be opened")
	if s.openCopies() {
		done, err = s.copies.Adopt(path, leave, func(file string) bool {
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
	// Even on a full disk, it must not keep the name under which the host runs it.
	aside := fmt.Sprintf("%s.held-%d", path, time.Now().Unix())
	if s.access.Rename(path, aside) == nil {
		s.renamed = append(s.renamed, aside)
	}
	s.fail(fmt.Errorf("cannot move %s aside: %w", text.Line(s.rules.Rel(path)), err))
}

// cover holds a new folder without taking it from the sandbox: the copy is mounted
// over it before it is emptied. One that is in use waits, at most until the end.
func (s *sweeper) cover(dir string) {
	if s.blank(dir) || !s.quiet(dir) || !s.openCopies() {
		return
	}
	if _, err := s.copies.Hold(dir, func(string) bool { return false }); err != nil {
		return
	}
	if s.remount(plan.Mount{Kind: plan.Write, Source: s.rules.Store().CopyOf(dir), Target: dir, Keep: true}) == nil {
		s.covered = append(s.covered, dir)
		s.moveAside(dir, true)
	}
}

// quiet is false of a checkout too, since a process may have its working directory there.
func (s *sweeper) quiet(path string) bool {
	entry := s.access.Stat(path)
	if entry.ChangedSince(time.Now().Add(-quietTime).UnixNano()) || filepath.Base(path) == ".git" || s.rules.Excepted(path) || s.rules.Hidden(path, entry.IsDir()) {
		return false
	}
	names, err := s.access.Names(path)
	return err == nil && !slices.ContainsFunc(names, func(name string) bool { return !s.quiet(path + "/" + name) })
}
