package layer

import (
	"errors"
	"path/filepath"
)

// Adopted is what Adopt did.
type Adopted struct {
	// Files counts what was moved, but for folders.
	Files int
	// Shelved has the places of earlier versions that were in the way.
	Shelved []string
}

// Adopt moves what has appeared at a path of the host's into the copies. With
// leave, a folder itself stays, empty, for the next sandbox to mount its copy on.
// Files for which stays is true are not moved, nor are those that the user applied.
func (c *Copies) Adopt(path string, leave bool, stays func(path string) bool) (done Adopted, err error) {
	if !c.access.Stat(filepath.Dir(c.store.CopyOf(path))).IsDir() {
		if err := c.makeWay(path); err != nil {
			return done, err
		}
	}
	// The root is on record before anything moves, so that no crash loses sight of it.
	c.set(rootKey+path, "1")
	if err := c.save(); err != nil {
		return done, err
	}
	err = c.adopt(path, leave, stays, &done)
	if host := c.access.Stat(path); leave && host.IsDir() {
		c.set(leftKey+path, "1")
	}
	return done, err
}

func (c *Copies) adopt(path string, leave bool, stays func(string) bool, done *Adopted) error {
	copied := c.store.CopyOf(path)
	host, held := c.access.Stat(path), c.access.Stat(copied)
	if !host.Exists() || !host.IsDir() && (c.table[theirsKey+path] == host.Stamp() || stays(path)) {
		return nil
	}
	if _, heldWas := c.agreed(path); held.Exists() && (!held.IsDir() || !host.IsDir()) {
		if held.IsDir() || held.Stamp() != heldWas && !c.access.Same(path, copied) {
			shelf := c.store.Shelf(path)
			if err := c.access.Move(copied, shelf); err != nil {
				return err
			}
			done.Shelved = append(done.Shelved, shelf)
		} else if host.IsDir() {
			_ = c.access.Remove(copied) // if this fails, so does Put
		}
	}
	c.set(path, "")
	if !host.IsDir() {
		done.Files++
		return c.access.Move(path, copied)
	}
	err := c.access.Mkdir(copied)
	if !held.IsDir() && err == nil {
		err = c.access.Chmod(copied, host.Perm())
	}
	names, unreadable := c.access.Names(path)
	for _, name := range names {
		err = errors.Join(err, c.adopt(join(path, name), false, stays, done))
	}
	if leave || c.access.Remove(path) != nil {
		c.agree(path, host, c.access.Stat(copied))
	}
	return errors.Join(err, unreadable)
}

// Familiar reports whether the host's entry is like the one that was copied from there.
func (c *Copies) Familiar(path string) bool {
	_, heldWas := c.agreed(path)
	copied := c.store.CopyOf(path)
	return c.access.Stat(copied).Stamp() == heldWas && c.access.Same(path, copied)
}
