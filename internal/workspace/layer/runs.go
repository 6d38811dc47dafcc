package layer

import (
	"errors"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"sbx/internal/workspace/safefs"
)

// A layer is named after its first run. Its folder "runs" has an empty file for each later one.
//
// overlayfs does not support two mounts of one layer, nor changes underneath it. From when a later run is planned until
// its supervisor has marked it as running, a file in "claims" keeps everyone else out. The supervisor removes that
// file, and gives up if it has gone: so whoever removes it first has the layer.

// handoverTime is how long a claim outlives a planner that leaves the start to sbxd.
const handoverTime = 10 * time.Second

// ErrClaimed means that a run is about to start in the layer.
var ErrClaimed = errors.New("another run is starting in the layer")

// LayerOf returns the name of the layer in which a run has worked. That is its own id unless it resumed another's.
func (s Store) LayerOf(id string) string {
	if !safefs.Plain.Stat(s.LayerDir(id)).Exists() {
		for _, layer := range s.Overlays() {
			if safefs.Plain.Stat(s.Path("layers", layer, "runs", id)).Exists() {
				return layer
			}
		}
	}
	return id
}

// RunsIn lists the ids of the runs that have been planned in a layer.
func (s Store) RunsIn(layer string) []string {
	later, _ := safefs.Plain.Names(s.Path("layers", layer, "runs"))
	return slices.Insert(later, 0, layer)
}

// claim reserves the layer for a run until this process exits or, with handover, for a little longer.
func (o *Overlay) claim(id string, handover bool) error {
	if err := errors.Join(safefs.MkdirPrivate(o.path("runs")), safefs.MkdirPrivate(o.path("claims"))); err != nil {
		return err
	}
	if err := safefs.Create(o.path("runs", id), nil); err != nil {
		return err
	}
	table := safefs.Table{}
	if handover {
		table.SetInt("planned", time.Now().UnixNano())
	}
	locked, err := table.SaveLocked(o.path("claims", id))
	if err != nil {
		return err
	}
	defer locked.Close()
	_, err = unix.FcntlInt(locked.Fd(), unix.F_DUPFD_CLOEXEC, 0) // never closed
	return os.NewSyscallError("fcntl", err)
}

// RevokeClaims removes the claims of starts that have failed. The caller must hold the Lock, and must check afterwards
// that none of the layer's runs is going.
func (o *Overlay) RevokeClaims() error {
	ids, err := safefs.Plain.Names(o.path("claims"))
	for _, id := range ids {
		path := o.path("claims", id)
		table, _ := safefs.LoadTable(path) // then only its lock counts
		lock, busy := safefs.TryLock(path)
		_ = lock.Close() // harmless if it is nil
		if errors.Is(busy, unix.EWOULDBLOCK) || time.Since(time.Unix(0, table.Int("planned"))).Abs() < handoverTime {
			return ErrClaimed
		}
		err = errors.Join(err, safefs.Plain.Remove(path))
	}
	return err
}

// Redeem ends the claim of a run that counts as running from now on. It fails if the claim has been revoked.
func (s Store) Redeem(layer, id string) error {
	return safefs.Plain.Rename(s.Path("layers", layer, "claims", id), s.Path("layers", layer, "runs", id))
}
