package store

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// The limits on each user's records of ended runs. The oldest are removed first.
const (
	MaxAge      = 30 * 24 * time.Hour
	MaxRecords  = 1000
	MaxBytes    = 64 << 20
	prunePeriod = time.Minute
)

// PruneIfDue calls Prune at most once a minute.
func (s Store) PruneIfDue(uid uint32, now time.Time) {
	stamp := filepath.Join(s.recordsDir(uid), ".pruned")
	if info, err := os.Stat(stamp); err == nil && now.Sub(info.ModTime()).Abs() < prunePeriod {
		return
	}
	s.Prune(uid, now)
	_ = os.WriteFile(stamp, []byte("\n"), 0o600)
}

// Prune brings a user's records and logs within the limits.
func (s Store) Prune(uid uint32, now time.Time) {
	running, _ := s.RunIDs()
	var count, bytes int64
	for _, run := range s.newestFirst(uid, now) {
		if slices.Contains(running, run.id) {
			continue
		}
		count++
		bytes += run.size
		if count > MaxRecords || bytes > MaxBytes || now.Sub(run.changed) > MaxAge {
			s.removeRecord(uid, run.id)
		}
	}
}

type keptRun struct {
	id      string
	size    int64
	changed time.Time
}

// newestFirst also removes the temporary files of starts that were killed.
func (s Store) newestFirst(uid uint32, now time.Time) []keptRun {
	entries, _ := os.ReadDir(s.recordsDir(uid))
	var runs []keptRun
	for _, entry := range entries {
		info, err := entry.Info()
		id, _, _ := strings.Cut(entry.Name(), ".")
		switch {
		case err != nil:
		case isTemp(entry.Name()) && now.Sub(info.ModTime()) > prunePeriod:
			_ = os.Remove(filepath.Join(s.recordsDir(uid), entry.Name()))
		case id == "":
		case len(runs) > 0 && runs[len(runs)-1].id == id:
			runs[len(runs)-1].size += info.Size()
		default:
			runs = append(runs, keptRun{id, info.Size(), info.ModTime()})
		}
	}
	slices.SortFunc(runs, func(a, b keptRun) int { return b.changed.Compare(a.changed) })
	return runs
}
