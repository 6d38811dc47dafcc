package snapshot

import (
	"bytes"
	"maps"
	"os"

	"sbx/internal/workspace/safefs"
)

// latest is the newest snapshot. Its table also holds all of its listings, so that a scan reads only one file.
type latest struct {
	Snapshot
	// Boot identifies the boot in which it was taken.
	Boot string
	// doubtful says that its objects may be gone. A snapshot is not flushed to disk, so a power cut can lose some.
	doubtful bool
	// name is the file that the next one goes to.
	name string
}

const latestKey = "snapshot"

// Runs in other folders have a file of their own, so that they do not slow the next start in the project's directory.
const (
	latestOwn       = "latest"
	latestElsewhere = "latest-elsewhere"
)

// latestFor returns the snapshot that a run's scan builds on. The first in a worktree shares the git folder with that
// of the project's directory.
func (s *Store) latestFor(r *Run) latest {
	name := latestOwn
	if r.Elsewhere {
		name = latestElsewhere
	}
	found := s.loadLatest(name)
	if !found.Exists() && r.Elsewhere {
		found = s.loadLatest(latestOwn)
	}
	found.name = name
	return found
}

func bootID() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // without it, a reboot goes unnoticed
	return string(bytes.TrimSpace(id))
}

// loadLatest returns the zero value if there is none, or if it is damaged.
func (s *Store) loadLatest(name string) (found latest) {
	table, _ := safefs.LoadTable(s.path(name))
	if decode([]byte(table[latestKey]), &found) != nil {
		return latest{}
	}
	delete(table, latestKey)
	found.doubtful = found.Boot != bootID()
	for _, root := range found.Roots {
		found.doubtful = found.doubtful || root.Object != "" && !s.Has(root.File)
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	maps.Copy(table, s.listings)
	s.listings = table
	return found
}

// saveLatest is only for speed, so it reports no error.
func (s *scan) saveLatest(taken Snapshot) {
	if !s.stale.Load() && maps.Equal(taken.Roots, s.latest.Roots) {
		return
	}
	table := safefs.Table{latestKey: string(encode(latest{Snapshot: taken, Boot: bootID()}))}
	for _, root := range taken.Roots {
		_ = s.walk(root, func(e Entry) bool {
			if e.listed() {
				table[e.Object], _ = s.listing(e.Object)
			}
			return true
		})
	}
	_ = table.Save(s.path(s.latest.name))
}

// walk calls visit for an entry and, if that returns true, for everything below it.
func (s *Store) walk(e Entry, visit func(Entry) bool) error {
	if !visit(e) {
		return nil
	}
	entries, err := s.entries(e)
	for _, child := range entries {
		if failure := s.walk(child, visit); err == nil {
			err = failure
		}
	}
	return err
}
