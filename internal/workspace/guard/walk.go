package guard

import (
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"sbx/internal/workspace/git"
	"sbx/internal/workspace/safefs"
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
	// spent counts the entries that were read, and owed those that the folders in the queue are known to have unread.
	spent, owed int64
	// state has the projects' own homes.
	state string
	queue []folder
}

// folder has been looked at, and what is below it has not.
type folder struct {
	dir        string
	size, owed int64
	// fresh says that it has changed during the run. Such a trail is followed to its end.
	fresh bool
	// entries are read at once if it is fresh. Otherwise that waits, since the walk may end before it gets there.
	entries []fs.DirEntry
}

// walk looks for repositories, nearest first.
func (s *sweeper) walk(lasted time.Duration) {
	w := walker{sweeper: s, deadline: time.Now().Add(lasted / walkShare), state: filepath.Join(s.rules.Found.Store, "../../..")}
	for _, root := range s.rules.Found.Roots {
		glance := safefs.GlanceAt(root)
		w.visit(glance, ".", root, true)
		glance.Close()
	}
	for ; len(w.queue) > 0; w.queue = w.queue[1:] {
		w.descend(w.queue[0])
	}
}

func (w *walker) descend(f folder) {
	if !f.fresh && w.affords(max(f.size/entryBytes, w.owed)) {
		f.entries, w.owed = w.list(safefs.Plain, f.dir), w.owed-f.owed
	}
	if len(f.entries) == 0 {
		return
	}
	glance := safefs.GlanceAt(f.dir)
	defer glance.Close()
	for _, below := range f.entries {
		if below.IsDir() && below.Name() != ".git" && (f.fresh || w.affords(folderCost)) {
			w.visit(glance, below.Name(), f.dir+"/"+below.Name(), f.fresh)
		}
	}
}

func (w *walker) affords(entries int64) bool {
	return w.unread || w.spent+entries <= freeEntries || time.Until(w.deadline) > time.Duration(entries)*entryTime
}

func (w *walker) list(access *safefs.Access, dir string) []fs.DirEntry {
	entries, _ := access.List(dir)
	w.spent += int64(len(entries))
	return entries
}

// visit looks at the folder dir, which has this name in its parent.
func (w *walker) visit(parent safefs.Glance, name, dir string, onTrail bool) {
	if dir == w.state || w.swept[dir] || w.mounted(dir) {
		return
	}
	w.spent += folderCost
	entry := parent.Stat(name)
	if entry.Unknown() {
		entry = w.access.Stat(dir)
	}
	found := folder{dir: dir, size: entry.Size, fresh: entry.ChangedSince(w.rules.Found.Began)}
	if found.fresh && (onTrail || w.affords(entry.Size/entryBytes)) {
		found.entries = w.list(w.access, dir)
	}
	if !found.fresh && w.affords(entry.Size/entryBytes) {
		found.owed, w.owed = entry.Folders, w.owed+entry.Folders
	}
	w.queue = append(w.queue, found)
	has := func(wanted string) bool {
		if found.entries != nil {
			return slices.ContainsFunc(found.entries, func(entry fs.DirEntry) bool { return entry.Name() == wanted })
		}
		below := parent.Stat(name + "/" + wanted)
		return below.Exists() && !below.Unknown()
	}
	if has(".git") {
		w.sweepCheckout(dir)
	}
	if git.IsGitDir(has) {
		w.sweepGitDir(dir, trusted)
	}
}
