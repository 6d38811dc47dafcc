package git

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"sbx/internal/workspace/safefs"
)

// RefUpdate changes one ref, and not the ref that it may name. An empty value means that the ref is absent.
type RefUpdate struct {
	Name, Old, New string
	// OldStashes and NewStashes may be set for StashRef. The list can change while the ref stays the same.
	OldStashes, NewStashes Stashes `cbor:",omitempty"`
}

// SetsStashes reports whether the update replaces the list of stashes.
func (u RefUpdate) SetsStashes() bool { return u.OldStashes != "" || u.NewStashes != "" }

// Objects lists the objects that the update puts to use.
func (u RefUpdate) Objects() []string {
	if !u.SetsStashes() && IsObjectName(u.New) {
		return []string{u.New}
	}
	return u.NewStashes.Without(u.OldStashes)
}

// refWriter updates the refs of one git folder.
type refWriter struct {
	*Locks
	files Files
	perm  uint32
}

func newRefWriter(l *Locks) refWriter {
	return refWriter{Locks: l, files: OnDisk(l.access, l.gitDir), perm: l.access.Stat(l.gitDir).Perm()&0o666 | 0o600}
}

// UpdateRefs changes refs under git's own locks, and flushes them to disk. It fails if a ref is neither Old nor New.
// It follows no symlink. In the files format it writes no reflog but the stashes', and removes that of a deleted ref.
//
// After a kill, call it again, even if no update is left: it removes the locks that the killed call held.
func UpdateRefs(a *safefs.Access, gitDir string, updates []RefUpdate) error {
	for _, u := range updates {
		if !ValidRef(u.Name) || u.New != "" && !validValue(u.New) {
			return fmt.Errorf("cannot set the ref %q to %q", u.Name, u.New)
		}
	}
	locks, err := OpenLocks(a, gitDir)
	if err != nil {
		return err
	}
	defer locks.Close()
	w := newRefWriter(locks)
	if len(updates) == 0 {
		return nil
	}
	if UsesReftable(w.files) || UsesReftable(OnDisk(a, CommonDir(a, gitDir))) {
		return w.addTable(updates)
	}
	if updates, err = w.pending(updates); err != nil {
		return err
	}
	// Deletions come first, because refs/heads/a is in the way of refs/heads/a/b.
	deletions := slices.DeleteFunc(slices.Clone(updates), func(u RefUpdate) bool { return u.New != "" })
	if err := w.writeLoose(deletions); err != nil {
		return err
	}
	return w.writeLoose(slices.DeleteFunc(updates, func(u RefUpdate) bool { return u.New == "" }))
}

// pending checks the updates against the refs as they are now, and returns those that are still to be made, sorted.
func (w refWriter) pending(updates []RefUpdate) (left []RefUpdate, err error) {
	refs, err := ReadRefs(w.files)
	if err != nil {
		return nil, err
	}
	for _, u := range updates {
		var stashes Stashes
		if u.SetsStashes() {
			stashes, _ = ReadStashes(w.files, refs[u.Name]) // an incomplete list is neither of the two
		}
		if now := refs[u.Name]; now != u.Old && now != u.New || stashes != u.OldStashes && stashes != u.NewStashes {
			return nil, fmt.Errorf("%s has just changed", u.Name)
		} else if now != u.New || stashes != u.NewStashes {
			left = append(left, u)
		}
		refs.set(u.Name, u.New)
	}
	clashes := refs.Clashes()
	for _, u := range left {
		if other := clashes[u.Name]; other != "" {
			return nil, fmt.Errorf("git cannot have both %s and %s", u.Name, other)
		}
	}
	slices.SortFunc(left, func(a, b RefUpdate) int { return strings.Compare(a.Name, b.Name) })
	return left, nil
}

// Clashes maps each ref to one that git cannot have next to it, as with refs/heads/a and refs/heads/a/b.
func (r Refs) Clashes() map[string]string {
	clashes := map[string]string{}
	for name := range maps.Keys(r) {
		for dir := filepath.Dir(name); dir != "."; dir = filepath.Dir(dir) {
			if r[dir] != "" {
				clashes[name], clashes[dir] = dir, name
			}
		}
	}
	return clashes
}

// writeLoose takes either only deletions, or none.
func (w refWriter) writeLoose(updates []RefUpdate) (err error) {
	if len(updates) == 0 {
		return nil
	}
	defer w.release()
	for _, u := range updates {
		if err := w.Take(u.Name); err != nil {
			return err
		}
	}
	if updates, err = w.pending(updates); err != nil {
		return err
	}
	if len(updates) > 0 && updates[0].New == "" {
		// Otherwise the removal of a loose ref would uncover its older, packed value.
		if err := w.unpack(updates); err != nil {
			return err
		}
	}
	var written []string
	for _, u := range updates {
		path := w.gitDir + "/" + u.Name
		if w.access.Stat(path).IsDir() {
			err = w.access.RemoveAll(path) // pending has found no ref in it
		}
		if u.NewStashes != "" {
			if err := w.writeStashLog(u); err != nil {
				return err
			}
			written = append(written, w.gitDir+"/"+StashLog)
		}
		if u.New == "" {
			err = errors.Join(err, w.access.Remove(path))
			w.prune("logs/" + u.Name) // a reflog that stayed would be in the way of other refs' logs
		} else {
			err = errors.Join(err, w.write(u.Name, []byte(u.New+"\n")))
		}
		if err != nil {
			return err
		}
		written = append(written, path)
	}
	return safefs.Sync(written)
}

func (w refWriter) write(name string, data []byte) error {
	return w.access.Replace(w.gitDir+"/"+name, w.perm, bytes.NewReader(data))
}

// unpack removes refs from packed-refs, which stays locked so that git does not pack them again.
func (w refWriter) unpack(deletions []RefUpdate) error {
	if err := w.Take(packedRefs); err != nil {
		return err
	}
	packed, err := w.files.Read(packedRefs)
	if err != nil && !safefs.Missing(err) {
		return err
	}
	deleted := map[string]bool{}
	for _, u := range deletions {
		deleted[u.Name] = true
	}
	var kept []byte
	var name string
	for line := range strings.Lines(string(packed)) {
		if line[0] != '^' { // such a line belongs to the tag before it
			_, name, _ = strings.Cut(strings.TrimSpace(line), " ")
		}
		if !deleted[name] {
			kept = append(kept, line...)
		}
	}
	if len(kept) == len(packed) {
		return nil
	}
	return errors.Join(w.write(packedRefs, kept), safefs.Sync([]string{w.gitDir + "/" + packedRefs}))
}

// addTable puts the updates into a new reftable. git compacts the tables when it next writes one.
func (w refWriter) addTable(updates []RefUpdate) error {
	if err := w.Take(TablesList); err != nil {
		return err
	}
	updates, err := w.pending(updates)
	if err != nil || len(updates) == 0 {
		return err
	}
	names, err := tableNames(w.files)
	if err != nil {
		return err
	}
	index, hashSize, err := w.nextTable(names)
	if err != nil {
		return err
	}
	t := &table{hashSize: hashSize, first: index, last: index, logs: map[string][]byte{}}
	t.logUpdates(w.files, updates)
	data, err := t.encode(updates)
	if err != nil {
		return err
	}
	name := fmt.Sprintf("reftable/0x%012x-0x%012x-%08x.ref", t.first, t.last, crc32.ChecksumIEEE(data))
	if err := errors.Join(w.write(name, data), safefs.Sync([]string{w.gitDir + "/" + name})); err != nil {
		return err
	}
	var list []byte
	for _, name := range append(names, name) {
		list = append(list, filepath.Base(name)+"\n"...)
	}
	return errors.Join(w.write(TablesList, list), safefs.Sync([]string{w.gitDir + "/" + TablesList}))
}

// nextTable returns the update index and the hash size for a table that follows these.
func (w refWriter) nextTable(names []string) (index uint64, hashSize int, err error) {
	if len(names) == 0 {
		hashSize, err = HashSize(w.access, w.gitDir)
		return 1, hashSize, err
	}
	last, err := w.files.Read(names[len(names)-1])
	if err != nil {
		return 0, 0, err
	}
	header, hashSize, err := tableHeader(last)
	if err != nil {
		return 0, 0, err
	}
	return binary.BigEndian.Uint64(header[16:]) + 1, hashSize, nil
}
