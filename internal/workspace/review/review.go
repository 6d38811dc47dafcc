// Package review shows, applies or discards the changes that are held back from the host. It runs as the user, and
// knows nothing about backends or the policy language.
package review

import (
	"slices"
	"time"

	"sbx/internal/host/paths"
	"sbx/internal/model/record"
	"sbx/internal/workspace/layer"
	"sbx/internal/workspace/monitor"
	"sbx/internal/workspace/safefs"
)

// Size is the number of bytes that are held for a sandbox, or 0 if nothing is.
func Size(places paths.User, r record.Record) (size int64) {
	store := layer.StoreOf(places, r.ProjectKey)
	if r.Review {
		if name := store.LayerOf(r.ID); store.HoldsFiles(name) {
			return max(safefs.Size(store.LayerDir(name)), 1)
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
	return append(Layers(places, key), layer.StoreOf(places, key).RunsWithCopies()...)
}

// Layers lists those of them that ran under --review.
func Layers(places paths.User, key string) (ids []string) {
	store := layer.StoreOf(places, key)
	return slices.DeleteFunc(store.Overlays(), func(id string) bool { return !store.HoldsFiles(id) })
}

// LayerOf returns the id by which Layers lists the layer of a run.
func LayerOf(places paths.User, r record.Record) string {
	return layer.StoreOf(places, r.ProjectKey).LayerOf(r.ID)
}

// Records returns a substitute record for each finished run that has a layer, oldest first. A layer can outlive its
// run's real record.
func Records(places paths.User) (records []record.Record) {
	keys, _ := safefs.Plain.Names(paths.Real(places.Project("")))
	for _, key := range keys {
		running := func(r record.Record) bool { return monitor.RunningIn(layer.StoreOf(places, key), r.ID) != "" }
		records = append(records, slices.DeleteFunc(LayerRecords(places, key), running)...)
	}
	slices.SortFunc(records, byStart)
	return records
}

// LayerRecords describes each of a project's Layers, oldest first. It does not tell which runs are still going.
func LayerRecords(places paths.User, key string) (records []record.Record) {
	for _, id := range Layers(places, key) {
		records = append(records, recordOf(layer.StoreOf(places, key), key, id))
	}
	slices.SortFunc(records, byStart)
	return records
}

func byStart(a, b record.Record) int { return a.Started.Compare(b.Started) }

func recordOf(store layer.Store, key, id string) record.Record {
	r := record.Record{Version: record.Version, ID: id, ProjectKey: key, State: record.Exited, Review: true}
	overlay, err := layer.OpenOverlay(store, id)
	if err != nil {
		r.Project, r.Started = key, time.Unix(0, safefs.Plain.Stat(store.LayerDir(id)).Mtime)
		return r
	}
	r.Project, r.Dir, r.Command = overlay.About("project"), overlay.Dir(), overlay.About("command")
	r.Started, r.MainDir = overlay.Began(), overlay.About("main")
	return r
}
