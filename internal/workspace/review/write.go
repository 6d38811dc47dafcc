package review

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"sbx/internal/model/fail"
	"sbx/internal/model/text"
	"sbx/internal/workspace/git"
	"sbx/internal/workspace/layer"
	"sbx/internal/workspace/owners"
	"sbx/internal/workspace/patch"
	"sbx/internal/workspace/safefs"
	"sbx/internal/workspace/snapshot"
)

// inGit returns the name of one of git's own files in its git folder, or "".
func (item *Item) inGit() string {
	if item.GitDir == "" || item.Path == item.GitDir {
		return ""
	}
	return item.Path[len(item.GitDir)+1:]
}

func (item *Item) isIndex() bool { return item.inGit() == "index" }

func changesOf(items []*Item) []*layer.Change {
	changes := make([]*layer.Change, len(items))
	for i, item := range items {
		changes[i] = &item.Change
	}
	return changes
}

// isNewObject reports whether the item adds content to a repository that the host has. A restore leaves that in place,
// and git may then prune it.
func (item *Item) isNewObject() bool {
	return git.IsNamedByContent(item.inGit()) && !item.Old.Exists() && safefs.Plain.Stat(item.GitDir).Exists()
}

// saveToTrash makes the entry that takes back the items, or adds them to that of an apply that was interrupted.
func (h *Held) saveToTrash(items []*Item) (entry string, err error) {
	trash, err := snapshot.Open(string(h.store)).NewTrash("apply " + h.id)
	if err != nil {
		return "", err
	}
	defer trash.Close()
	trash.In(h.Dir())
	trash.Resumable()
	files := make([]*Item, 0, len(items))
	for _, item := range items {
		if item.Ref != nil {
			trash.AddRef(item.Ref.GitDir, item.Ref.RefUpdate)
		} else {
			files = append(files, item)
		}
	}
	err = trash.AddAll(h.layer.Access(), len(files), func(i int) snapshot.Replacement {
		item := files[i]
		r := snapshot.Replacement{Path: item.Path, Adds: !item.Old.Exists(), Keep: item.isNewObject()}
		if item.New.Exists() {
			r.Next = h.source(item.Change)
		}
		return r
	})
	if err != nil {
		return "", fmt.Errorf("cannot write to the trash: %w", err)
	}
	err = trash.Commit()
	return trash.ID, err
}

// mustBeUnlocked fails if a lock of git would stop the items halfway.
func (h *Held) mustBeUnlocked(items []*Item) error {
	var locks []string
	for _, item := range items {
		if item.Ref != nil {
			locks = append(locks, git.LockFiles(item.Ref.GitDir, item.Ref.RefUpdate)...)
		} else if item.isIndex() && item.Old.Exists() {
			locks = append(locks, item.Path+".lock")
		}
	}
	for _, lock := range locks {
		removes := func(item *Item) bool { return item.Path == lock && !item.New.Exists() }
		if git.StaysLocked(h.layer.Access(), lock) && !slices.ContainsFunc(items, removes) {
			return fail.New(fail.Failed, "nothing was applied: git has locked the repository").
				WithHint("if no git command is running, remove %s; then run the same command again", text.Line(lock))
		}
	}
	return nil
}

// mustBeInReach fails if a folder that a container has taken over would stop the items halfway.
func (h *Held) mustBeInReach(items []*Item) error {
	checked := map[string]bool{}
	for _, item := range items {
		// The nearest folder that exists is the one that gets written.
		for dir := filepath.Dir(item.Path); !checked[dir]; dir = filepath.Dir(dir) {
			checked[dir] = true
			entry := safefs.Plain.Stat(dir)
			if owners.Of(entry).UID != 0 && safefs.Plain.Denies(dir, unix.W_OK|unix.X_OK) {
				return fail.New(fail.Failed, "nothing was applied: a container has taken over %s", text.Line(dir)).
					WithHint("%s", owners.TakeBackHint(owners.Outermost(safefs.Plain, dir)))
			}
			if entry.IsDir() {
				break
			}
		}
	}
	return nil
}

// write can be interrupted and run again, because each step is atomic and the layer's files are not changed.
func (h *Held) write(items []*Item, done *Applied) error {
	if h.writes == nil {
		return errors.New("the changes were opened only for reading")
	}
	defer h.layer.Access().Close()
	if err := h.layer.Begin(changesOf(items)); err != nil {
		return err
	}
	var written []string
	for _, stage := range inStages(items) {
		if err := h.writeStage(stage); err != nil {
			return err
		}
		for _, item := range stage {
			written = append(written, item.Path)
		}
	}
	h.layer.Access().Close()
	// No ref may reach the disk before its objects.
	if err := safefs.Sync(written); err != nil || h.overlay == nil {
		return err
	}
	return h.writeRefs(items, done)
}

// inStages leaves out the refs. Deletions come first, children before their folder, to make room for the rest. An index
// comes after the objects that it names. A new repository's HEAD is last, so that it is no repository until complete.
func inStages(items []*Item) [][]*Item {
	var deletions, folders, files, indexes, heads []*Item
	for _, item := range items {
		switch {
		case item.Ref != nil:
		case !item.New.Exists():
			deletions = append(deletions, item)
		case !item.New.IsFile():
			folders = append(folders, item)
		case item.isIndex():
			indexes = append(indexes, item)
		case item.inGit() == "HEAD":
			heads = append(heads, item)
		default:
			files = append(files, item)
		}
	}
	slices.Reverse(deletions)
	return [][]*Item{deletions, folders, files, indexes, heads}
}

// writeStage first tries all regular files at once. It then writes in order what is left, which includes the files
// that need permissions to be lifted.
func (h *Held) writeStage(items []*Item) error {
	const workers = 4
	access := h.layer.Access()
	var lastDir string
	for _, item := range items {
		if dir := filepath.Dir(item.Path); item.New.IsFile() && dir != lastDir {
			access.RemoveLeftovers(dir)
			lastDir = dir
		}
	}
	written := make([]bool, len(items))
	var failed atomic.Bool
	safefs.InParallel(len(items), workers, func(i int) {
		if item := items[i]; item.New.IsFile() && !item.Old.Unreadable() && !item.isIndex() && !failed.Load() {
			err := h.writeOne(safefs.Plain, item)
			written[i] = err == nil
			failed.CompareAndSwap(false, errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT))
		}
	})
	for i, item := range items {
		if written[i] {
			continue
		}
		if err := h.writeOne(access, item); err != nil {
			return err
		}
	}
	return nil
}

func (h *Held) writeOne(access *safefs.Access, item *Item) error {
	held := h.source(item.Change)
	if item.isIndex() && item.Old.Exists() {
		locks, err := git.OpenLocks(access, item.GitDir)
		if err != nil {
			return err
		}
		defer locks.Close()
		if err := locks.Take("index"); err != nil {
			return err
		}
	}
	now := access.Stat(item.Path)
	if now.Exists() && !now.IsDir() && !now.Untouched(item.Old) {
		return fmt.Errorf("%s has just changed on the host", h.Rel(item.Path))
	}
	if !item.New.Exists() {
		if err := access.Remove(item.Path); !errors.Is(err, unix.ENOTEMPTY) {
			return err
		}
		return nil // the user has files of their own in it
	}
	if h.inUse && h.overlay == nil && item.Old.IsFile() && item.New.IsFile() {
		// Write in place. A rename would remove the mount over the file in running sandboxes.
		if data, err := access.Read(held, patch.MaxText); err == nil {
			return errors.Join(access.Overwrite(item.Path, data), access.Chmod(item.Path, item.New.Perm()))
		}
	}
	if err := access.Put(held, item.Path); !safefs.Missing(err) {
		return err
	}
	if err := access.Mkdir(filepath.Dir(item.Path)); err != nil {
		return err
	}
	return access.Put(held, item.Path)
}
