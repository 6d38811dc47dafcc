package layer

import (
	"errors"
	"slices"
	"strings"
	"time"

	"sbx/internal/model/plan"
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
	c.set(needKey+id+root, time.Now().Format(time.RFC3339))
	if c.access.Stat(root).Exists() {
		return nil
	}
	if err := errors.Join(c.save(), c.access.Mkdir(root)); err != nil {
		return err
	}
	c.agree(root, c.access.Stat(root), c.access.Stat(c.store.CopyOf(root)))
	return nil
}

// Return ends a run's use of borrowed folders. It removes those that are still empty and that no other run can have
// mounted, unless another start has just borrowed one there.
func (c *Copies) Return(id string, unshared func(root string) bool) {
	var needed []string
	for _, need := range c.keys(needKey) {
		run, root, _ := strings.Cut(need, "/")
		since, _ := time.Parse(time.RFC3339, c.table[needKey+need]) // the zero time has long passed
		if run == id || time.Since(since) > StartTimeout {
			c.set(needKey+need, "")
		} else {
			needed = append(needed, "/"+root)
		}
	}
	for _, root := range slices.Backward(c.keys(leftKey)) {
		overlaps := func(other string) bool { return plan.Under(root, other) || plan.Under(other, root) }
		if !unshared(root) || slices.ContainsFunc(needed, overlaps) {
			continue
		}
		if c.access.Stat(root).IsDir() && c.SetKeeper(root, false) == nil && c.access.Remove(root) == nil {
			c.set(root, "")
		}
		c.set(leftKey+root, "")
	}
}
