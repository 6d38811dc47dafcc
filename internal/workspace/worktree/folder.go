package worktree

import (
	"errors"
	"path/filepath"

	"sbx/internal/workspace/layer"
	"sbx/internal/workspace/monitor"
	"sbx/internal/workspace/safefs"
)

// The folder of the worktrees is a Place too. Its lock orders a start and a removal, and its notes say whether sbx has
// made it. Whoever needs both locks takes the worktree's first.

// reserve makes the folder if need be, and an empty p.partial() in it, which keeps it from being removed.
func (p *Place) reserve() error {
	folder, err := Open(p.store, filepath.Dir(p.Top))
	if err != nil {
		return err
	}
	defer folder.Close()
	if !safefs.Plain.Stat(folder.Top).Exists() {
		if err := safefs.Plain.Mkdir(folder.Top); err != nil {
			return err
		}
		folder.notes = safefs.Table{madeKey: identity(folder.Top), folderKey: folder.Top}
		_ = folder.save() // then it stays
	}
	return makeEmpty(p.partial())
}

func makeEmpty(dir string) error {
	return errors.Join(safefs.Plain.RemoveAll(dir), safefs.Plain.Mkdir(dir))
}

// removeFolder removes a folder of worktrees that sbx has made, if it is empty and no sandbox has it.
func removeFolder(store layer.Store, dir string) {
	folder, err := Open(store, dir)
	if err != nil {
		return
	}
	defer folder.Close()
	names, err := safefs.Plain.Names(dir)
	if err == nil && len(names) == 0 && folder.isOurs() && !monitor.InUse(store, dir) {
		_ = safefs.Plain.Remove(dir) // it fails if something has just been put there
	}
}
