// Package jobfiles remembers the files that sbx itself writes for a job into a project, its output and its id, so that
// they count as no run's change. It knows nothing of snapshots.
//
// Each has a table in the project's folder "job-files", named INODE-ID. A file is sbx's until its job ends. A later
// change to it, or anything else at its path, counts like any other.
package jobfiles

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"sbx/internal/workspace/layer"
	"sbx/internal/workspace/safefs"
)

const (
	folder = "job-files"
	// maxAge is longer than snapshots are kept.
	maxAge = 60 * 24 * time.Hour
)

// Begin says that the job with this id is writing the file at path.
func Begin(store layer.Store, id, path string, file safefs.Entry) error {
	file.Ctime = 0
	return End(store, id, path, file)
}

// End says that the job has finished the file, which is now as described.
func End(store layer.Store, id, path string, file safefs.Entry) error {
	table := safefs.Table{"path": path}
	table.SetInt("until", file.Ctime)
	dir, err := store.Make(folder)
	if err == nil {
		err = table.Save(fmt.Sprintf("%s/%d-%s", dir, file.Inode, id))
	}
	if err != nil {
		return fmt.Errorf("cannot record that %s is not a change of the sandbox's: %w", path, err)
	}
	return nil
}

// Expire forgets the files that no snapshot can have any more.
func Expire(store layer.Store) {
	names, _ := safefs.Plain.Names(store.Path(folder))
	for _, name := range names {
		path := store.Path(folder, name)
		if entry := safefs.Plain.Stat(path); entry.IsFile() && time.Since(time.Unix(0, entry.Mtime)) > maxAge {
			_ = safefs.Plain.Remove(path) // the next job tries again
		}
	}
}

// Set is the job files of a project.
type Set struct {
	store layer.Store
	// ids lists the jobs that have had a file with each inode.
	ids    map[uint64][]string
	writes func(id string) bool
}

// Load lists the files. writes reports whether a job that has not ended its file may still be writing it.
func Load(store layer.Store, writes func(id string) bool) Set {
	s := Set{store, map[uint64][]string{}, writes}
	names, _ := safefs.Plain.Names(store.Path(folder)) // without them, more is listed as changed
	for _, name := range names {
		number, id, _ := strings.Cut(name, "-")
		if inode, err := strconv.ParseUint(number, 10, 64); err == nil {
			s.ids[inode] = append(s.ids[inode], id)
		}
	}
	return s
}

// Has reports whether a version of the file at path is one that a job wrote.
func (s Set) Has(path string, file safefs.Entry) bool {
	return file.IsFile() && slices.ContainsFunc(s.ids[file.Inode], func(id string) bool {
		table, _ := safefs.LoadTable(s.store.Path(folder, fmt.Sprintf("%d-%s", file.Inode, id)))
		until := table.Int("until")
		return table["path"] == path && (file.Ctime <= until || until == 0 && s.writes(id))
	})
}
