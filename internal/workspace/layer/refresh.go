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

// refresh brings the host's changes into a copy, except where a sandbox has changed the copy.
type refresh struct {
	*Copies
	root string
	// covered reports whether another mount covers a path, so that its content is not needed.
	covered func(path string) bool
	// overrule drops the sandboxes' changes.
	overrule  bool
	checkouts []string
}

// Hold prepares the copy of a file or folder to be mounted over it. Git checkouts below it can be of any size, so they
// are returned instead of copied.
func (c *Copies) Hold(path string, covered func(path string) bool) (checkouts []string, err error) {
	held := c.store.CopyOf(path)
	if entry := c.access.Stat(held); entry.Kind() != c.access.Stat(path).Kind() {
		if err := c.makeWay(path); err != nil {
			return nil, err
		}
	}
	c.set(rootKey+path, "1")
	r := refresh{Copies: c, root: path, covered: covered}
	err = r.sync(path)
	return r.checkouts, err
}

// makeWay clears the place for a copy and creates the folders above it.
func (c *Copies) makeWay(path string) error {
	for above := path; above != "/"; above = filepath.Dir(above) {
		if entry := c.access.Stat(c.store.CopyOf(above)); entry.Exists() && (above == path || !entry.IsDir()) {
			if err := c.access.Move(c.store.CopyOf(above), c.store.Shelf(above)); err != nil {
				return err
			}
		}
	}
	c.set(path, "")
	for _, below := range c.keys(path + "/") {
		c.set(path+"/"+below, "")
	}
	return c.access.Mkdir(filepath.Dir(c.store.CopyOf(path)))
}

func (r *refresh) sync(path string) error {
	copied := r.store.CopyOf(path)
	host, held := r.access.Stat(path), r.access.Stat(copied)
	hostWas, heldWas := r.agreed(path)
	if r.standsIn(path, host, hostWas) {
		return r.makeStandIn(path, host)
	}
	if !host.Copyable() {
		host = safefs.Entry{}
	}
	untouched := held.Stamp() == heldWas || r.overrule
	if untouched && held.IsDir() && !host.IsDir() && len(copied) < deepest {
		if err := r.syncBelow(path, host); err != nil {
			return err
		}
	}
	switch {
	case host.Stamp() == hostWas && held.Stamp() == heldWas:
	case r.access.Same(path, copied):
		r.agree(path, host, held)
	case untouched:
		if err := r.copy(path, host, held); err != nil {
			return err
		}
		held = r.access.Stat(copied)
	}
	if host.IsDir() && held.IsDir() {
		return r.syncBelow(path, host)
	}
	return nil
}

func (r *refresh) standsIn(path string, host safefs.Entry, hostWas string) bool {
	switch {
	case path == r.root || !host.Exists():
		return false
	case r.overrule:
		return hostWas == standIn
	case r.covered(path):
		return true
	case host.IsDir() && r.access.Stat(path+"/.git").Exists():
		r.checkouts = append(r.checkouts, path)
		return true
	}
	return false
}

func (r *refresh) makeStandIn(path string, host safefs.Entry) (err error) {
	copied := r.store.CopyOf(path)
	hostWas, heldWas := r.agreed(path)
	switch held := r.access.Stat(copied); {
	case held.Exists() && hostWas == standIn:
		return nil
	case held.Exists() && held.Stamp() != heldWas:
		return nil // a sandbox wrote this, so it remains a change
	case host.IsDir():
		err = r.access.Mkdir(copied)
	case !held.Exists():
		err = r.access.Write(copied, 0o600, strings.NewReader(""))
	}
	r.set(path, standIn+" "+r.access.Stat(copied).Stamp())
	return err
}

func (r *refresh) syncBelow(path string, host safefs.Entry) error {
	bulk := filepath.Base(path) == bulkName && host.IsDir()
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

func (r *refresh) copy(path string, host, held safefs.Entry) (err error) {
	copied := r.store.CopyOf(path)
	switch {
	case !host.Exists() && r.overrule:
		err = r.access.RemoveAll(copied)
	case !host.Exists():
		err = r.access.Remove(copied)
	case path == r.root && host.IsFile() && held.IsFile() && host.Size <= maxInPlace:
		var data []byte
		if data, err = r.access.Read(path, maxInPlace); err == nil {
			err = errors.Join(r.access.Overwrite(copied, data), r.access.Chmod(copied, host.Perm()))
		}
	default:
		err = r.access.Put(path, copied)
	}
	if errors.Is(err, unix.ENOTEMPTY) || path != r.root && (errors.Is(err, fs.ErrPermission) || safefs.Missing(err)) {
		return nil // a sandbox has files in it, or it cannot be read, or it has just gone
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
