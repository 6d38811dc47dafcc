package layer

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"sbx/internal/model/plan"
	"sbx/internal/workspace/safefs"
)

// All returns the stores of all of the user's projects.
func (s Store) All() (stores []Store) {
	projects := s.Path("../..")
	keys, _ := safefs.Plain.Names(projects)
	for _, key := range keys {
		stores = append(stores, Store(filepath.Join(projects, key, filepath.Base(string(s)))))
	}
	return stores
}

// HoldsBelow reports whether a layer or a private copy has changes for a folder. In doubt, it says yes.
func (s Store) HoldsBelow(dir string) bool {
	for _, id := range s.Overlays() {
		overlay, err := OpenOverlay(s, id)
		if err != nil {
			continue
		}
		ranThere := plan.Under(overlay.About("dir"), dir)
		if ranThere && s.HoldsFiles(id) || !ranThere && safefs.Plain.Stat(overlay.Upper(dir)).Exists() {
			return true
		}
	}
	if !safefs.Plain.Stat(s.CopyOf(dir)).Exists() {
		return false
	}
	c, err := OpenCopies(s)
	if err != nil {
		return true
	}
	defer c.Close()
	return slices.ContainsFunc(c.roots(), func(root string) bool {
		if !plan.Under(root, dir) {
			return false
		}
		changes, err := c.ChangesBelow(root)
		return err != nil || len(changes) > 0
	})
}

// ForgetBelow removes the private copies for a folder that has gone, and for which nothing is held.
func (s Store) ForgetBelow(dir string) error {
	if !safefs.Plain.Stat(s.CopyOf(dir)).Exists() {
		return nil
	}
	c, err := OpenCopies(s)
	if err != nil {
		return err
	}
	for key := range c.table {
		if at := strings.IndexByte(key, '/'); at >= 0 && plan.Under(key[at:], dir) {
			c.set(key, "")
		}
	}
	return errors.Join(c.access.RemoveAll(s.CopyOf(dir)), c.Close())
}
