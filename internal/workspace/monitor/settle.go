package monitor

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"sbx/internal/model/plan"
	"sbx/internal/model/text"
	"sbx/internal/workspace/owners"
	"sbx/internal/workspace/rules"
)

// settleAll decides about every file that the sandbox wrote on the host. Children come first, and what must be put
// back comes last, because a file may have taken the place of a folder or the reverse.
func (p *project) settleAll() {
	var present, absent []string
	for _, path := range slices.Backward(p.history.keys(pathKey)) {
		if _, claimed := p.history.of(path).Claims[p.plan.ID]; !claimed {
			continue
		}
		if entry := p.access.Stat(path); entry.Exists() && !entry.IsDir() {
			present = append(present, path)
		} else {
			absent = append(absent, path)
		}
	}
	p.settle(present)
	p.settle(absent)
}

// settle keeps the sandbox's version of each path if git has it. Otherwise it holds that, and puts the user's back.
func (p *project) settle(paths []string) {
	failures := map[string]error{}
	// How a symlink is protected depends on where it leads, so that is decided once.
	guards := map[string]guarded{}
	var held []string
	for _, path := range paths {
		if g := p.protection(path); p.mustHold(path, g) {
			held = append(held, path)
			guards[path] = g
			failures[path] = p.take(path, g)
		}
	}
	committed := p.copies.Commit()
	for _, path := range held {
		err := errors.Join(failures[path], committed)
		if err == nil {
			err = p.setAside(path, guards[path])
		}
		if err != nil {
			p.cannotSetAside(path, guards[path], err)
		}
	}
	for _, path := range paths {
		h := p.history.of(path)
		if g, wasHeld := guards[path]; wasHeld {
			p.supersede(&h, path, g)
		}
		delete(h.Claims, p.plan.ID)
		p.history.put(path, h)
	}
}

// mustHold reports whether the sandbox's version of a path must be set aside. It deals with any other case itself.
func (p *project) mustHold(path string, g guarded) bool {
	h := p.history.of(path)
	mine := h.Claims[p.plan.ID]
	p.repos.wasTracked[path] = p.repos.wasTracked[path] || h.latest().Indexed != ""
	stillRuns := func(run string, _ claim) bool { return Running(p.store, run) }
	switch {
	case g.Level == rules.None || claimStamp(p.access.Stat(path)) != mine.Stamp:
	case g.inGit():
		p.neutralize(change{path: path, by: unknown}, g)
	case p.phase != running && h.claimed(p.plan.ID, mine.Stamp, stillRuns): // the last of those runs decides
	case p.unchanged(path, g, h):
		p.keepVersion(path, h.latest()) // it may have gone with its checkout
	case !p.isStrict(g, h) && p.gitHas(path, path, g, h) && (mine.UsersMode || p.sameExecutable(path, path, g, h)):
		indexed, _ := p.indexed(g.Root, path)
		cameBack := len(h.Versions) > 0 && h.Versions[0].Is(p.access, path)
		if indexed.Conflict {
			p.report.conflicts[path] = true
		} else if indexed.Object != h.latest().Indexed && !cameBack {
			p.report.staged[path] = p.report.staged[path] || mine.Unsure
		}
		p.supersede(&h, path, g)
		p.history.put(path, h)
	default:
		return true
	}
	return false
}

// supersede makes what is at a path the user's version, and saves the one before.
func (p *project) supersede(h *pathHistory, path string, g guarded) {
	// If the user may have replaced it, that is no news to them.
	if shelf := p.keepVersion(path, h.latest()); shelf != "" && (!h.Claims[p.plan.ID].Unsure || p.report.failed[path]) {
		p.report.replaced[path] = shelf
	}
	p.recordSettled(h, path, g)
}

// gitHas reports whether the file at file is git's version of a protected path. Whatever is in a file with a merge
// conflict counts as that, because the user must see the conflict.
func (p *project) gitHas(path, file string, g guarded, h pathHistory) bool {
	indexed, _ := p.indexed(g.Root, path)
	user := h.latest()
	filtered := user.Filtered && indexed.Object != user.Indexed && indexed.describes(p.access.Stat(file))
	return indexed.Conflict || filtered || p.staged(g.Root, path, file)
}

// sameExecutable reports whether a file's permission to execute is the one that git or the user has given it.
func (p *project) sameExecutable(path, file string, g guarded, h pathHistory) bool {
	indexed, _ := p.indexed(g.Root, path)
	entry := p.access.Stat(file)
	same := func(mode uint32) bool { return mode != 0 && mode&0o100 == entry.Perm()&0o100 }
	return !entry.IsFile() || indexed.Conflict || same(indexed.Mode) || same(h.latest().Mode)
}

// take makes the sandbox's version of a path the held one.
func (p *project) take(path string, g guarded) error {
	mine := p.history.of(path).Claims[p.plan.ID]
	entry := p.access.Stat(path)
	// The next run can read and change what is held, which is wrong for a secret or the user's only copy.
	if secret := p.isHidden(path); (secret || mine.Unsure) && (entry.IsFile() || entry.IsLink()) {
		shelf, err := p.copies.Shelve(path, path)
		if secret && err == nil {
			p.report.aside[path] = shelf
		}
		if secret || err != nil {
			return err
		}
	}
	if mine.Through {
		return nil // it is still in the copy, unless the sandbox has changed it there since
	}
	return p.copies.Take(g.Root, path)
}

// setAside puts the user's version in the place of one that has been taken.
func (p *project) setAside(path string, g guarded) error {
	h := p.history.of(path)
	mine := h.Claims[p.plan.ID]
	if now := p.access.Stat(path); !now.IsDir() && claimStamp(now) != mine.Stamp {
		return nil // the user has just saved it
	}
	if err := p.restore(path, g, h.latest()); err != nil {
		return err
	}
	if p.report.aside[path] == "" {
		p.copies.Diverge(path)
		p.copies.NoteRun(p.plan.ID)
		p.report.held[path] = mine.Unsure
	}
	if p.coverOf(path) == "" {
		p.removeEmptied(path, g)
	}
	return nil
}

// restore puts back the user's version, or git's if the sandbox has checked out or staged another since.
func (p *project) restore(path string, g guarded, user version) error {
	indexed, known := p.indexed(g.Root, path)
	// With a filter, a blob would be the wrong content.
	filtered := user.Filtered || indexed.describes(p.access.Stat(path)) && !p.staged(g.Root, path, path)
	if known && g.Level == rules.Default && indexed.Object != user.Indexed && !filtered {
		if indexed.Object == "" && user.Clean {
			return p.putBack(path, 0, nil)
		}
		if indexed.Object != "" {
			if contents, err := p.readBlobs(g.Root, []blob{{object: indexed.Object}}); err == nil {
				return writeBlob(p.access, path, indexed.Mode, contents[0])
			}
		}
	}
	if user.Exists() && user.Object == "" {
		return fmt.Errorf("your version was unreadable or larger than %s, and was not saved", text.Size(maxSavedSize))
	}
	data, err := p.history.objects.Read(user.File)
	if err != nil {
		return err
	}
	return p.putBack(path, user.Mode, data)
}

// putBack gives a path this mode and content. Mode 0 removes it.
func (p *project) putBack(path string, mode uint32, data []byte) error {
	isDir := p.access.Stat(path).IsDir()
	switch {
	case mode == 0 && isDir:
		return nil
	case mode == 0 || isDir:
		if err := p.access.Remove(path); err != nil || mode == 0 {
			return err
		}
	}
	if err := p.access.Mkdir(filepath.Dir(path)); err != nil {
		return err
	}
	if mode&unix.S_IFMT == unix.S_IFLNK {
		return p.access.Symlink(string(data), path)
	}
	return p.access.Write(path, mode&0o777, bytes.NewReader(data))
}

// removeEmptied removes the folders of a new protected path that have nothing left in them.
func (p *project) removeEmptied(path string, g guarded) {
	if p.phase == running {
		return
	}
	for dir := filepath.Dir(path); plan.Under(dir, g.Root); dir = filepath.Dir(dir) {
		if dir == g.Root && !p.unsharedTest()(dir) {
			p.report.problem(p.copies.Borrow(dir, p.plan.ID)) // one of them may have mounted the copy on it
			return
		}
		if !p.access.Stat(dir).IsDir() || p.access.Remove(dir) != nil {
			return
		}
		p.copies.Diverge(dir)
	}
}

// cannotSetAside renames a file that could not be held. Even on a full disk, it must not keep the name under which
// the user's tools run it.
func (p *project) cannotSetAside(path string, g guarded, err error) {
	p.report.failed[path] = true
	denied := errors.Is(err, fs.ErrPermission)
	err = fmt.Errorf("cannot set %s aside: %w", text.Line(p.rules.Rel(path)), err)
	aside := fmt.Sprintf("%s.held-%d", path, time.Now().Unix())
	if entry := p.access.Stat(path); entry.Exists() && !entry.IsDir() && p.access.Rename(path, aside) == nil {
		err = errors.Join(err, fmt.Errorf("renamed it to %s, so that nothing runs it", text.Line(p.rules.Rel(aside))))
		// The user's version may need no more space than it has already.
		if !g.inGit() {
			err = errors.Join(err, p.restore(path, g, p.history.of(path).latest()))
		}
	} else if denied && owners.Outermost(p.access, filepath.Dir(path)) != "" {
		p.report.stuck[path] = true
		return
	}
	p.report.problem(err)
}
