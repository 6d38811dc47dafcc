package snapshot

import (
	"maps"
	"slices"
	"time"

	"sbx/internal/workspace/safefs"
)

// Run is the snapshots of one run.
type Run struct {
	ID string
	// Dir is the project's directory.
	Dir string
	// Elsewhere says that Dir is another folder, such as a worktree.
	Elsewhere bool `cbor:",omitempty"`
	// End is missing while the run lasts, after its supervisor was killed, and under --review.
	Start, End Snapshot
	// Scope is the object that says which folders are left out.
	Scope string
	// Folders holds the identity of each root that is a folder.
	Folders map[string]safefs.Identity
	// Rules is the encoded rules, which say what is protected.
	Rules string
	// Shared says that another sandbox of the project was running at the start.
	Shared bool `cbor:",omitempty"`
	// Foreign lists one path for each pair of owner and group other than the user's uid and primary group.
	Foreign []string `cbor:"-"`
}

// Status is how far a scan has got.
type Status struct {
	// Files counts what it has looked at, and Bytes what it has read.
	Files, Bytes int64
	// First is true if there is no earlier snapshot to build on.
	First, Done bool
}

// Progress is told the Status of a scan that takes long.
type Progress func(Status)

// Run returns the snapshots of a run. If there are none, the error satisfies safefs.Missing.
func (s *Store) Run(id string) (*Run, error) {
	var r Run
	if err := loadRecord(s.path("runs", id), &r); err != nil {
		return nil, err
	}
	return &r, nil
}

// Overlaps reports whether a run in another directory was going at some time between a run's start and a later time.
func (s *Store) Overlaps(r *Run, until int64) bool {
	ids, _ := safefs.Plain.Names(s.path("runs"))
	return slices.ContainsFunc(ids, func(id string) bool {
		if !r.Shared && safefs.Plain.Stat(s.path("runs", id)).Mtime < r.Start.Began {
			return false
		}
		other, err := s.Run(id)
		return err == nil && other.Dir != r.Dir && other.Start.Began < until &&
			(!other.End.Exists() || other.End.Began > r.Start.Began)
	})
}

// Save writes a run's record.
func (s *Store) Save(r *Run) error {
	err := saveRecord(s.path("runs", r.ID), r)
	s.noteGrowth()
	return err
}

// Begin takes the first snapshot of a run, of the roots without what is to be skipped. The caller must Hold the store
// until it has saved the run. progress may be nil.
func (s *Store) Begin(r *Run, roots, skip []string, progress Progress) (err error) {
	first := &scan{Store: s, scope: newScope(skip), latest: s.latestFor(r)}
	if progress != nil {
		defer first.report(progress)()
	}
	r.Folders = map[string]safefs.Identity{}
	for _, root := range roots {
		if safefs.Plain.Stat(root).IsDir() {
			r.Folders[root] = safefs.Plain.Identify(root)
		}
	}
	if r.Start, err = first.take(roots); err != nil {
		return err
	}
	r.Foreign = slices.Sorted(maps.Values(first.foreign))
	if r.Scope, err = s.put(encode(first.scope)); err == nil {
		first.saveLatest(r.Start)
	}
	return err
}

// report calls progress from the first second on, until stop is called.
func (s *scan) report(progress Progress) (stop func()) {
	const delay, interval = time.Second, 200 * time.Millisecond
	tell := func(done bool) { progress(Status{s.files.Load(), s.bytes.Load(), !s.latest.Exists(), done}) }
	stopped, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		for wait := delay; ; wait = interval {
			select {
			case <-time.After(wait):
				tell(false)
			case <-stopped:
				if wait == interval {
					tell(true)
				}
				return
			}
		}
	}()
	return func() {
		close(stopped)
		<-done
	}
}

// Finish takes and saves the last snapshot of a run. The caller must Hold the store.
func (s *Store) Finish(r *Run) (err error) {
	if r.End, err = s.again(r, false); err != nil {
		return err
	}
	return s.Save(r)
}

// Peek returns the present state of a run's folders, without storing it. Only this Store can read its listings, and
// the content of its files is in the project.
func (s *Store) Peek(r *Run) (Snapshot, error) {
	s.peeked.Store(true)
	return s.again(r, true)
}

// laterScan returns a scan that leaves out what the run's first one did.
func (s *Store) laterScan(r *Run, peek bool) (*scan, error) {
	later := &scan{Store: s, scope: &scope{frozen: true}, latest: s.latestFor(r), peek: peek, limit: MaxWritten}
	data, err := s.Read(File{Object: r.Scope})
	if err == nil {
		err = decode(data, later.scope)
	}
	return later, err
}

func (s *Store) again(r *Run, peek bool) (Snapshot, error) {
	later, err := s.laterScan(r, peek)
	if err != nil {
		return Snapshot{}, err
	}
	roots := slices.Sorted(maps.Keys(r.Start.Roots))
	if !slices.Equal(roots, slices.Sorted(maps.Keys(later.latest.Roots))) {
		later.latest.Snapshot = r.Start
	}
	moved := r.Moved()
	taken, err := later.take(slices.DeleteFunc(roots, func(root string) bool { return slices.Contains(moved, root) }))
	if err != nil {
		return Snapshot{}, err
	}
	if !peek {
		later.saveLatest(taken)
	}
	for _, root := range moved {
		taken.Roots[root] = leftOut(r.Start.Roots[root], Gone)
	}
	return taken, nil
}

// HasMoved reports whether a folder is no longer at its path. Device numbers can change at a reboot, so they do not
// count.
func HasMoved(dir string, was safefs.Identity) bool {
	now := safefs.Plain.Identify(dir)
	return now.Inode != was.Inode || now.Birth != was.Birth
}

// Moved lists the writable folders that are no longer at their paths.
func (r *Run) Moved() (roots []string) {
	for root, was := range r.Folders {
		if HasMoved(root, was) {
			roots = append(roots, root)
		}
	}
	slices.Sort(roots)
	return roots
}
