package guard

import (
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"sbx/internal/workspace/git"
	"sbx/internal/workspace/safefs"
)

// A repository can be planted at any depth, and only walking the tree finds it. To keep the end of a run quick in a
// large project, the walk gets a budget in proportion to the length of the run.
const (
	// walkShare limits the walk to 1/walkShare of the run's duration.
	walkShare = 25
	// freeEntries are read however short the run. A folder counts as folderCost of them.
	freeEntries = 2000
	folderCost  = 20
	// An entry takes about this much of a folder's size, and this long to read.
	entryBytes = 24
	entryTime  = 400 * time.Nanosecond
)

// walker is the state of one walk.
type walker struct {
	*checker
	deadline time.Time
	// spent counts the entries read so far. owed counts the entries that queued folders are known to have unread.
	spent, owed int64
	// state is the folder that holds the projects' own homes, which the walk skips.
	state string
	queue []folder
}

// folder is a folder that has been checked, but whose subfolders have not.
type folder struct {
	dir        string
	size, owed int64
	// fresh is true if it changed during the run. A chain of such folders is always followed to its end.
	fresh bool
	// entries is filled in at once for a fresh folder, and otherwise only if the walk gets that far.
	entries []fs.DirEntry
}

// walk looks for repositories, nearest first.
func (s *checker) walk(lasted time.Duration) {
	w := walker{
		checker:  s,
		deadline: time.Now().Add(lasted / walkShare),
		state:    filepath.Join(s.rules.Found.Store, "../../.."),
	}
	for _, root := range s.rules.Found.Roots {
		w.visit(root, true)
	}
	for ; len(w.queue) > 0; w.queue = w.queue[1:] {
		w.descend(w.queue[0])
	}
}

func (w *walker) descend(f folder) {
	if !f.fresh && w.affords(max(f.size/entryBytes, w.owed)) {
		f.entries = w.list(safefs.Plain, f.dir)
		w.owed -= f.owed
	}
	for _, below := range f.entries {
		if below.IsDir() && below.Name() != ".git" && (f.fresh || w.affords(folderCost)) {
			w.visit(f.dir+"/"+below.Name(), f.fresh)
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

// visit checks whether dir is a repository, and queues it. onTrail is true if its parent is fresh.
func (w *walker) visit(dir string, onTrail bool) {
	if dir == w.state || w.checked[dir] || w.mounted(dir) {
		return
	}
	w.spent += folderCost
	entry := w.access.Stat(dir)
	found := folder{dir: dir, size: entry.Size, fresh: entry.ChangedSince(w.rules.Found.Began)}
	if found.fresh && (onTrail || w.affords(entry.Size/entryBytes)) {
		found.entries = w.list(w.access, dir)
	}
	if !found.fresh && w.affords(entry.Size/entryBytes) {
		found.owed = entry.Folders
		w.owed += entry.Folders
	}
	w.queue = append(w.queue, found)
	has := func(wanted string) bool {
		if found.entries != nil {
			return slices.ContainsFunc(found.entries, func(entry fs.DirEntry) bool { return entry.Name() == wanted })
		}
		below := safefs.Plain.Stat(dir + "/" + wanted)
		return below.Exists() && !below.Unknown()
	}
	if has(".git") {
		w.checkCheckout(dir)
	}
	if git.IsGitDir(has) {
		w.checkGitDir(dir, trusted)
	}
}
