package monitor

import (
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/workspace/layer"
	"sbx/internal/workspace/safefs"
)

// addLayer sends every write that would reach the host to a new layer.
func (p *project) addLayer(backend string) error {
	if err := p.checkStore(); err != nil {
		return err
	}
	overlay := layer.NewOverlay(p.store, p.plan)
	if err := p.mountLayer(overlay); err != nil {
		return errors.Join(err, p.drop(overlay))
	}
	if p.phase == dryRun {
		return nil
	}
	for _, gitDir := range p.rules.Found.GitDirs {
		overlay.NoteRepository(gitDir)
	}
	p.rules.Found.Hidden = sortedKeys(p.secrets.hidden)
	overlay.Describe(RulesKey, p.rules.Encode())
	overlay.Describe(backendKey, backend)
	dropUnused(p.store, time.Now().Add(-layer.StartTimeout))
	return overlay.Save()
}

// mountLayer turns the plan's writable mounts into those of a layer.
func (p *project) mountLayer(overlay *layer.Overlay) error {
	for i, m := range p.plan.Mounts {
		if !reachesHost(m, p.store) {
			continue
		}
		var err error
		if entry := safefs.Plain.Stat(m.Source); !entry.IsDir() && !entry.IsFile() {
			err = errors.New("it is neither a file nor a folder")
		} else if plan.Under(string(p.store), m.Source) {
			err = fail.New(fail.Failed, "the layer would be stored inside it").
				WithHint("set XDG_STATE_HOME to a folder outside %s", m.Source)
		} else {
			p.plan.Mounts[i], err = overlay.Add(m, p.phase == dryRun)
		}
		if err != nil {
			return fmt.Errorf("cannot put a layer over %s: %w", m.Source, err)
		}
	}
	return nil
}

func (p *project) drop(overlay *layer.Overlay) error {
	if p.phase == dryRun {
		return nil
	}
	return overlay.Discard()
}

func (p *project) checkStore() error {
	names := map[int64]string{
		unix.OVERLAYFS_SUPER_MAGIC: "overlayfs", unix.NFS_SUPER_MAGIC: "NFS", unix.CIFS_SUPER_MAGIC: "SMB",
		unix.SMB2_SUPER_MAGIC: "SMB", unix.V9FS_MAGIC: "9p", unix.ECRYPTFS_SUPER_MAGIC: "eCryptfs",
	}
	var stat unix.Statfs_t
	if unix.Statfs(string(p.store), &stat) != nil {
		return nil
	}
	// Without extended attributes, overlayfs still mounts, but cannot mark a folder that was recreated.
	_, err := unix.Getxattr(string(p.store), "user.overlay.opaque", nil)
	name := names[stat.Type]
	if name == "" && err == unix.EOPNOTSUPP {
		name = "a file system without extended attributes"
	}
	if name == "" {
		return nil
	}
	return fail.New(fail.Failed, "--review needs a layer, and %s is on %s, which cannot store one", p.store, name).
		WithHint("set XDG_STATE_HOME to a folder on a local disk, such as ext4, XFS or Btrfs")
}

// dropUnused removes the layers of starts that failed before a time. One that may hold a file stays, however damaged.
func dropUnused(store layer.Store, before time.Time) {
	for _, id := range store.Overlays() {
		dir := store.LayerDir(id)
		isOld := !safefs.Plain.Stat(dir).ChangedSince(before.UnixNano())
		if isOld && !store.HoldsFiles(id) && RunningIn(store, id) == "" {
			_ = safefs.Plain.RemoveAll(dir) // the next start tries again
		}
	}
}
