package layer

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"sbx/internal/workspace/safefs"
)

// LayerDir is the folder of a run's layer.
func (s Store) LayerDir(id string) string { return s.Path("layers", id) }

// HoldsFiles reports whether anything may have been written to a run's layer. It does not rely on the layer's table,
// and what it cannot read counts as written.
func (s Store) HoldsFiles(id string) bool {
	names, err := safefs.Plain.Names(s.LayerDir(id))
	return err != nil || slices.ContainsFunc(names, func(name string) bool {
		written, err := safefs.Plain.Names(s.Path("layers", id, name, "upper"))
		_, notNumber := strconv.Atoi(name)
		return notNumber == nil && (err != nil || len(written) > 0)
	})
}

// Damage says why the layer's table does not describe its folders, or returns nil.
func (o *Overlay) Damage() error {
	if !safefs.Plain.Stat(o.path("about")).Exists() {
		return fmt.Errorf("%s is missing", o.path("about"))
	}
	count := len(o.Sources())
	if safefs.Plain.Stat(o.path(strconv.Itoa(count))).Exists() {
		return fmt.Errorf("%s is incomplete", o.path("about"))
	}
	for i := range count {
		if upper := o.path(strconv.Itoa(i), "upper"); !o.access.Stat(upper).IsDir() {
			return fmt.Errorf("%s is missing or unreadable", upper)
		}
	}
	return nil
}

// TrashLayer moves a run's whole layer to the trash, without reading it.
func (s Store) TrashLayer(trash Trash, id string) error {
	// To be moved, a folder must be writable, and so must the one that has it.
	_ = safefs.Plain.Chmod(s.Path("layers"), 0o700)
	_ = safefs.Plain.Chmod(s.LayerDir(id), 0o700)
	if !safefs.Plain.Stat(s.LayerDir(id)).Exists() {
		return nil
	}
	return trash.Take(s.LayerDir(id))
}

// CopiesDir is the folder of the private copies.
func (s Store) CopiesDir() string { return s.Path("copies") }

// damagedDir exists from when the copies' table is found damaged until the user discards them. Runs go on meanwhile
// with a new table, in which a copy that differs from the host is a conflict.
func (s Store) damagedDir() string { return s.Path("copies", "damaged") }

// checkTable makes sure that there is a table before there is a copy, so that a missing one is known to be lost.
// unreadable is the error from loading it.
func (c *Copies) checkTable(unreadable error) error {
	table := c.store.Path("copies", "table")
	if unreadable == nil && safefs.Plain.Stat(table).Exists() {
		return nil
	}
	hasCopies := safefs.Plain.Stat(c.store.Path("copies", "tree")).Exists() ||
		safefs.Plain.Stat(c.store.Path("copies", "git")).Exists()
	if unreadable != nil || hasCopies {
		if err := c.setAside("table"); err != nil {
			return err
		}
	}
	return c.table.Save(table)
}

// setAside moves entries of the copies' folder to a new folder in damagedDir.
func (c *Copies) setAside(names ...string) error {
	dir := join(c.store.damagedDir(), uniqueName())
	if err := safefs.MkdirPrivate(dir); err != nil {
		return err
	}
	for _, name := range names {
		path := c.store.Path("copies", name)
		if c.access.Stat(path).IsDir() {
			_ = c.access.Chmod(path, 0o700) // if this fails, so does the rename
		}
		if err := c.access.Rename(path, join(dir, name)); err != nil && !safefs.Missing(err) {
			return err
		}
	}
	return nil
}

// Damage says why Changes may leave out something that is held, or returns nil.
func (c *Copies) Damage() error {
	if !safefs.Plain.Stat(c.store.damagedDir()).Exists() {
		return nil
	}
	return errors.New("the table of the private copies was damaged or lost")
}

// TrashAll moves all copies to the trash, without reading them. No sandbox may be using them. The next start makes
// new ones.
func (c *Copies) TrashAll(trash Trash) error {
	c.access.Close()
	if err := c.setAside("tree", "git"); err != nil {
		return err
	}
	// The folders that are on the host only as mount points must still be removed.
	for key := range c.table {
		if !hasAnyPrefix(key, leftKey, needKey, theirsKey) {
			c.set(key, "")
		}
	}
	if err := c.save(); err != nil {
		return err
	}
	return trash.Take(c.store.damagedDir())
}

func hasAnyPrefix(key string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}
