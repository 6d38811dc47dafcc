// Package review shows, applies or discards the changes that are held back from the host. It runs as the user, and
// knows nothing about backends or the policy language.
package review

import (
	"io"
	"slices"

	"sbx/internal/host/paths"
	"sbx/internal/model/record"
	"sbx/internal/workspace/layer"
	"sbx/internal/workspace/monitor"
	"sbx/internal/workspace/patch"
	"sbx/internal/workspace/safefs"
)

// WriteDiff writes what is held for a sandbox as a patch to be read, with control characters escaped.
func WriteDiff(w io.Writer, places paths.User, r record.Record) error {
	held, err := Open(places, r)
	if err != nil {
		return err
	}
	defer held.Close()
	return held.WritePatch(w, patch.Display{})
}

// Size is the number of bytes that are held for a sandbox, or 0 if nothing is.
func Size(places paths.User, r record.Record) (size int64) {
	store := layer.StoreOf(places, r.ProjectKey)
	if r.Review {
		if overlay, err := layer.OpenOverlay(store, r.ID); err == nil && !overlay.Empty() {
			return overlay.Size()
		}
		return 0
	}
	if !slices.Contains(store.RunsWithCopies(), r.ID) {
		return 0
	}
	copies, err := layer.OpenCopies(store)
	if err != nil {
		return 0
	}
	defer copies.Close()
	changes, _ := copies.Changes()
	for _, change := range changes {
		size += max(change.New.Size, 1)
	}
	return size
}

// Pending lists a project's sandboxes whose changes are waiting to be applied or discarded.
func Pending(places paths.User, key string) (ids []string) {
	store := layer.StoreOf(places, key)
	for _, id := range store.Overlays() {
		overlay, err := layer.OpenOverlay(store, id)
		if !safefs.Missing(err) && (err != nil || !overlay.Empty()) {
			ids = append(ids, id)
		}
	}
	return append(ids, store.RunsWithCopies()...)
}

// Records returns a substitute record for each finished run that has a layer, oldest first. A layer can outlive its
// run's real record.
func Records(places paths.User) (records []record.Record) {
	keys, _ := safefs.Plain.Names(paths.Real(places.Project("")))
	for _, key := range keys {
		store := layer.StoreOf(places, key)
		for _, id := range store.Overlays() {
			overlay, err := layer.OpenOverlay(store, id)
			if err == nil && !overlay.Empty() && !monitor.Running(store, id) {
				records = append(records, record.Record{
					Version: record.Version, ID: id,
					Project: overlay.About("project"), ProjectKey: key, Dir: overlay.About("dir"),
					Command: overlay.About("command"), State: record.Exited, Review: true, Started: overlay.Began(),
				})
			}
		}
	}
	slices.SortFunc(records, func(a, b record.Record) int { return a.Started.Compare(b.Started) })
	return records
}

// Forget removes everything that is held for a project.
func Forget(places paths.User, key string) error {
	return safefs.Plain.RemoveAll(string(layer.StoreOf(places, key)))
}
