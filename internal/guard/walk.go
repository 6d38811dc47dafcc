package guard

import (
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"sbx/internal/gitfile"
	"sbx/internal/tree"
)

// A repository can be planted at any depth, and only a walk finds it. So that the end of
// a run feels the same in any project, the walk is paid for by the time that the run took.
const (
	// walkShare is the part of the run's time that the walk may add.
	walkShare = 25
	// freeEntries are read however short the run. A folder counts as folderCost of them.
	freeEntries = 2000
	folderCost  = 20
	// An entry takes about this much of a folder's size, and this long to read.
	entryBytes = 24
	entryTime  = 400 * time.Nanosecond
)

// walker is one walk.
type walker struct {
	*sweeper
	deadline time.Time
	spent    int64
	// state has the projects' own homes.
	state string
	queue []folder
}

// folder has been looked at, and what is below it has not.
type folder struct {
	dir  string
	size int64
	// fresh says that it has changed during the run. Such a trail is followed to its end.
	fresh bool
	// entries are read at once if it is fresh. Otherwise that waits, since the walk may end before it gets there.
	entries []fs.DirEntry
}

// walk looks for repositories, nearest first.
func (s *sweeper) walk(lasted time.Duration) {
	w := walker{sweeper: s, deadline: time.Now().Add(lasted / walkShare), state: filepath.Join(s.rules.Found.Store, "../../..")}
	for _, root := range s.rules.Found.Roots {
		w.visit(root, true)
	}
	for ; len(w.queue) > 0; w.queue = w.queue[1:] {
		next := w.queue[0]
		if !next.fresh && w.affords(next.size/entryBytes) {
			next.entries = w.list(tree.Plain, next.dir)
		}
		for _, below := range next.entries {
			if below.IsDir() && below.Name() != ".git" && (next.fresh || w.affords(folderCost)) {
				w.visit(next.dir+"/"+below.Name(), next.fresh)
			}
		}
	}
}

func (w *walker) affords(entries int64) bool {
	return w.unread || w.spent+entries <= freeEntries || time.Until(w.deadline) > time.Duration(entries)*entryTime
}

func (w *walker) list(access *tree.Access, dir string) []fs.DirEntry {
	entries, _ := access.List(dir)
	w.spent += int64(len(entries))
	return entries
}

func (w *walker) visit(dir string, onTrail bool) {
	if dir == w.state || w.swept[dir] || w.mounted(dir) {
		return
	}
	w.spent += folderCost
	entry, access := w.access.Stat(dir), tree.Plain
	found := folder{dir: dir, size: entry.Size, fresh: entry.ChangedSince(w.rules.Found.Began)}
	if found.fresh {
		if access = w.access; onTrail || w.affords(entry.Size/entryBytes) {
			found.entries = w.list(access, dir)
		}
	}
	w.queue = append(w.queue, found)
	has := func(name string) bool {
		if found.entries != nil {
			return slices.ContainsFunc(found.entries, func(entry fs.DirEntry) bool { return entry.Name() == name })
		}
		below := access.Stat(dir + "/" + name)
		return below.Exists() && !below.Unknown()
	}
	if has(".git") {
		w.sweepCheckout(dir)
	}
	if gitfile.IsGitDir(has) {
		w.sweepGitDir(dir, trusted)
	}
}
