package snapshot

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"sbx/internal/workspace/safefs"
)

const (
	// MaxAge is how long snapshots and trash are kept.
	MaxAge = 30 * 24 * time.Hour
	// Budget is how much space they may take, beyond the newest snapshot. Only snapshots give way to it.
	Budget = 5 << 30
	// Old records are looked for after a day, or when a tenth of the budget has been added.
	upkeepInterval = 24 * time.Hour
	upkeepGrowth   = Budget / 10
)

// noteGrowth takes no lock. A lost update only puts off the next Expire.
func (s *Store) noteGrowth() {
	if added := s.added.Swap(0); added > 0 {
		upkeep, _ := safefs.LoadTable(s.path("upkeep"))
		upkeep.SetInt("added", upkeep.Int("added")+added)
		_ = upkeep.Save(s.path("upkeep"))
	}
}

// ExpireIfDue is Expire with the stated limits, if it is time for that.
func (s *Store) ExpireIfDue(needed func(id string) bool) error {
	upkeep, _ := safefs.LoadTable(s.path("upkeep"))
	if time.Since(time.Unix(0, upkeep.Int("expired"))).Abs() < upkeepInterval && upkeep.Int("added") < upkeepGrowth {
		return nil
	}
	return s.Expire(time.Now().Add(-MaxAge), Budget, needed)
}

// Expire removes the records from before a time, then the oldest runs that do not fit into the budget, and then the
// objects that no record names. It keeps the runs that are needed and, unless it is too old, the newest one. It does
// nothing while someone holds the store.
func (s *Store) Expire(before time.Time, budget int64, needed func(id string) bool) error {
	lock, err := safefs.TryLock(s.path("objects"))
	if err != nil {
		return nil
	}
	defer lock.Close()
	m := marks{Store: s, wanted: map[string]bool{}, before: before.UnixNano()}
	m.snapshot(s.loadLatest(latestOwn).Snapshot)
	m.snapshot(s.loadLatest(latestElsewhere).Snapshot)
	m.fresh = nil
	// If a record cannot be read, any object may belong to it.
	if err := errors.Join(m.trash(), m.runs(budget, needed)); err == nil {
		m.sweep()
	}
	for _, leftover := range m.older("scratch", time.Now().Add(-upkeepInterval).UnixNano()) {
		_ = safefs.Plain.RemoveAll(leftover) // the next call tries again
	}
	upkeep := safefs.Table{}
	upkeep.SetInt("expired", time.Now().UnixNano())
	return upkeep.Save(s.path("upkeep"))
}

// marks finds the objects that are still wanted.
type marks struct {
	*Store
	before int64
	wanted map[string]bool
	// fresh lists the objects that have been marked but not yet counted in size.
	fresh []string
	size  int64
}

func (m *marks) mark(e Entry) bool {
	if e.Object == "" || m.wanted[e.Object+kindOf(e)] {
		return false
	}
	m.wanted[e.Object+kindOf(e)] = true
	m.fresh = append(m.fresh, e.Object+kindOf(e))
	return true
}

// kindOf tells a listing from a file with the same content, which must not keep the listing from being walked.
func kindOf(e Entry) string {
	if e.IsDir() {
		return "/"
	}
	return ""
}

func (m *marks) snapshot(in Snapshot) {
	for _, root := range in.Roots {
		_ = m.walk(root, m.mark) // what is below a damaged listing cannot be found again
	}
}

// count adds the fresh objects to the size, and returns them.
func (m *marks) count() (counted []string) {
	counted, m.fresh = m.fresh, nil
	for _, object := range counted {
		_, size := m.locate(strings.TrimSuffix(object, "/"))
		m.size += size
	}
	return counted
}

// older lists the paths in one of the store's folders that were last written before a time.
func (s *Store) older(folder string, before int64) (paths []string) {
	names, _ := safefs.Plain.Names(s.path(folder))
	for _, name := range names {
		if stat := safefs.Plain.Stat(s.path(folder, name)); stat.Mtime < before && !stat.Unknown() {
			paths = append(paths, s.path(folder, name))
		}
	}
	return paths
}

func (m *marks) trash() error {
	for _, path := range m.older("trash", m.before) {
		_ = safefs.Plain.RemoveAll(path) // the next call tries again
	}
	ids, err := m.TrashIDs()
	for _, id := range ids {
		entry, failure := m.Trashed(id)
		if !safefs.Missing(failure) {
			err = errors.Join(err, failure)
		}
		for _, change := range entry.Changes {
			m.mark(change.Before)
			m.mark(change.After)
		}
		m.size += safefs.Size(m.path("trash", id))
	}
	m.count()
	return err
}

func (m *marks) runs(budget int64, needed func(id string) bool) error {
	ids, err := safefs.Plain.Names(m.path("runs"))
	written := map[string]int64{}
	for _, id := range ids {
		written[id] = safefs.Plain.Stat(m.path("runs", id)).Mtime
	}
	slices.SortFunc(ids, func(a, b string) int { return cmp.Compare(written[b], written[a]) })
	for i, id := range ids {
		keep := needed(id) || i == 0 && written[id] >= m.before
		if keep || m.size <= budget && written[id] >= m.before {
			marked, failure := m.run(id)
			err = errors.Join(err, failure)
			if keep || m.size <= budget {
				continue
			}
			for _, object := range marked {
				delete(m.wanted, object)
			}
		}
		err = errors.Join(err, safefs.Plain.Remove(m.path("runs", id)))
	}
	return err
}

func (m *marks) run(id string) (marked []string, err error) {
	r, err := m.Run(id)
	if err != nil {
		return nil, err
	}
	m.mark(Entry{File: File{Object: r.Scope}})
	m.snapshot(r.Start)
	m.snapshot(r.End)
	return m.count(), nil
}

func (m *marks) sweep() {
	folders, _ := safefs.Plain.Names(m.path("objects"))
	for _, folder := range folders {
		names, _ := safefs.Plain.Names(m.path("objects", folder))
		for _, name := range names {
			if object := strings.TrimSuffix(name, filepath.Ext(name)); !m.wanted[object] && !m.wanted[object+"/"] {
				_ = safefs.Plain.Remove(m.path("objects", folder, name)) // the next call tries again
			}
		}
	}
}
