package monitor

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"sbx/internal/model/plan"
	"sbx/internal/workspace/layer"
	"sbx/internal/workspace/rules"
	"sbx/internal/workspace/safefs"
)

// RulesKey is the table key under which a run's marker and its layer store the rules.
const RulesKey = "rules"

// The search of the folders that are not watched takes a searchShare-th of the run's duration, and at least
// shortestSearch.
const (
	searchShare    = 25
	shortestSearch = 10 * time.Millisecond
)

// run is the lifetime of one sandbox in a project. While it lasts, the supervisor holds a lock on a marker file. An
// unlocked marker means that the supervisor died before it had finished the run.
type run struct {
	*project
	started time.Time
	// ready is when the private copies had been brought up to date. Later changes to them are a sandbox's.
	ready  int64
	marker *os.File
	// indexes holds git's index files as they were at the start, for a run under --review.
	indexes map[string]*os.File
}

func markerPath(store layer.Store, id string) string { return store.Path("runs", id) }

func beginRun(p *project) (*run, error) {
	r := &run{project: p, started: time.Now(), indexes: map[string]*os.File{}}
	if p.plan.Review {
		for _, gitDir := range p.rules.Found.GitDirs {
			// git replaces the file by rename, so an open descriptor keeps the old content without a copy.
			if index, err := safefs.Plain.Open(gitDir + "/index"); err == nil {
				r.indexes[gitDir+"/index"] = index
			}
		}
	}
	if err := r.saveMarker(); err != nil {
		return nil, err
	}
	if err := r.redeem(); err != nil {
		r.release()
		return nil, err
	}
	return r, nil
}

// saveMarker creates or replaces the marker. It is already locked when it appears, or Recover would take the run for a
// dead one.
func (r *run) saveMarker() error {
	table := safefs.Table{RulesKey: r.rules.Encode(), "home": r.plan.Home}
	if r.plan.Review {
		table["review"] = "1"
	}
	marker, err := table.SaveLocked(markerPath(r.store, r.plan.ID))
	if err != nil {
		return fmt.Errorf("cannot record the run: %w", err)
	}
	_ = r.marker.Close() // it is nil at the start
	r.marker = marker
	return nil
}

// lockMarker fails if the run is alive, even if it has just replaced its marker and let go of the old one.
func lockMarker(path string) (*os.File, error) {
	before := safefs.Plain.Identify(path)
	marker, err := safefs.TryLock(path)
	if now := safefs.Plain.Identify(path); err == nil && now != before && now != (safefs.Identity{}) {
		_ = marker.Close()
		return nil, errors.New("the marker has been replaced")
	}
	return marker, err
}

// Running reports whether a sandbox's supervisor is still alive.
func Running(store layer.Store, id string) bool {
	marker, err := lockMarker(markerPath(store, id))
	if err == nil {
		_ = marker.Close()
	}
	return err != nil && !safefs.Missing(err)
}

// others lists the project's other runs that have not been finished.
func (p *project) others() []string {
	names, _ := safefs.Plain.Names(p.store.Path("runs"))
	return slices.DeleteFunc(names, func(name string) bool { return name == p.plan.ID || !plan.ValidID(name) })
}

// Recover finishes each run whose supervisor was killed, and counts the runs that are still going.
func Recover(store layer.Store) (notes []string, running int) {
	entries, _ := safefs.Plain.List(store.Path("runs"))
	for _, entry := range entries {
		id := entry.Name()
		path := markerPath(store, id)
		if !plan.ValidID(id) { // a temporary file, which is a leftover once it is old
			if !safefs.Plain.Stat(path).ChangedSince(time.Now().Add(-time.Hour).UnixNano()) {
				_ = safefs.Plain.Remove(path)
			}
			continue
		}
		marker, err := lockMarker(path)
		if safefs.Missing(err) {
			continue
		} else if err != nil {
			running++
			continue
		}
		table, _ := safefs.LoadTable(path) // empty if another process has just recovered this run
		found, err := rules.Decode(table[RulesKey])
		if err != nil {
			_ = safefs.Plain.Remove(path)
			_ = marker.Close()
			continue
		}
		p := &plan.Plan{ID: id, Review: table["review"] != "", Home: table["home"]}
		r := run{project: projectAfter(p, found, recovering), marker: marker}
		more, _ := r.finish()
		notes = append(notes, more...)
	}
	return notes, running
}

// finish decides about everything that the sandbox has written, and removes the marker.
func (r *run) finish() (notes, held []string) {
	defer r.closeTrackers()
	switch {
	case r.plan.Review:
		r.finishLayer()
	case r.phase == recovering:
		r.recover()
	default:
		budget := max(time.Since(r.started)/searchShare, shortestSearch)
		r.examine(append(r.known("/", unknown), r.searchSkipped(budget)...))
		r.checkRestaged()
		r.noteStranded()
	}
	if r.lock() {
		r.closeRun()
	}
	r.release() // under the lock, so that of two runs that end together one knows that it is the last
	r.endBatch()
	r.report.problem(r.fatal)
	return r.endNotes(), sortedKeys(r.report.held)
}

func (r *run) closeRun() {
	if !r.plan.Review {
		r.settleAll()
		r.flagStillOpen()
		changes, err := r.copies.ChangesSince(max(r.ready, r.rules.Found.Began))
		r.report.problem(err)
		for i, change := range changes {
			isLeaf := i+1 == len(changes) || !strings.HasPrefix(changes[i+1].Path, change.Path+"/")
			if _, known := r.report.held[change.Path]; isLeaf && !known && r.rules.InRoots(change.Path) {
				r.report.held[change.Path] = false
				r.copies.NoteRun(r.plan.ID)
			}
		}
	}
	r.returnBorrowed()
	last := len(r.others()) == 0
	if last {
		r.history.compact(r.access)
	}
	r.dropSecretRecords(last)
}

// recover names what has changed since the start, but that the dead run had not recorded. Nothing says whether the
// sandbox wrote that, or the user afterwards, so it is left alone.
func (r *run) recover() {
	if !r.lock() {
		return
	}
	changes := merge(r.scanRoots(unknown))
	for i := 0; i < len(changes); i++ {
		changes = append(changes, r.noticeRepository(change{path: changes[i].path, by: host})...)
	}
	for _, c := range changes {
		g, h, entry := r.protection(c.path), r.history.of(c.path), r.access.Stat(c.path)
		claimed := h.claimed("", claimStamp(entry), func(string, claim) bool { return true })
		if g.Level == rules.None || claimed || !entry.ChangedSince(r.rules.Found.Began) || r.unchanged(c.path, g, h) {
			continue
		}
		if !g.inGit() || !r.isInert(c.path, g, h) {
			r.report.unchecked[c.path] = true
		}
	}
}

// abandon ends a run in which no command has started.
func (r *run) abandon() {
	if r == nil {
		return
	}
	if r.lock() {
		r.returnBorrowed()
	}
	r.release()
	r.endBatch()
}

func (r *run) release() {
	for _, index := range r.indexes {
		_ = index.Close()
	}
	_ = safefs.Plain.Remove(markerPath(r.store, r.plan.ID))
	_ = r.marker.Close()
}

// survey notes which of the layer's paths the host has, for a run under --review.
func (r *run) survey() {
	if r == nil {
		return
	}
	if overlay, err := layer.OpenOverlay(r.store, r.plan.ID); err == nil {
		_ = r.surveyLayer(overlay) // finish tries again
	}
}

func (r *run) surveyLayer(overlay *layer.Overlay) error {
	err := overlay.Survey()
	for path, index := range r.indexes {
		err = errors.Join(err, overlay.KeepBase(path, index))
	}
	return err
}

func (r *run) finishLayer() {
	overlay, err := layer.OpenOverlay(r.store, r.plan.ID)
	if err != nil {
		if !safefs.Missing(err) {
			r.report.problem(err)
		}
		return
	}
	defer overlay.Close()
	if overlay.LatestRun() != r.plan.ID { // this one was killed, and has been resumed since
		return
	}
	r.report.problem(r.surveyLayer(overlay))
	changed, err := overlay.HasChanges()
	if !changed {
		r.report.problem(overlay.Discard())
		return
	}
	r.report.problem(err)
	r.report.note("the changes of this run are held for review\n"+
		"hint: `sbxctl diff %[1]s` shows them, `sbxctl apply %[1]s` applies them, `sbxctl discard %[1]s` discards them",
		r.plan.ID)
}
