package layer

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"time"

	"sbx/internal/model/plan"
	"sbx/internal/workspace/safefs"
)

// Prefixes of the keys in an Overlay's tables.
const (
	sourceKey   = "source:"   // by number, the host folder under an upper layer
	settledKey  = "settled:"  // the stamp of an entry in the layer that is no longer, or not yet, a change
	begunKey    = "begun:"    // a path that apply has started to write
	folderKey   = "folder:"   // which folder the run found at a path outside the snapshot
	identityKey = "identity:" // by number, which folder the source was
	refsKey     = "refs:"     // the refs of a git folder at the start
	looseKey    = "loose:"    // its loose refs at the start, each with its value in packed-refs
	stashesKey  = "stashes:"  // its stashes at the start
	noIndexKey  = "no-index:" // a git folder that had no index at the start
	resultKey   = "result:"   // the digest of a merged file that apply has started to write
	lockedKey   = "locked:"   // a git folder in which apply has taken locks
	fromKey     = "from:"     // the baseline of a folder that an earlier run has written to
	belowKey    = "below:"    // that of any other entry, and of all below it
	latestKey   = "latest"    // that of the rest, if the layer has been resumed
	movedKey    = "moved"     // where the project is, if not in "dir"
)

// Overlay is the layer of a run under --review, and of those that resume it. Its folder has the table
// "about", and for each writable folder a numbered one with upper and work.
type Overlay struct {
	// ID is that of the first run.
	ID string
	// Notes says what Changes had to leave out.
	Notes []string

	store  Store
	access *safefs.Access
	// about is written at the start of each run, and by apply.
	about safefs.Table
	lock  *os.File
	// sources and gitDirs remember the results of Sources and GitDirs.
	sources []string
	gitDirs map[string][]string
	// folders has what Begin is to note about the folders that Changes has judged by their times.
	folders map[string]string
	// foreign marks the folders of git objects in which Changes has found that the layer could lead git elsewhere.
	foreign map[string]bool
}

// NewOverlay returns a new layer. Nothing is written to disk before Add and Save.
func NewOverlay(store Store, p *plan.Plan) *Overlay {
	about := safefs.Table{"project": p.Project.Name, "dir": p.Project.Dir, "command": p.Command.Label}
	about["main"] = p.Project.Main
	about.SetInt("began", time.Now().UnixNano())
	return &Overlay{ID: p.ID, store: store, about: about, access: safefs.Force()}
}

// OpenOverlay reads the layer of a run. If the sandbox has none, the error satisfies safefs.Missing.
func OpenOverlay(store Store, id string) (*Overlay, error) {
	o := &Overlay{ID: store.LayerOf(id), store: store, access: safefs.Force()}
	if err := o.copyIfMissing(spareTable, "about"); err != nil {
		return nil, err
	}
	if _, err := os.Stat(o.path("about")); err != nil {
		return nil, err
	}
	var err error
	o.about, err = safefs.LoadTable(o.path("about"))
	return o, err
}

// Overlays lists the ids of the sandboxes that have a layer.
func (s Store) Overlays() []string {
	ids, _ := safefs.Plain.Names(s.Path("layers"))
	return ids
}

func (o *Overlay) path(names ...string) string {
	return o.store.Path("layers", o.ID, filepath.Join(names...))
}

// Began is when the run started.
func (o *Overlay) Began() time.Time { return time.Unix(0, o.about.Int("began")) }

// Dir is the project's directory, where that is now.
func (o *Overlay) Dir() string { return o.Current(o.about["dir"]) }

// About returns the "project", the run's "dir", the "main" one if that is another, the "command", or what Describe was
// told.
func (o *Overlay) About(what string) string { return o.about[what] }

// Describe keeps a value with the layer.
func (o *Overlay) Describe(what, value string) { o.about[what] = value }

// Sources lists the host folders that the layer covers.
func (o *Overlay) Sources() []string {
	for i := len(o.sources); o.about[sourceKey+strconv.Itoa(i)] != ""; i++ {
		o.sources = append(o.sources, o.Current(o.about[sourceKey+strconv.Itoa(i)]))
	}
	return slices.Clip(o.sources)
}

// Add turns a Write mount into one that writes to the layer. A single file gets a copy.
func (o *Overlay) Add(m plan.Mount, dryRun bool) (plan.Mount, error) {
	source := m.Source
	entry := safefs.Plain.Stat(source)
	number, known, err := o.numberFor(source, !entry.IsDir())
	if err != nil {
		return m, err
	}
	upper := o.path(number, "upper")
	if entry.IsDir() {
		o.about[sourceKey+number] = o.original(source)
		m.Kind = plan.Overlay
		m.Layer = o.path(number)
	} else {
		o.about[sourceKey+number] = o.original(filepath.Dir(source))
		o.about["file:"+number] = "1"
		m.Source = join(upper, filepath.Base(source))
	}
	if dryRun || known {
		return m, nil
	}
	o.about[identityKey+number] = identity(o.Current(o.about[sourceKey+number]))
	if err := safefs.MkdirPrivate(upper); err != nil {
		return m, err
	}
	if entry.IsDir() {
		work := o.path(number, "work")
		return m, errors.Join(safefs.MkdirPrivate(work), safefs.Plain.Chmod(upper, entry.Perm()|0o700))
	}
	err = errors.Join(safefs.Plain.Put(source, m.Source), safefs.Plain.SetMtime(m.Source, entry.Mtime))
	o.about[o.key(settledKey, source)] = safefs.Plain.Stat(m.Source).Stamp()
	return m, err
}

// Save writes the layer's table.
func (o *Overlay) Save() error { return o.about.Save(o.path("about")) }

// Lock keeps other processes from applying or discarding the layer until Close.
func (o *Overlay) Lock() error { return o.lockWith(safefs.Lock) }

// ErrLocked means that LockSoon has given up.
var ErrLocked = errors.New("another sbxctl command is using its layer")

// LockSoon is like Lock, but does not wait for long.
func (o *Overlay) LockSoon() error {
	const tries, pause = 100, 50 * time.Millisecond
	for range tries {
		if err := o.lockWith(safefs.TryLock); !errors.Is(err, syscall.EWOULDBLOCK) {
			return err
		}
		time.Sleep(pause)
	}
	return ErrLocked
}

func (o *Overlay) lockWith(lock func(path string) (*os.File, error)) (err error) {
	o.lock, err = lock(o.path())
	if err == nil {
		o.sources = nil
		o.about, err = safefs.LoadTable(o.path("about"))
	}
	return err
}

// Access implements Layer.
func (o *Overlay) Access() *safefs.Access { return o.access }

// Close implements Layer.
func (o *Overlay) Close() error {
	o.access.Close()
	if o.lock == nil {
		return nil
	}
	defer func() { o.lock = nil }()
	return o.lock.Close()
}

// Upper returns the place in the layer for a host path, whether or not anything is there.
func (o *Overlay) Upper(path string) string {
	var upper, longest string
	for i, source := range o.Sources() {
		if plan.Under(path, source) && len(source) > len(longest) {
			upper = o.path(strconv.Itoa(i), "upper", path[len(source):])
			longest = source
		}
	}
	return upper
}

// Discard removes the layer. It is renamed first, so that a kill never leaves half a layer.
func (o *Overlay) Discard() error {
	o.access.Close()
	removed, err := o.store.Make("removed")
	if err == nil {
		err = o.access.Rename(o.path(), join(removed, o.ID))
	}
	if err != nil { // the disk may be too full even for that
		return errors.Join(o.access.Remove(o.path("about")), o.access.RemoveAll(o.path()))
	}
	names, _ := o.access.Names(removed) // with what earlier kills have left
	for _, name := range names {
		_ = o.access.RemoveLarge(join(removed, name)) // another process may be at it too
	}
	return nil
}
