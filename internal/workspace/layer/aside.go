package layer

import (
	"errors"
	"path/filepath"
	"strings"

	"sbx/internal/workspace/safefs"
	"sbx/internal/workspace/snapshot"
)

// Keeper is a folder that git ignores. `git clean` and `git stash -u` leave alone a folder that has one,
// and would otherwise fail because they cannot remove a mount point.
const Keeper = snapshot.Keeper

// SetKeeper adds the Keeper to a folder, or removes it.
func (c *Copies) SetKeeper(folder string, wanted bool) error {
	dir := folder + "/" + Keeper
	switch {
	case !wanted:
		return c.access.RemoveAll(dir)
	case c.access.Stat(dir + "/.gitignore").Exists():
		return nil
	}
	const text = "# sbx needs the folder above as a mount point, until the run ends.\n*\n"
	return errors.Join(c.access.Mkdir(dir), c.access.Write(dir+"/.gitignore", 0o644, strings.NewReader(text)))
}

// Take makes what the host has at path, or its absence, the held version. It changes nothing on the host. root is
// the protected path that must be named to apply it. Call Commit before the host's file goes.
func (c *Copies) Take(root, path string) error {
	copied := c.store.CopyOf(path)
	if err := c.makeParents(path); err != nil {
		return err
	}
	c.set(rootKey+root, "1")
	host := c.access.Stat(path)
	switch {
	case host.IsDir() && c.access.Stat(copied).IsDir():
	case host.IsDir() || !host.Exists():
		if err := c.shelve(path); err != nil {
			return err
		}
	case !c.access.Same(path, copied):
		if err := errors.Join(c.shelve(path), c.access.Put(path, copied)); err != nil {
			return err
		}
	}
	c.set(path, "")
	c.taken = append(c.taken, copied)
	return nil
}

// Commit makes sure that what has been taken is on the disk, and that the table knows of it.
func (c *Copies) Commit() error {
	taken := c.taken
	c.taken = nil
	return errors.Join(safefs.Sync(taken), c.save())
}

// Diverge records that the copy of path, and the absence of any folder above it, is a change to what the host has now.
func (c *Copies) Diverge(path string) {
	host := c.access.Stat(path)
	c.agree(path, host, host)
	if dir := filepath.Dir(path); dir != "/" && !c.access.Stat(c.store.CopyOf(dir)).Exists() {
		c.Diverge(dir)
	}
}

// HostUnchanged reports whether the copy of a path knows of every change to the host's.
func (c *Copies) HostUnchanged(path string) bool {
	hostWas, _ := c.agreed(path)
	return c.access.Stat(path).Stamp() == hostWas
}

// WriteThrough gives the host the copy's version of a file, or removes the file.
func (c *Copies) WriteThrough(root, path string) error {
	copied := c.store.CopyOf(path)
	held := c.access.Stat(copied)
	if held.IsDir() || !held.Exists() {
		return c.removeThrough(root, path)
	}
	if err := errors.Join(c.access.Mkdir(filepath.Dir(path)), c.access.Put(copied, path)); err != nil {
		return err
	}
	if held.IsFile() {
		_ = c.access.SetMtime(path, held.Mtime) // if this fails, a file with a filter is taken back at the end
	}
	c.agree(path, c.access.Stat(path), held)
	for dir := filepath.Dir(path); dir != root && dir != "/"; dir = filepath.Dir(dir) {
		c.agree(dir, c.access.Stat(dir), c.access.Stat(c.store.CopyOf(dir)))
	}
	return nil
}

// removeThrough also removes the folders that become empty, as git does. The root has to wait for the end of the run.
func (c *Copies) removeThrough(root, path string) error {
	if err := c.access.Remove(path); err != nil {
		return err
	}
	c.set(path, "")
	for dir := filepath.Dir(path); dir != root; dir = filepath.Dir(dir) {
		if c.access.Stat(c.store.CopyOf(dir)).IsDir() || c.access.Remove(dir) != nil {
			break
		}
		c.set(dir, "")
	}
	c.set(leftKey+root, "1")
	return nil
}

// Applied reports whether the host's file is one that the user applied.
func (c *Copies) Applied(path string) bool {
	return c.table[theirsKey+path] == c.access.Stat(path).Stamp()
}
