package monitor

import (
	"errors"
	"os"
	"slices"
	"syscall"
	"time"

	"sbx/internal/host/paths"
	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/workspace/layer"
	"sbx/internal/workspace/rules"
	"sbx/internal/workspace/safefs"
	"sbx/internal/workspace/snapshot"
)

// firstSnapshot is taken after killed runs have been finished, so that it has nothing that they planted, and before
// the start adds its mount points to the project.
type firstSnapshot struct {
	state layer.Store
	store *snapshot.Store
	hold  *os.File
	run   snapshot.Run
	// before is the run without the paths that are being added to it, if any are.
	before *snapshot.Run
}

func takeFirstSnapshot(p *plan.Plan, places paths.User, progress snapshot.Progress) (*firstSnapshot, error) {
	state := layer.StoreOf(places, p.Project.Key)
	f := &firstSnapshot{state: state, store: snapshot.Open(string(state))}
	f.run = snapshot.Run{ID: p.ID, Dir: p.Project.Dir, Elsewhere: p.Project.Main != ""}
	skip := append([]string{paths.Real(places.State), string(state)}, outOfReach(p)...)
	roots := rootsOf(p, state)
	for _, m := range p.Mounts {
		if reachesHost(m, state) && m.Source == m.Target && safefs.Plain.Stat(m.Source).IsFile() {
			roots = append(roots, m.Source)
		}
	}
	var err error
	if f.hold, err = f.store.Hold(); err == nil {
		err = f.store.Begin(&f.run, roots, skip, progress)
	}
	if err != nil {
		return nil, f.failure(err)
	}
	return f, nil
}

// outOfReach lists the folders in which no change can be the run's, even if they lie in a writable one. Other checkouts
// are among them. What is mounted inside one is a root of its own.
func outOfReach(p *plan.Plan) []string {
	dirs := slices.Clone(p.Bounds.Deny)
	for _, m := range p.Mounts {
		if m.Kind == plan.Temp {
			dirs = append(dirs, m.Target)
		}
	}
	return dirs
}

// save records the run. shared says that another sandbox of the project is running.
func (f *firstSnapshot) save(r *rules.Rules, shared bool) error {
	f.run.Rules, f.run.Shared = r.Encode(), shared
	if err := f.store.Save(&f.run); err != nil {
		return f.failure(err)
	}
	return nil
}

func (f *firstSnapshot) close() {
	if f != nil {
		_ = f.hold.Close()
	}
}

// failure also removes what the failed snapshot has stored, so that the disk is not left full.
func (f *firstSnapshot) failure(err error) error {
	f.close()
	_ = f.store.Expire(time.Now().Add(-snapshot.MaxAge), snapshot.Budget, NeedsSnapshot(f.state))
	failure := fail.New(fail.Failed, "cannot take a snapshot of the project: %v", err)
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return failure.WithHint("make room on that disk, or start with --no-snapshot, which cannot be undone")
	}
	return failure.WithHint("fix that, or start with --no-snapshot, which cannot be undone")
}

// NeedsSnapshot returns the test for whether a run's snapshots must be kept: it is running, or has a layer to merge.
func NeedsSnapshot(state layer.Store) func(id string) bool {
	return func(id string) bool {
		return Running(state, id) || safefs.Plain.Stat(state.LayerDir(state.LayerOf(id))).Exists()
	}
}
