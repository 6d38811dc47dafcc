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

// RulesKey is the table key under which a run's marker and its layer store the rules.
const RulesKey = "rules"

// run is the lifetime of one sandbox in a project. While it lasts, the supervisor holds a lock on a marker file. An
// unlocked marker means that the supervisor died before its final scan.
type run struct {
	id      string
	review  bool
	rules   *Rules
	started time.Time
	marker  *os.File
	checker *checker
	// indexes holds git's index files as they were at the start, for a run under --review.
	indexes map[string]*os.File
	err     error
}

func beginRun(id string, review bool, rules *Rules, remount func(plan.Mount) error) *run {
	r := &run{
		id: id, review: review, rules: rules, started: time.Now(),
		checker: newChecker(id, rules, remount), indexes: map[string]*os.File{},
	}
	r.err = r.mark()
	for _, gitDir := range rules.Found.GitDirs {
		if !review {
			break
		}
		// git replaces the file by rename, so an open descriptor keeps the old content without a copy.
		if index, err := safefs.Plain.Open(gitDir + "/index"); err == nil {
			r.indexes[gitDir+"/index"] = index
		}
	}
	return r
}

func markerPath(store layer.Store, id string) string { return store.Path("runs", id) }

// mark creates the marker. It is already locked when it appears, or Recover would take the run for a dead one.
func (r *run) mark() (err error) {
	table := safefs.Table{RulesKey: r.rules.Encode()}
	if r.review {
		table["review"] = "1"
	}
	r.marker, err = table.SaveLocked(markerPath(r.rules.Store(), r.id))
	return err
}

// Running reports whether a sandbox's supervisor is still alive.
func Running(store layer.Store, id string) bool {
	marker, err := safefs.TryLock(markerPath(store, id))
	if err == nil {
		_ = marker.Close()
	}
	return err != nil && !safefs.Missing(err)
}

// Recover runs the final scan for each run whose supervisor was killed, and counts the runs that are still going.
func Recover(store layer.Store) (notes []string, running int) {
	entries, _ := safefs.Plain.List(store.Path("runs"))
	for _, entry := range entries {
		id := entry.Name()
		path := markerPath(store, id)
		if !plan.ValidID(id) { // a temporary file, which is a leftover once it is old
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
		table, _ := safefs.LoadTable(path) // empty if another process has just recovered this run
		if rules, err := DecodeRules(table[RulesKey]); err == nil {
			r := run{id: id, review: table["review"] != "", rules: rules, marker: marker}
			r.checker = newChecker(id, rules, nil)
			r.started = time.Now().Add(-time.Hour) // a long run gets a thorough search
			notes = append(notes, r.finish()...)
		} else {
			_ = os.Remove(path)
			_ = marker.Close()
		}
	}
	return notes, running
}

func (r *run) check() {
	if !r.review {
		r.checker.during()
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
		notes, err = r.checker.after(time.Since(r.started))
	}
	if err := errors.Join(r.err, err); err != nil {
		indented := strings.ReplaceAll(err.Error(), "\n", "\n  ")
		notes = append(notes, "cannot finish checking the project: "+indented)
	}
	r.release()
	return notes
}

func (r *run) release() {
	for _, index := range r.indexes {
		_ = index.Close()
	}
	if r.marker != nil {
		_ = os.Remove(markerPath(r.rules.Store(), r.id))
		_ = r.marker.Close()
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
	const note = "the changes of this run are held for review\n" +
		"hint: `sbxctl diff %[1]s` shows them, `sbxctl apply %[1]s` applies them, `sbxctl discard %[1]s` discards them"
	return []string{fmt.Sprintf(note, r.id)}, errors.Join(err, unlisted)
}
