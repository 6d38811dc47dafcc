package layer

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"sbx/internal/workspace/safefs"
)

// maxInPlace is the largest protected file that is updated in place, so that running sandboxes see the update.
const maxInPlace = 16 << 20

// deepest leaves room in a path for one more name.
const deepest = unix.PathMax - unix.NAME_MAX - 2

// Skip reports whether another mount covers one of the host's entries, so that its content must not be copied.
type Skip func(path string, host safefs.Entry) bool

// refresh brings the host's changes into a copy.
type refresh struct {
	*Copies
	root string
	skip Skip
	// overrule also drops the sandboxes' changes where the host has changed nothing.
	overrule bool
}

// Hold prepares the copy of a file or folder to be mounted over it.
func (c *Copies) Hold(root string, skip Skip) error {
	if held := c.access.Stat(c.store.CopyOf(root)); held.Kind() != c.access.Stat(root).Kind() {
		if err := c.makeWay(root); err != nil {
			return err
		}
	}
	c.set(rootKey+root, "1")
	return c.Refresh(root, root, skip)
}

// Refresh brings the host's changes at and below path into the copy of root. Where a sandbox has changed the same
// file, the host's version wins, and the sandbox's is shelved.
func (c *Copies) Refresh(root, path string, skip Skip) error {
	return (&refresh{Copies: c, root: root, skip: skip}).sync(path)
}

// makeWay clears the place for a copy and creates the folders above it.
func (c *Copies) makeWay(path string) error {
	if err := c.makeParents(path); err != nil {
		return err
	}
	if err := c.shelve(path); err != nil {
		return err
	}
	c.set(path, "")
	for _, below := range c.keys(path + "/") {
		c.set(path+"/"+below, "")
	}
	return nil
}

// makeParents creates the folders above the copy of a path, like the host's.
func (c *Copies) makeParents(path string) error {
	dir := filepath.Dir(path)
	copied := c.store.CopyOf(dir)
	if dir == "/" || c.access.Stat(copied).IsDir() {
		return c.access.Mkdir(filepath.Clean(copied))
	}
	if err := errors.Join(c.makeParents(dir), c.shelve(dir)); err != nil {
		return err
	}
	err := c.access.Mkdir(copied)
	if host := c.access.Stat(dir); err == nil && host.IsDir() && host.Own() {
		err = c.access.Chmod(copied, host.Perm())
	}
	return err
}

// shelve moves the copy of a path out of the way. It is kept if a sandbox wrote it.
func (c *Copies) shelve(path string) error {
	copied := c.store.CopyOf(path)
	held := c.access.Stat(copied)
	if !held.Exists() || !held.IsDir() && !c.onlyHere(path, held) {
		return c.access.Remove(copied)
	}
	shelf := c.shelfFor(path)
	return c.access.Move(copied, shelf)
}

// onlyHere reports whether a copy is a sandbox's work that is not in the trash.
func (c *Copies) onlyHere(path string, held safefs.Entry) bool {
	_, heldWas := c.agreed(path)
	return held.Stamp() != heldWas && held.Stamp() != c.trashed[path]
}

// Shelf is Store.Shelf, with one folder for as long as the copies are open.
func (c *Copies) Shelf(path string) string { return c.store.shelfAt(c.opened, path) }

// shelfFor returns where to keep a version of path that is being replaced, and adds that to Shelved.
func (c *Copies) shelfFor(path string) string {
	c.Shelved[path] = c.Shelf(path)
	return c.Shelved[path]
}

// Shelve saves a copy of the file at from, as a version of path.
func (c *Copies) Shelve(path, from string) (shelf string, err error) {
	shelf = c.Shelf(path)
	return shelf, errors.Join(c.access.Mkdir(filepath.Dir(shelf)), c.access.Put(from, shelf))
}

func (r *refresh) sync(path string) error {
	copied := r.store.CopyOf(path)
	host, held := r.access.Stat(path), r.access.Stat(copied)
	hostWas, heldWas := r.agreed(path)
	switch {
	case path == r.root+"/"+Keeper:
		return nil
	case r.overrule && hostWas == standIn && host.Exists():
		return nil
	case !r.overrule && path != r.root && host.Exists() && r.skip(path, host):
		return r.makeStandIn(path, host)
	case !host.Copyable():
		host = safefs.Entry{}
	}
	due := host.Stamp() != hostWas || r.overrule && held.Stamp() != heldWas
	if due && held.IsDir() && !host.IsDir() && len(copied) < deepest {
		if err := r.syncBelow(path, host); err != nil {
			return err
		}
	}
	if due {
		if err := r.copy(path, host, held); err != nil {
			return err
		}
	}
	if host.IsDir() || held.IsDir() && len(copied) < deepest && !due && hostWas != standIn {
		return r.syncBelow(path, host)
	}
	return nil
}

// makeStandIn leaves an empty entry to mount on.
func (r *refresh) makeStandIn(path string, host safefs.Entry) (err error) {
	copied := r.store.CopyOf(path)
	hostWas, _ := r.agreed(path)
	held := r.access.Stat(copied)
	switch {
	case held.Exists() && hostWas == standIn && held.IsDir() == host.IsDir():
		return nil
	case held.IsDir() && host.IsDir():
		if changes, _ := r.ChangesBelow(path); len(changes) == 0 {
			err = r.access.RemoveAll(copied) // it may have what is now hidden
		}
	}
	if err = errors.Join(err, r.makeWay(path)); err != nil {
		return err
	}
	if host.IsDir() {
		err = r.access.Mkdir(copied)
	} else {
		err = r.access.Write(copied, 0o600, strings.NewReader(""))
	}
	r.set(path, standIn+" "+r.access.Stat(copied).Stamp())
	return err
}

func (r *refresh) syncBelow(path string, host safefs.Entry) error {
	bulk := filepath.Base(path) == bulkName
	version := strconv.FormatInt(host.Ctime, 10)
	if bulk && !r.overrule && r.table[bulkKey+path] == version {
		return nil
	}
	names, err := r.access.Names(path, r.store.CopyOf(path))
	if errors.Is(err, fs.ErrPermission) {
		return nil // what the user cannot read, the sandbox could not either
	}
	for _, name := range names {
		if err = r.sync(join(path, name)); err != nil {
			return err
		}
	}
	if bulk {
		r.set(bulkKey+path, version)
	}
	return err
}

func (r *refresh) copy(path string, host, held safefs.Entry) error {
	copied := r.store.CopyOf(path)
	if r.access.Same(path, copied) {
		r.agree(path, host, held)
		return nil
	}
	err := r.replace(path, host, held)
	if errors.Is(err, unix.ENOTEMPTY) && !host.Exists() {
		r.set(path, "") // it has a sandbox's files, and is now a new folder
		return nil
	}
	if path != r.root && (errors.Is(err, fs.ErrPermission) || safefs.Missing(err)) {
		return nil // it cannot be read, or has just gone
	}
	if err == nil && host.IsFile() {
		// With an old date, a write shows in the stamp even if it comes within one tick of the clock.
		err = r.access.SetMtime(copied, host.Mtime)
	}
	if err == nil {
		r.agree(path, host, r.access.Stat(copied))
	}
	return err
}

func (r *refresh) replace(path string, host, held safefs.Entry) error {
	copied := r.store.CopyOf(path)
	if held.Exists() && !held.IsDir() && held.Copyable() && r.onlyHere(path, held) {
		shelf, err := r.Shelve(path, copied)
		if err != nil {
			return err
		}
		r.Shelved[path] = shelf
	}
	switch {
	case held.IsDir() && !host.IsDir():
		err := r.access.Remove(copied)
		if errors.Is(err, unix.ENOTEMPTY) && (host.Exists() || r.overrule) {
			err = r.shelve(path)
		}
		if err != nil || !host.Exists() {
			return err
		}
	case !host.Exists():
		return r.access.Remove(copied)
	case path == r.root && host.IsFile() && held.IsFile() && host.Size <= maxInPlace:
		data, err := r.access.Read(path, maxInPlace)
		if err != nil {
			return err
		}
		return errors.Join(r.access.Overwrite(copied, data), r.access.Chmod(copied, host.Perm()))
	}
	if err := r.makeParents(path); err != nil {
		return err
	}
	return r.access.Put(path, copied)
}
