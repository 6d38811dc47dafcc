package layer

import (
	"errors"
	"path/filepath"
)

// Adopted is what Adopt did.
type Adopted struct {
	// Files counts what was moved, excluding folders.
	Files int
	// Shelved lists where earlier versions that were in the way have been saved.
	Shelved []string
}

// Adopt moves a new host file or folder into the copies. With keepFolder, the folder itself stays on the host, empty,
// as a mount point for its copy. Files for which stays returns true are not moved, nor are files that the user applied.
func (c *Copies) Adopt(path string, keepFolder bool, stays func(path string) bool) (done Adopted, err error) {
	if !c.access.Stat(filepath.Dir(c.store.CopyOf(path))).IsDir() {
		if err := c.makeWay(path); err != nil {
			return done, err
		}
	}
	// Record the root before anything moves, so that a crash cannot lose track of it.
	c.set(rootKey+path, "1")
	if err := c.save(); err != nil {
		return done, err
	}
	err = c.adopt(path, keepFolder, stays, &done)
	if host := c.access.Stat(path); keepFolder && host.IsDir() {
		c.set(leftKey+path, "1")
	}
	return done, err
}

func (c *Copies) adopt(path string, keepFolder bool, stays func(string) bool, done *Adopted) error {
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
	if keepFolder || c.access.Remove(path) != nil {
		c.agree(path, host, c.access.Stat(copied))
	}
	return errors.Join(err, unreadable)
}

// Familiar reports whether the host's entry is still the same as the one that was copied.
func (c *Copies) Familiar(path string) bool {
	_, heldWas := c.agreed(path)
	copied := c.store.CopyOf(path)
	return c.access.Stat(copied).Stamp() == heldWas && c.access.Same(path, copied)
}
