package layer

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"sbx/internal/workspace/safefs"
)

// Prefixes of the keys in the table of Copies. A key that is just a path holds the stamps of the host's entry and of
// the copy, from when they were last the same.
const (
	rootKey   = "root:"   // a protected path that has a copy
	leftKey   = "left:"   // a folder that is on the host only as a mount point
	needKey   = "need:"   // a run that has borrowed such a folder, and when
	theirsKey = "theirs:" // the stamp of a file that the user applied
	bulkKey   = "bulk:"   // the ctime of a folder of packages when it was last copied
	runKey    = "run:"    // a sandbox that left changes
)

// standIn replaces the host's stamp where the copy is only an empty mount point.
const standIn = "stand-in"

// bulkName names folders with thousands of files. Starting and ending a run checks only the folder itself.
const bulkName = "node_modules"

// Copies holds the private copies of a project's protected paths. All of the project's sandboxes share them, and they
// last between runs. It is locked while it is open.
type Copies struct {
	// Shelved lists where the sandboxes' versions are that have been replaced since the copies were opened.
	Shelved Shelves

	store  Store
	opened time.Time
	lock   *os.File
	access *safefs.Access
	table  safefs.Table
	dirty  bool
	// taken lists the copies that Take has made since the last Commit.
	taken []string
	// trashed has the stamps of the copies that Discard has put in the trash, by the host's paths.
	trashed map[string]string
}

// OpenCopies opens a project's copies, waiting for the lock if necessary.
func OpenCopies(store Store) (*Copies, error) {
	dir, err := store.Make("copies")
	if err != nil {
		return nil, err
	}
	lock, err := safefs.Lock(dir)
	if err != nil {
		return nil, err
	}
	table, restored, unreadable := store.loadTable()
	c := &Copies{
		Shelved: Shelves{}, store: store, opened: time.Now(), lock: lock, access: safefs.Force(), table: table,
		trashed: map[string]string{}, dirty: len(restored) > 0,
	}
	if err = c.checkTable(unreadable); err == nil {
		err = c.save()
	}
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	for _, file := range restored {
		_ = safefs.Plain.Remove(file) // the table has its keys now
	}
	return c, nil
}

// Close saves the table and releases the lock.
func (c *Copies) Close() error {
	c.access.Close()
	if c.lock == nil {
		return nil
	}
	defer func() { c.lock = nil }()
	return errors.Join(c.save(), c.lock.Close())
}

func (c *Copies) save() error {
	if !c.dirty {
		return nil
	}
	c.dirty = false
	return c.table.Save(c.store.Path("copies", "table"))
}

// Access implements Layer.
func (c *Copies) Access() *safefs.Access { return c.access }

// CopyOf returns where the copy of a host path is kept.
func (s Store) CopyOf(path string) string { return string(s) + "/copies/tree" + path }

// set with an empty value removes the key.
func (c *Copies) set(key, value string) {
	if c.table[key] == value {
		return
	}
	c.table[key] = value
	c.dirty = true
	if value == "" {
		delete(c.table, key)
	}
}

func (c *Copies) keys(prefix string) []string {
	var found []string
	for key := range c.table {
		if rest, ok := strings.CutPrefix(key, prefix); ok {
			found = append(found, rest)
		}
	}
	slices.Sort(found)
	return found
}

func (c *Copies) agreed(path string) (host, held string) {
	if host, held, known := strings.Cut(c.table[path], " "); known {
		return host, held
	}
	return safefs.Entry{}.Stamp(), safefs.Entry{}.Stamp()
}

func (c *Copies) agree(path string, host, held safefs.Entry) {
	if host.Exists() || held.Exists() {
		c.set(path, host.Stamp()+" "+held.Stamp())
	} else {
		c.set(path, "")
	}
}

// roots lists the held paths that are not part of another one's copy.
func (c *Copies) roots() []string {
	return slices.DeleteFunc(c.keys(rootKey), func(root string) bool { return c.RootOf(root) != root })
}

// RootOf returns the protected path that a change lies at or below. A copy ends at a stand-in.
func (c *Copies) RootOf(path string) string {
	root := path
	for dir := filepath.Dir(path); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if hostWas, _ := c.agreed(dir); hostWas == standIn {
			break
		}
		if c.table[rootKey+dir] != "" {
			root = dir
		}
	}
	return root
}

// NoteRun remembers that a sandbox left changes.
func (c *Copies) NoteRun(id string) { c.set(runKey+id, "1") }

func (c *Copies) forgetRuns() {
	for _, id := range c.keys(runKey) {
		c.set(runKey+id, "")
	}
}

// RunsWithCopies lists the sandboxes whose changes to protected paths are still held. It takes no lock.
func (s Store) RunsWithCopies() []string {
	table, _, _ := s.loadTable()
	return (&Copies{table: table}).keys(runKey)
}

// Begin implements Layer. The stamps show what was applied, so there is nothing to record.
func (c *Copies) Begin([]*Change) error { return nil }

// Done implements Layer.
func (c *Copies) Done(changes []*Change) error {
	for _, change := range changes {
		host := c.access.Stat(change.Path)
		if change.Held == c.store.CopyOf(change.Path) {
			c.agree(change.Path, host, c.access.Stat(change.Held))
		}
		c.set(theirsKey+change.Path, host.Stamp())
	}
	return nil
}
