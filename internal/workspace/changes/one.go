package changes

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"sbx/internal/workspace/patch"
	"sbx/internal/workspace/safefs"
	"sbx/internal/workspace/snapshot"
)

func (r *Run) changeAt(path string) (change snapshot.Change, found bool) {
	byPath := func(c snapshot.Change, path string) int { return strings.Compare(c.Path, path) }
	i, found := slices.BinarySearchFunc(r.delta.Changes, path, byPath)
	if found {
		change = r.delta.Changes[i]
	}
	return change, found
}

// WriteChange writes the patch of one absolute path, without what lies below it, and with control characters escaped.
// It works after Close too, until the snapshots expire.
func (r *Run) WriteChange(w io.Writer, path string) error {
	p := patch.NewWriter(w, patch.Display{}, r.run.Dir)
	if change, found := r.changeAt(path); found {
		r.writeChange(p, change)
	}
	return p.Flush()
}

// Since says what has happened to a changed path since the run ended: it is back as it was, or has changed again.
func (r *Run) Since(path string) (undone, conflict bool) {
	change, found := r.changeAt(path)
	if !found || !r.run.End.Exists() || change.After.IsAt(safefs.Plain, path) {
		return false, false
	}
	undone = change.Before.IsAt(safefs.Plain, path)
	return undone, !undone
}

// Stamp returns a string that differs between two Runs if the patch of a path may.
func (r *Run) Stamp(path string) string {
	change, _ := r.changeAt(path)
	return fmt.Sprint(change.After.Mode, change.After.Size, change.After.Inode, change.After.Ctime)
}
