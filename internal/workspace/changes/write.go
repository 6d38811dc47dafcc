package changes

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"sbx/internal/workspace/git"
	"sbx/internal/workspace/monitor"
	"sbx/internal/workspace/owners"
	"sbx/internal/workspace/safefs"
	"sbx/internal/workspace/snapshot"
)

// saveToTrash records the reversal as a delta of its own, which can be taken back in turn.
func (p *reversal) saveToTrash() (entry string, err error) {
	if len(p.due()) == 0 {
		return "", nil
	}
	trash, err := p.store.NewTrash(p.reason)
	if err != nil {
		return "", err
	}
	defer trash.Close()
	trash.In(p.rules.Dir)
	trash.Resumable()
	if p.inJob {
		trash.Under(p.hiding.Encode())
	}
	for _, s := range p.steps {
		saved := snapshot.Change{Path: s.Path, Before: s.After, After: s.Before, GitDir: s.GitDir}
		saved.Before.Owner = owners.Of(s.now)
		switch {
		case s.verdict == reown:
			if saved.Before, err = p.store.Capture(p.access, s.Path); err != nil {
				return "", err
			}
			saved.After = saved.Before
			saved.After.Owner = s.Before.Owner
		case s.verdict == due && isSpare(s.Change): // git may prune it again
		case s.verdict == due && !p.isStored(s):
			if saved.Before, err = p.store.Capture(p.access, s.Path); err != nil {
				return "", err
			}
		case s.verdict == due:
		case isAdditive(s.Change) && (s.After.IsDir() || p.store.Has(s.After.File)):
			saved.Before.Owner = s.After.Owner
			saved.After = saved.Before // it stays, but git may prune it once no ref leads to it
		default:
			continue
		}
		trash.AddChange(saved)
	}
	for _, s := range p.refs {
		if s.verdict == due {
			trash.AddRef(s.GitDir, s.update())
		}
	}
	err = trash.Commit()
	return trash.ID, err
}

// isStored reports whether what is at a step's path is its After, and can be restored from the store.
func (p *reversal) isStored(s *step) bool {
	return s.After.IsAt(p.access, s.Path) && (!s.After.HasContent() || p.store.Check(s.After.File))
}

// keepHidden comes before any file is written.
func (p *reversal) keepHidden() error {
	restored := map[string]string{}
	var replaced []string
	for _, s := range p.steps {
		if s.verdict == due && s.now.Exists() && p.inJob {
			replaced = append(replaced, s.Path)
		}
		if s.verdict == due && s.Before.Stat().IsFile() && s.GitDir == "" {
			restored[s.Path] = s.Before.Object
		}
	}
	return monitor.KeepHidden(p.state, restored, replaced)
}

// writeAndFollow is write, after which a hidden file may lie in a container's folder that the user cannot read.
func (p *reversal) writeAndFollow() error {
	if !p.inJob {
		return p.write()
	}
	paths := make([]string, len(p.steps)) // all of them, in case an earlier attempt was killed
	for i, s := range p.steps {
		paths[i] = s.Path
	}
	if err := p.write(); err != nil {
		_ = monitor.FollowHidden(p.state, p.hiding, paths) // the command has to be repeated anyway
		return err
	}
	return monitor.FollowHidden(p.state, p.hiding, paths)
}

func (s *refStep) update() git.RefUpdate {
	return git.RefUpdate{Name: s.Name, Old: s.now, New: s.Old, OldStashes: s.stashes, NewStashes: s.OldStashes}
}

// write creates before it removes, and replaces packed refs after loose ones. So at every moment each ref has either
// its old or its new value, and its objects.
func (p *reversal) write() error {
	for gitDir, backups := range p.backups() {
		if err := git.UpdateRefs(p.access, gitDir, backups); err != nil {
			return fmt.Errorf("cannot back up the refs of %s: %w", p.rules.Rel(gitDir), err)
		}
	}
	var first, rest, last, removals []*step
	var written []string
	for _, s := range p.steps {
		switch name := s.InGit(); {
		case s.verdict != due:
			continue
		case !s.Before.Exists():
			removals = append(removals, s)
		case s.Before.IsDir() || isAdditive(s.Change):
			first = append(first, s)
		case name == "packed-refs" || name == git.TablesList:
			last = append(last, s)
		default:
			rest = append(rest, s)
		}
		written = append(written, s.Path)
	}
	slices.Reverse(removals)
	for _, s := range slices.Concat(first, rest, last, removals) {
		if err := p.writeOne(s); err != nil {
			return err
		}
	}
	for _, s := range p.steps {
		if s.verdict == reown {
			if err := s.Before.Give(p.access, s.Path); err != nil {
				return err
			}
		}
	}
	if err := p.writeRefs(); err != nil {
		return err
	}
	p.access.Close()
	return safefs.Sync(written)
}

func (p *reversal) writeOne(s *step) error {
	if s.verdict != due {
		return nil
	}
	s.verdict = leave
	now := p.access.Stat(s.Path)
	if now.Exists() && !now.IsDir() && !now.Untouched(s.now) {
		return fmt.Errorf("%s has just changed", p.rules.Rel(s.Path))
	}
	switch {
	case !s.Before.Exists():
		if err := p.access.Remove(s.Path); !errors.Is(err, syscall.ENOTEMPTY) {
			return err
		}
		return nil // something has just been put into it
	case now.Exists() && now.IsDir() != s.Before.IsDir():
		if err := p.makeRoom(s.Path); err != nil {
			return err
		}
	}
	if err := p.access.Mkdir(filepath.Dir(s.Path)); err != nil {
		return err
	}
	err := p.create(s.Path, s.Before.File)
	if err == nil && p.inJob {
		err = s.Before.Give(p.access, s.Path)
	}
	if err != nil {
		return fmt.Errorf("cannot restore %s: %w", p.rules.Rel(s.Path), err)
	}
	return nil
}

// makeRoom removes what is at a path, after carrying out the removals below it.
func (p *reversal) makeRoom(path string) error {
	first, _ := slices.BinarySearchFunc(p.steps, path+"/", func(s *step, path string) int {
		return strings.Compare(s.Path, path)
	})
	end := first
	for end < len(p.steps) && strings.HasPrefix(p.steps[end].Path, path+"/") {
		end++
	}
	for _, s := range slices.Backward(p.steps[first:end]) {
		if !s.Before.Exists() {
			if err := p.writeOne(s); err != nil {
				return err
			}
		}
	}
	return p.access.Remove(path)
}

// create gives a file the present time, as git does, so that build tools notice it.
func (p *reversal) create(path string, version snapshot.File) error {
	switch kind := version.Stat(); {
	case kind.IsDir():
		if err := p.access.Mkdir(path); err != nil {
			return err
		}
		return p.access.Chmod(path, kind.Perm())
	case kind.IsPipe():
		return p.access.Mkfifo(path, kind.Perm())
	case kind.IsLink():
		target, err := p.store.Read(version)
		if err != nil {
			return err
		}
		return p.access.Symlink(string(target), path)
	default:
		return p.store.Stream(version, func(content io.Reader) error {
			return p.access.Replace(path, kind.Perm(), content)
		})
	}
}

// writeRefs puts back the refs that the files have not, as when git has packed them since.
func (p *reversal) writeRefs() error {
	for _, gitDir := range slices.Sorted(maps.Keys(p.repositories)) {
		repo := p.repositories[gitDir]
		if repo.isNew || !repo.movesRefs {
			continue
		}
		now, _ := git.ReadRefs(git.OnDisk(p.access, gitDir)) // UpdateRefs says what is wrong
		var updates []git.RefUpdate
		for _, s := range p.refs {
			if s.GitDir == gitDir && s.verdict == due && (now[s.Name] != s.Old || s.SetsStashes()) {
				updates = append(updates, s.update())
			}
		}
		if len(updates) > 0 {
			if err := git.UpdateRefs(p.access, gitDir, updates); err != nil {
				return fmt.Errorf("cannot restore the refs of %s: %w", p.rules.Rel(gitDir), err)
			}
		}
	}
	return nil
}
