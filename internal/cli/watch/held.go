package watch

import (
	"os"
	"slices"
	"time"

	"sbx/internal/host/paths"
	"sbx/internal/model/record"
	"sbx/internal/workspace/layer"
	"sbx/internal/workspace/review"
	"sbx/internal/workspace/safefs"
)

// heldRuns is the runs whose changes wait to be applied or discarded.
type heldRuns struct {
	ids map[string]bool
	// orphans has a substitute for each of them whose record has been pruned.
	orphans []run
	// readAt is zero if they must be read again at once.
	readAt time.Time
}

func (b *Board) findHeld(now time.Time) heldRuns {
	recorded := map[string]bool{}
	for _, s := range b.sources {
		for _, r := range slices.Concat(s.running, s.ended) {
			recorded[r.ID] = true
		}
	}
	held := heldRuns{ids: map[string]bool{}, readAt: now}
	layers := review.Records(b.places)
	keys, _ := safefs.Plain.Names(paths.Real(b.places.Project(""))) // there is no such folder before the first run
	for _, key := range keys {
		// A project's runs share the copies of its protected paths, so one run is enough to reach them.
		unreached := ""
		for _, id := range review.Pending(b.places, key) {
			runs := layer.StoreOf(b.places, key).RunsIn(id)
			for _, run := range runs {
				held.ids[run] = true
			}
			if slices.ContainsFunc(runs, func(run string) bool { return recorded[run] }) {
				continue
			}
			if i := slices.IndexFunc(layers, func(r record.Record) bool { return r.ID == id }); i >= 0 {
				held.orphans = append(held.orphans, orphan(layers[i]))
			} else if review.Size(b.places, record.Record{ID: id, ProjectKey: key}) > 0 {
				unreached = id
			}
		}
		if unreached != "" {
			held.orphans = append(held.orphans, b.orphanWithCopies(unreached, key))
		}
	}
	return held
}

// orphan returns a run that has no backend, and so no log.
func orphan(r record.Record) run {
	r.UID = uint32(os.Getuid())
	return run{Record: r}
}

// orphanWithCopies stands for a live run of which only the id and the project's key are left.
func (b *Board) orphanWithCopies(id, key string) run {
	r := orphan(record.Record{ID: id, Project: key, ProjectKey: key, Dir: "/", State: record.Exited})
	if located, err := b.user.Locate(r.Record); err == nil {
		r.Dir = located.Project.Dir
	}
	return r
}

func (b *Board) isHeld(id string) bool {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.held.ids[id]
}

// followProject tells held where the project's policy says that it is now. Without a policy it cannot have moved.
func (b *Board) followProject(held *review.Held, r run) error {
	if located, err := b.user.Locate(r.Record); err == nil {
		return held.Follow(located.Project.Dir)
	}
	return nil
}
