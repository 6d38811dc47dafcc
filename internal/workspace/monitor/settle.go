package monitor

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"sbx/internal/model/plan"
	"sbx/internal/model/text"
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
	for _, path := range append(present, absent...) {
		p.settle(path)
	}
}

// settle keeps the sandbox's version of a path if git has it. Otherwise it holds that, and puts the user's back.
func (p *project) settle(path string) {
	h := p.history.of(path)
	g := p.protection(path)
	mine := h.Claims[p.plan.ID]
	stamp := fileStamp(p.access.Stat(path))
	if g.inGit() && stamp == mine.Stamp {
		p.neutralize(change{path: path, by: unknown}, g)
		h = p.history.of(path)
	}
	p.repos.wasTracked[path] = p.repos.wasTracked[path] || h.latest().Indexed != ""
	stillRuns := func(run string, _ claim) bool { return Running(p.store, run) }
	switch {
	case g.inGit() || g.Level == rules.None || stamp != mine.Stamp:
	case p.phase != running && h.claimed(p.plan.ID, mine.Stamp, stillRuns): // the last of those runs decides
	case p.unchanged(path, g, h):
	case !p.isStrict(g, h) && p.staged(g.Root, path, path) && (mine.UsersMode || p.sameExecutable(path, path, g, h)):
		if len(h.Versions) == 0 || !h.Versions[0].Is(p.access, path) { // otherwise it has only come back
			p.report.staged[path] = p.report.staged[path] || mine.Unsure
		}
		p.record(&h, path, g)
	default:
		if err := p.setAside(path, g, h.latest(), mine); err != nil {
			p.cannotSetAside(path, err)
		}
		p.record(&h, path, g)
	}
	delete(h.Claims, p.plan.ID)
	p.history.put(path, h)
}

// sameExecutable reports whether a file's permission to execute is the one that git or the user has given it.
func (p *project) sameExecutable(path, file string, g guarded, h pathHistory) bool {
	indexed, _ := p.indexed(g.Root, path)
	entry := p.access.Stat(file)
	same := func(mode uint32) bool { return mode != 0 && mode&0o100 == entry.Perm()&0o100 }
	return !entry.IsFile() || same(indexed.Mode) || same(h.latest().Mode)
}

func (p *project) setAside(path string, g guarded, user version, mine claim) error {
	root := p.coverOf(path)
	// What was written through is still in the copy, unless the sandbox has changed it there since.
	if !mine.Through {
		if err := p.copies.Take(g.Root, path); err != nil {
			return err
		}
	}
	if now := p.access.Stat(path); !now.IsDir() && now.Stamp() != mine.Stamp {
		return nil // the user has just saved it
	}
	if err := p.restore(path, g, user); err != nil {
		return err
	}
	p.copies.Diverge(path)
	p.copies.NoteRun(p.plan.ID)
	p.report.held[path] = mine.Unsure
	if root == "" {
		p.removeEmptied(path, g)
	}
	return nil
}

// restore puts back the user's version, or git's if the sandbox has checked out or staged another since.
func (p *project) restore(path string, g guarded, user version) error {
	indexed, known := p.indexed(g.Root, path)
	if known && g.Level == rules.Default && indexed.Object != user.Indexed && !user.Filtered {
		if indexed.Object == "" && user.Clean {
			return p.putBack(path, 0, nil)
		}
		if indexed.Object != "" {
			if contents, err := p.readBlobs(g.Root, []blob{{object: indexed.Object}}); err == nil {
				p.shelveVersion(path, user)
				return writeBlob(p.access, path, indexed.Mode, contents[0])
			}
		}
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

// shelveVersion keeps one of the user's versions that is about to be replaced, unless git has it.
func (p *project) shelveVersion(path string, user version) {
	if user.Exists() && !user.Clean {
		data, err := p.history.objects.Read(user.File)
		if err == nil {
			err = p.putBack(p.store.Shelf(path), user.Mode, data)
		}
		p.report.problem(err)
	}
}

// removeEmptied removes the folders of a new protected path that have nothing left in them.
func (p *project) removeEmptied(path string, g guarded) {
	if p.phase == running {
		return
	}
	for dir := filepath.Dir(path); plan.Under(dir, g.Root); dir = filepath.Dir(dir) {
		if dir == g.Root && others(p.store, p.plan.ID) > 0 {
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
func (p *project) cannotSetAside(path string, err error) {
	err = fmt.Errorf("cannot set %s aside: %w", text.Line(p.rules.Rel(path)), err)
	aside := fmt.Sprintf("%s.held-%d", path, time.Now().Unix())
	if entry := p.access.Stat(path); entry.Exists() && !entry.IsDir() && p.access.Rename(path, aside) == nil {
		err = errors.Join(err, fmt.Errorf("renamed it to %s, so that nothing runs it", text.Line(p.rules.Rel(aside))))
		// The user's version may need no more space than it has already.
		if g := p.protection(path); !g.inGit() {
			err = errors.Join(err, p.restore(path, g, p.history.of(path).latest()))
		}
	}
	p.report.problem(err)
}
