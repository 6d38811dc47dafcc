package layer

import (
	"errors"
	"slices"
	"time"
)

// StartTimeout is how long a start may take before what it has prepared counts as abandoned.
const StartTimeout = 10 * time.Minute

// Orphans lists the folders that have a copy, but that the host lacks or has only as a mount point.
func (c *Copies) Orphans() (roots []string) {
	for _, root := range c.roots() {
		lacked := c.table[leftKey+root] != "" || !c.access.Stat(root).Exists()
		if lacked && c.access.Stat(c.store.CopyOf(root)).IsDir() {
			roots = append(roots, root)
		}
	}
	return roots
}

// Borrow makes sure that the host has a folder for a run to mount a copy on. Return removes it again.
func (c *Copies) Borrow(root, id string) error {
	c.set(leftKey+root, "1")
	c.set(needKey+id, time.Now().Format(time.RFC3339))
	if c.access.Stat(root).Exists() {
		return nil
	}
	if err := errors.Join(c.save(), c.access.Mkdir(root)); err != nil {
		return err
	}
	c.agree(root, c.access.Stat(root), c.access.Stat(c.store.CopyOf(root)))
	return nil
}

// Return ends a run's use of borrowed folders. The last run removes those that are still empty, unless another
// start is under way.
func (c *Copies) Return(id string, last bool) {
	for _, run := range c.keys(needKey) {
		since, _ := time.Parse(time.RFC3339, c.table[needKey+run]) // the zero time has long passed
		if run == id || time.Since(since) > StartTimeout {
			c.set(needKey+run, "")
		}
	}
	if !last || len(c.keys(needKey)) > 0 {
		return
	}
	for _, root := range slices.Backward(c.keys(leftKey)) {
		if c.access.Stat(root).IsDir() && c.SetKeeper(root, false) == nil && c.access.Remove(root) == nil {
			c.set(root, "")
		}
		c.set(leftKey+root, "")
	}
}
