package layer

import (
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"sbx/internal/model/plan"
	"sbx/internal/workspace/safefs"
)

// Trash is a snapshot.Trash. What is discarded goes to it as files of sbx's own state. So restoring the entry holds the
// changes again, and cannot write to the project.
type Trash interface {
	Add(a *safefs.Access, path, next string) error
	Commit() error
	Take(dir string) error
}

// Split separates the changes that go when the named paths are discarded from those that stay. A folder above such a
// path goes too if it is new and would be empty, and so does its removal if it would not be empty.
func Split(changes []Change, named []string) (gone, kept []Change) {
	if len(named) == 0 {
		return nil, changes
	}
	loses, keeps, needed := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for _, change := range slices.Backward(changes) {
		path, dir := change.Path, filepath.Dir(change.Path)
		emptied := !change.Old.Exists() && loses[path] && !keeps[path]
		if plan.UnderAny(path, named) || emptied || needed[path] && !change.New.IsDir() {
			gone = append(gone, change)
			loses[dir] = true
			needed[dir] = needed[dir] || change.Old.Exists()
		} else {
			kept = append(kept, change)
			keeps[dir] = true
		}
	}
	slices.Reverse(gone)
	slices.Reverse(kept)
	return gone, kept
}

func uniqueName() string { return strconv.FormatInt(time.Now().UnixNano(), 10) }

// isTemporary reports whether a name is not from uniqueName.
func isTemporary(name string) bool {
	_, err := strconv.ParseInt(name, 10, 64)
	return err != nil
}

// DiscardedPaths lists the paths that DiscardPaths was given, unless that has been undone.
func (o *Overlay) DiscardedPaths() (paths []string, err error) {
	names, err := safefs.Plain.Names(o.path("discarded"))
	for _, name := range slices.DeleteFunc(names, isTemporary) {
		table, unreadable := safefs.LoadTable(o.path("discarded", name))
		for path := range table {
			paths = append(paths, o.Current(path))
		}
		err = errors.Join(err, unreadable)
	}
	return paths, err
}

// spareTable is a copy of a layer's table that never changes, so that restoring it never conflicts. It takes the place
// of the table if files come back from the trash after the layer has gone.
const spareTable = "about.spare"

func (o *Overlay) copyIfMissing(from, to string) error {
	if safefs.Plain.Stat(o.path(to)).Exists() || !safefs.Plain.Stat(o.path(from)).IsFile() {
		return nil
	}
	return safefs.Plain.Put(o.path(from), o.path(to))
}

// DiscardPaths discards a part of the layer. gone is the result of Split.
//
// An upper layer cannot show one file of a folder that it removes, so it stays as it is, and a list names what no
// longer counts. Restoring the entry removes that list. In case the layer is gone by then, the entry also has enough of
// it to hold the discarded files.
func (o *Overlay) DiscardPaths(trash Trash, named []string, gone []Change) error {
	list := o.path("discarded", uniqueName())
	if err := o.copyIfMissing("about", spareTable); err != nil {
		return err
	}
	saved, err := o.partFor(named, gone)
	if err != nil {
		return err
	}
	for _, path := range saved {
		if err := trash.Add(o.access, path, ""); err != nil {
			return err
		}
	}
	table := safefs.Table{}
	for _, path := range named {
		table[o.original(path)] = "1"
	}
	next := o.path("discarded", "next")
	if err := errors.Join(safefs.MkdirPrivate(filepath.Dir(list)), table.Save(next)); err != nil {
		return err
	}
	if err := trash.Add(o.access, list, next); err != nil {
		return err
	}
	if err := trash.Commit(); err != nil {
		return err
	}
	return safefs.Plain.Rename(next, list)
}

// partFor lists the entries of a layer that has only the discarded changes. That is all below the named paths, because
// a change to a ref does not say which files store it.
func (o *Overlay) partFor(named []string, gone []Change) ([]string, error) {
	part := map[string]bool{}
	add := func(path string) {
		for ; !part[path] && plan.Under(path, o.path()) && path != o.path(); path = filepath.Dir(path) {
			part[path] = o.access.Stat(path).Exists()
		}
	}
	add(o.path(spareTable))
	add(o.path("seen"))
	for i := range o.Sources() {
		add(o.path(strconv.Itoa(i), "upper"))
	}
	for _, change := range gone {
		add(o.Upper(change.Path))
	}
	var pending []string
	for _, path := range named {
		if upper := o.Upper(path); upper != "" {
			pending = append(pending, upper)
		}
	}
	for ; len(pending) > 0; pending = pending[1:] {
		add(pending[0])
		names, err := o.access.Names(pending[0])
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			pending = append(pending, join(pending[0], name))
		}
	}
	maps.DeleteFunc(part, func(_ string, exists bool) bool { return !exists })
	return slices.Collect(maps.Keys(part)), nil
}

// Discard resets the copies to what the host has: at and below the named paths or, if there are none, everywhere. gone
// lists the changes there. It works in place, because sandboxes may be using the copies. What they write meanwhile is
// shelved.
func (c *Copies) Discard(trash Trash, named []string, gone []Change) error {
	if err := c.putInTrash(trash, gone); err != nil {
		return err
	}
	var err error
	paths := c.roots()
	if len(named) > 0 {
		paths = nil
	}
	for _, change := range gone {
		switch {
		case c.table[configKey+change.Path] != "":
			err = errors.Join(err, c.resetConfig(change.Path))
		case len(named) > 0 && (plan.UnderAny(change.Path, named) || !change.Old.Exists()):
			paths = append(paths, change.Path)
		}
	}
	for _, path := range paths {
		err = errors.Join(err, (&refresh{Copies: c, root: c.RootOf(path), overrule: true}).sync(path))
		if !c.access.Stat(c.store.CopyOf(path)).Exists() {
			c.set(rootKey+path, "")
		}
	}
	if err == nil && len(named) == 0 {
		c.forgetRuns()
	}
	return err
}

// putInTrash saves the changed copies, and what the table says about them. loadTable takes that back.
func (c *Copies) putInTrash(trash Trash, changes []Change) error {
	if len(changes) == 0 {
		return nil
	}
	keys := safefs.Table{}
	for _, id := range c.keys(runKey) {
		keys[runKey+id] = "1"
	}
	for _, change := range changes {
		for _, key := range []string{change.Path, baseKey + change.Path, rootKey + c.RootOf(change.Path)} {
			keys[key] = c.table[key]
		}
		next := change.Path
		if !change.Old.Exists() {
			next = ""
		}
		c.trashed[change.Path] = c.access.Stat(change.Held).Stamp()
		if err := trash.Add(c.access, change.Held, next); err != nil {
			return err
		}
	}
	dir, err := c.store.Make("copies", "restored")
	if err != nil {
		return err
	}
	file := join(dir, uniqueName())
	if err := keys.Save(file); err != nil {
		return err
	}
	if err := errors.Join(trash.Add(c.access, file, ""), safefs.Plain.Remove(file)); err != nil {
		return err
	}
	return trash.Commit()
}

// loadTable reads the table of the copies, with the keys that have come back from the trash in the files restored.
func (s Store) loadTable() (table safefs.Table, restored []string, err error) {
	table, err = safefs.LoadTable(s.Path("copies", "table"))
	names, _ := safefs.Plain.Names(s.Path("copies", "restored"))
	for _, name := range slices.DeleteFunc(names, isTemporary) {
		restored = append(restored, s.Path("copies", "restored", name))
		keys, _ := safefs.LoadTable(s.Path("copies", "restored", name)) // the trash has checked its content
		maps.Copy(table, keys)
		maps.DeleteFunc(table, func(_, value string) bool { return value == "" })
	}
	return table, restored, err
}
