// Package layer keeps what sandboxes wrote separate from the host's files, and lists it as changes.
//
// There are two kinds of layer. An Overlay is the overlayfs upper layer of one run under --review. Copies are the
// private copies of a project's protected paths. Both list their changes in the same form, and everything in them is
// attacker-controlled. The package knows nothing about policy.
package layer

import (
	"maps"
	"path/filepath"
	"slices"
	"time"

	"sbx/internal/host/paths"
	"sbx/internal/model/plan"
	"sbx/internal/model/text"
	"sbx/internal/workspace/safefs"
)

// Change is one path at which a layer differs from the host.
type Change struct {
	// Path is on the host. Held is where the layer keeps its version.
	Path, Held string
	// Old is what the host has now, and New what the layer has.
	Old, New safefs.Entry
	// Conflict is true if the host's side has changed too, unless the change is Merged and so keeps both.
	Conflict, Merged bool
	// Ref is set if the change is to one of git's refs. Path is then where a loose ref would be, and Held is "".
	Ref *Ref
}

// Layer is what diff and apply work on.
type Layer interface {
	// Access returns the Access with which to read the layer's files.
	Access() *safefs.Access
	// Changes lists the changes, each folder before its content.
	Changes() ([]Change, error)
	// Begin and Done are called before and after changes are written to the host.
	Begin(changes []*Change) error
	Done(changes []*Change) error
	// Close releases the lock and restores the permissions that Access changed. It may be called again.
	Close() error
}

// Store is the real path of the folder that holds all of one project's layers.
type Store string

// Path returns a path inside the store.
func (s Store) Path(names ...string) string {
	return filepath.Join(string(s), filepath.Join(names...))
}

// Make creates a folder in the store, and returns its path.
func (s Store) Make(names ...string) (string, error) {
	return s.Path(names...), safefs.MkdirPrivate(s.Path(names...))
}

// Shelf returns a new path at which to save a version of path that is about to be replaced.
func (s Store) Shelf(path string) string { return s.shelfAt(time.Now(), path) }

// shelfAt puts the versions that are saved together into one folder, by their whole paths where that is possible.
func (s Store) shelfAt(when time.Time, path string) string {
	const layout = "2006-01-02T15.04.05.000000"
	shelf := s.Path("replaced", when.Format(layout), path)
	if len(shelf) < deepest && !safefs.Plain.Stat(shelf).Exists() && !inFile(shelf) {
		return shelf
	}
	return s.Path("replaced", time.Now().Format(layout), filepath.Base(path))
}

// inFile reports whether the nearest existing entry above a path is not a folder.
func inFile(path string) bool {
	entry := safefs.Plain.Stat(filepath.Dir(path))
	return path != "/" && !entry.IsDir() && (entry.Exists() || inFile(filepath.Dir(path)))
}

// Shelves holds, by the path of each file, where a version of it has been saved.
type Shelves map[string]string

// Where finishes the sentence "it is saved".
func (s Shelves) Where() string {
	shelves := slices.Sorted(maps.Values(s))
	if len(shelves) == 1 {
		return "as " + text.Line(shelves[0])
	}
	common := filepath.Dir(shelves[0])
	for !plan.Under(shelves[len(shelves)-1], common) {
		common = filepath.Dir(common)
	}
	return "in " + text.Line(common)
}

// StoreOf returns the real path of a project's store, even before it exists.
func StoreOf(places paths.User, key string) Store {
	return Store(paths.Real(filepath.Join(places.Project(key), "review")))
}

func join(dir, name string) string {
	if dir == "/" {
		return dir + name
	}
	return dir + "/" + name
}
