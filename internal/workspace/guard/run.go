package guard

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"sbx/internal/model/plan"
	"sbx/internal/workspace/layer"
	"sbx/internal/workspace/safefs"
)

// RulesKey is the name under which a run's marker and its layer keep the rules.
const RulesKey = "rules"

// run is one sandbox's time in a project. While it lasts, its keeper holds a lock on
// a marker. A marker that nobody has locked is a sweep that is still owed.
type run struct {
	id      string
	review  bool
	rules   *Rules
	started time.Time
	marker  *os.File
	sweeper *sweeper
	// indexes has git's index files as they were at the start, for a layer.
	indexes map[string]*os.File
	trouble error
}

func beginRun(id string, review bool, rules *Rules, remount func(plan.Mount) error) *run {
	r := &run{id: id, review: review, rules: rules, started: time.Now(), sweeper: newSweeper(id, rules, remount), indexes: map[string]*os.File{}}
	r.trouble = r.mark()
	for _, gitDir := range rules.Found.GitDirs {
		if !review {
			break
		}
		// git replaces the file by rename, so an open one keeps its content at no cost.
		if index, err := safefs.Plain.Open(gitDir + "/index"); err == nil {
			r.indexes[gitDir+"/index"] = index
		}
	}
	return r
}

func markerPath(store layer.Store, id string) string { return store.Path("runs", id) }

// mark gives the marker its name only once it is locked.
func (r *run) mark() (err error) {
	path := markerPath(r.rules.Store(), r.id)
	table := safefs.Table{RulesKey: r.rules.Encode()}
	if r.review {
		table["review"] = "1"
	}
	if err := table.Save(path + ".new"); err != nil {
		return err
	}
	if r.marker, err = safefs.Lock(path + ".new"); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// Running reports whether a sandbox's keeper still watches.
func Running(store layer.Store, id string) bool {
	marker, err := safefs.TryLock(markerPath(store, id))
	if err == nil {
		_ = marker.Close()
	}
	return err != nil && !safefs.Missing(err)
}

// Recover finishes the sweeps of keepers that were killed, and says how many runs go on.
func Recover(store layer.Store) (notes []string, running int) {
	entries, _ := safefs.Plain.List(store.Path("runs"))
	markers := safefs.GlanceAt(store.Path("runs"))
	defer markers.Close()
	for _, entry := range entries {
		if plan.ValidID(entry.Name()) && markers.Locked(entry.Name()) { // as nearly all are, and there may be hundreds
			running++
			continue
		}
		id, path := entry.Name(), markerPath(store, entry.Name())
		if !plan.ValidID(id) {
			if !safefs.Plain.Stat(path).ChangedSince(time.Now().Add(-time.Hour).UnixNano()) {
				_ = os.Remove(path)
			}
			continue
		}
		marker, err := safefs.TryLock(path)
		if err != nil {
			running++
			continue
		}
		table, _ := safefs.LoadTable(path) // empty if another has just finished it
		if rules, err := DecodeRules(table[RulesKey]); err == nil {
			r := run{id: id, review: table["review"] != "", rules: rules, marker: marker, sweeper: newSweeper(id, rules, nil)}
			r.started = time.Now().Add(-time.Hour) // which pays for a thorough walk
			notes = append(notes, r.finish()...)
		} else {
			_, _ = os.Remove(path), marker.Close()
		}
	}
	return notes, running
}

func (r *run) sweep() {
	if !r.review {
		r.sweeper.during()
	}
}

func (r *run) survey() {
	if !r.review {
		return
	}
	if overlay, err := layer.OpenOverlay(r.rules.Store(), r.id); err == nil {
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

func (r *run) finish() (notes []string) {
	var err error
	if r.review {
		notes, err = r.finishLayer()
	} else {
		notes, err = r.sweeper.after(time.Since(r.started))
	}
	if err := errors.Join(r.trouble, err); err != nil {
		notes = append(notes, fmt.Sprintf("cannot look after the project: %s", strings.ReplaceAll(err.Error(), "\n", "\n  ")))
	}
	r.release()
	return notes
}

func (r *run) release() {
	for _, index := range r.indexes {
		_ = index.Close()
	}
	if r.marker != nil {
		_, _ = os.Remove(markerPath(r.rules.Store(), r.id)), r.marker.Close()
	}
}

func (r *run) finishLayer() ([]string, error) {
	overlay, err := layer.OpenOverlay(r.rules.Store(), r.id)
	if safefs.Missing(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer overlay.Close()
	err = r.surveyLayer(overlay)
	changes, unlisted := overlay.Changes()
	if len(changes) == 0 && unlisted == nil {
		return nil, overlay.Discard()
	}
	return []string{fmt.Sprintf("the changes of this run are held for review\n"+
		"hint: `sbxctl diff %[1]s` shows them, `sbxctl apply %[1]s` takes them, `sbxctl discard %[1]s` drops them", r.id)}, errors.Join(err, unlisted)
}
