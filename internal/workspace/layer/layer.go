// Package layer keeps what sandboxes wrote apart from the host, and lists it as changes.
//
// There are two kinds of layer. An Overlay is the upper layer of one run under
// --review. Copies are a project's private copies of its protected paths. Both
// give the same list, and all in them is hostile. The package knows no policy.
package layer

import (
	"os"
	"path/filepath"
	"time"

	"sbx/internal/workspace/safefs"
)

// Change is one path at which a layer differs from the host.
type Change struct {
	// Path is on the host. Held is where the layer keeps its version.
	Path, Held string
	// Old is what the host has now, and New what the layer has.
	Old, New safefs.Entry
	// Conflict says that the host's side has changed too.
	Conflict bool
}

// Layer is what diff, apply and discard work on.
type Layer interface {
	// Access reaches the layer's files.
	Access() *safefs.Access
	// Changes lists parents before what is in them.
	Changes() ([]Change, error)
	// Begin and Done go around the writing of changes to the host.
	Begin(changes []Change) error
	Done(changes []Change) error
	Discard() error
	// Close lets go of the lock, and puts back the modes that Access lifted. It may be called again.
	Close() error
}

// Store is the real path of the folder that has all of one project's layers.
type Store string

// Path is an entry of the store.
func (s Store) Path(names ...string) string {
	return filepath.Join(string(s), filepath.Join(names...))
}

// Make creates a folder in the store, and returns its path.
func (s Store) Make(names ...string) (string, error) {
	return s.Path(names...), os.MkdirAll(s.Path(names...), 0o700)
}

// Shelf returns a new place for a version of path that must make way, but not be lost.
func (s Store) Shelf(path string) string {
	return s.Path("replaced", time.Now().Format("2006-01-02T15.04.05.000000"), filepath.Base(path))
}

func join(dir, name string) string {
	if dir == "/" {
		return dir + name
	}
	return dir + "/" + name
}
