package snapshot

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"sbx/internal/host/atomicfile"
	"sbx/internal/workspace/git"
	"sbx/internal/workspace/safefs"
)

const (
	// MaxFileSize is the size of the largest file whose content is recorded. git's objects have no limit.
	MaxFileSize = 100 << 20
	// MaxWritten limits how much of what a run has written is read at its end. A sandbox can make sparse files at no
	// cost, and must not be able to put off its end with them.
	MaxWritten = 2 << 30
	// maxPathSize leaves room for a name within what the kernel accepts as a path.
	maxPathSize = 3500
	maxWorkers  = 8
)

// Keeper names a folder that sbx itself puts into a project during a run. It is not recorded.
const Keeper = ".sbx-keep"

// scan takes one snapshot. An entry whose stamp is as in the latest snapshot is not read again.
type scan struct {
	*Store
	scope  *scope
	latest latest
	// peek says that nothing is written to the store, and that no permissions are changed.
	peek bool
	// limit is how many bytes may be read, or 0.
	limit int64
	// whole says that no folder counts as ignored, and no file as too large to undo.
	whole bool

	// skip holds the names to skip in each folder.
	skip     map[string][]string
	uid, gid uint32
	workers  chan struct{}
	// files counts the entries, and bytes what has been read.
	files, bytes atomic.Int64
	// stale is set if the latest snapshot could not answer for everything.
	stale  atomic.Bool
	failed atomic.Pointer[error]

	foreignMutex sync.Mutex
	// foreign has the first path of each other pair of owner and group.
	foreign map[[2]uint32]string
}

// place is a folder that is being scanned.
type place struct {
	safefs.Folder
	path   string
	device uint64
	rules  *ignores
	// inGit is true in a git folder, where nothing is ignored or too large.
	inGit bool
	// tracked, unless it is nil, lists all that is recorded of an ignored folder.
	tracked []string
	skip    []string
}

func (s *scan) fail(err error) { s.failed.CompareAndSwap(nil, &err) }

// take records the roots, each of which is a folder or a file.
func (s *scan) take(roots []string) (Snapshot, error) {
	taken := Snapshot{Roots: map[string]Entry{}, Began: safefs.Now()}
	s.uid, s.gid = uint32(os.Geteuid()), uint32(os.Getegid())
	s.workers = make(chan struct{}, min(runtime.GOMAXPROCS(0), maxWorkers)-1)
	s.skip = map[string][]string{}
	for _, path := range slices.Concat(s.scope.Skip, roots) {
		s.skip[filepath.Dir(path)] = append(s.skip[filepath.Dir(path)], filepath.Base(path))
	}
	for _, root := range roots {
		taken.Roots[root] = s.root(root)
	}
	if err := s.failed.Load(); err != nil {
		return Snapshot{}, *err
	}
	return taken, nil
}

func (s *scan) root(path string) Entry {
	folder, err := safefs.ReadParent(path, !s.peek)
	if err != nil {
		return unreadable(Entry{}, err)
	}
	defer folder.Close()
	stat, err := folder.Stat(filepath.Base(path))
	if err != nil {
		return unreadable(Entry{}, err)
	}
	e := Describe(stat)
	old, _, _ := s.Lookup(s.latest.Snapshot, path) // without it, everything is read
	e.Name, old.Name = filepath.Base(path), ""
	parent := place{Folder: folder, path: filepath.Dir(path), device: stat.Device, inGit: git.InGitDir(path)}
	if e.IsDir() {
		e = s.folder(parent, place{path: path, rules: s.scope.above(path), inGit: parent.inGit}, stat, e, old)
	} else {
		e = s.file(parent, stat, e, old)
	}
	e.Name = ""
	return e
}

// unreadable returns what to record of an entry after an error.
func unreadable(e Entry, err error) Entry {
	if safefs.Missing(err) {
		return Entry{}
	}
	e.Mode = cmp.Or(e.Mode, unix.S_IFMT) // of no known type
	e.Omitted = Unreadable
	return e
}

// leftOut has no times, so that a change inside the folder does not make a new listing.
func leftOut(e Entry, why Omission) Entry {
	return Entry{Name: e.Name, File: File{Mode: e.Mode}, Inode: e.Inode, Omitted: why, Owner: e.Owner}
}

// unchanged reports whether the latest snapshot still describes an entry. A write in the tick of the clock in which
// that scan began may have left the stamp as it was.
func (s *scan) unchanged(stat safefs.Entry, e, old Entry) bool {
	return old.Object != "" && e.sameStamp(old) && e.Owner == old.Owner && !stat.ChangedSince(s.latest.Began) &&
		(!s.latest.doubtful || s.Has(old.File))
}

// folder records the entry e of parent, which is the folder at.
func (s *scan) folder(parent, at place, stat safefs.Entry, e, old Entry) Entry {
	var err error
	if at.Folder, err = parent.Enter(e.Name, stat); err != nil {
		return unreadable(e, err)
	}
	defer at.Close()
	if at.device = stat.Device; at.device != parent.device && at.Type() != parent.Type() {
		return leftOut(e, OtherFileSystem)
	}
	before, err := s.entries(old)
	if err != nil {
		old = Entry{}
	}
	names, err := s.names(at, before, s.unchanged(stat, e, old) && old.Omitted == 0)
	if err != nil {
		return unreadable(e, err)
	}
	entries := s.children(at, names, before)
	if old.listed() && slices.Equal(entries, before) && !s.latest.doubtful {
		e.Object = old.Object
		return e
	}
	data := encodeListing(entries)
	if s.peek {
		e.Object = hashOf(data)
	} else if e.Object, err = s.put(data); err != nil {
		s.fail(err)
	}
	s.remember(e.Object, string(data))
	s.stale.Store(true)
	return e
}

func (s *scan) names(at place, before []Entry, unchanged bool) (names []string, err error) {
	switch {
	case at.tracked != nil:
		for _, path := range at.tracked {
			name, _, _ := strings.Cut(path, "/")
			names = append(names, name)
		}
	case unchanged:
		names = make([]string, len(before))
		for i := range before {
			names[i] = before[i].Name
		}
		return names, nil
	default:
		names, err = at.Names()
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

func (s *scan) children(at place, names []string, before []Entry) []Entry {
	has := func(name string) bool {
		_, found := slices.BinarySearch(names, name)
		return found
	}
	at.inGit = at.inGit || git.IsGitDir(has)
	if !at.inGit && at.tracked == nil {
		at.rules = s.scope.enter(at.rules, at.path, has)
	}
	at.skip = s.skip[at.path]
	entries := make([]Entry, len(names))
	var others sync.WaitGroup
	for i, name := range names {
		for len(before) > 0 && before[0].Name < name {
			before = before[1:]
		}
		var old Entry
		if len(before) > 0 && before[0].Name == name {
			old = before[0]
		}
		s.child(&at, name, old, &entries[i], &others)
	}
	others.Wait()
	s.files.Add(int64(len(names)))
	return slices.DeleteFunc(entries, func(e Entry) bool { return !e.Exists() })
}

// child records one entry, in another goroutine if it is a folder and one is free.
func (s *scan) child(at *place, name string, old Entry, into *Entry, others *sync.WaitGroup) {
	if s.failed.Load() != nil {
		return
	}
	stat, err := at.Stat(name)
	if err != nil {
		*into = unreadable(Entry{Name: name}, err)
		return
	}
	if stat.UID != s.uid || stat.GID != s.gid {
		s.noteForeign(at.path, name, stat)
	}
	e := Describe(stat)
	e.Name = name
	switch {
	case name == Keeper && isKeeper(at, stat) || slices.Contains(at.skip, name):
		*into = Entry{Name: name, File: File{Mode: stat.Kind()}, Omitted: Skipped}
	case !e.IsDir():
		*into = s.file(*at, stat, e, old)
	default:
		s.spawn(at, stat, e, old, into, others)
	}
}

// isKeeper reports whether the folder of that name has no more than sbx puts into it.
func isKeeper(at *place, stat safefs.Entry) bool {
	folder, err := at.Enter(Keeper, stat)
	if err != nil {
		return safefs.Missing(err) && stat.IsDir()
	}
	defer folder.Close()
	names, err := folder.Names()
	return err == nil && !slices.ContainsFunc(names, func(name string) bool {
		inside, _ := folder.Stat(name) // it may have gone
		return inside.IsDir() || name != ".gitignore" && !atomicfile.IsTemp(name)
	})
}

func (s *scan) spawn(at *place, stat safefs.Entry, e, old Entry, into *Entry, others *sync.WaitGroup) {
	select {
	case s.workers <- struct{}{}:
		others.Go(func() {
			*into = s.subfolder(*at, stat, e, old)
			<-s.workers
		})
	default:
		*into = s.subfolder(*at, stat, e, old)
	}
}

func (s *scan) subfolder(parent place, stat safefs.Entry, e, old Entry) Entry {
	at := place{path: parent.path + "/" + e.Name, rules: parent.rules, inGit: parent.inGit || e.Name == ".git"}
	switch {
	case len(at.path) > maxPathSize:
		return leftOut(e, TooDeep)
	case parent.tracked != nil:
		if at.tracked = below(parent.tracked, e.Name); at.tracked == nil {
			at.rules = nil // a submodule
		}
	case at.inGit:
	case !s.whole && at.rules.match(at.path):
		if at.tracked = s.scope.noteIgnored(at.rules, at.path, parent.Identify(e.Name)); at.tracked == nil {
			return leftOut(e, Ignored)
		}
	case s.scope.wasIgnored(parent.Folder, e.Name, e.Inode):
		return leftOut(e, Moved)
	}
	if at.tracked != nil {
		e = leftOut(e, Partial)
	}
	return s.folder(parent, at, stat, e, old)
}

func (s *scan) noteForeign(dir, name string, stat safefs.Entry) {
	s.foreignMutex.Lock()
	defer s.foreignMutex.Unlock()
	if s.foreign == nil {
		s.foreign = map[[2]uint32]string{}
	}
	if ids := [2]uint32{stat.UID, stat.GID}; s.foreign[ids] == "" {
		s.foreign[ids] = dir + "/" + name
	}
}
