package snapshot

import (
	"slices"

	"sbx/internal/workspace/safefs"
)

// A command that was interrupted and is run again adds to its first entry, so that one restore takes all of it back.

func (s *Store) unfinishedMarker(id string) string { return s.path("trash", id, "unfinished") }

// Resumable marks the entry as unfinished, until Finished is called. Call it before Commit, and under LockWrites.
func (t *Trash) Resumable() { t.resumable = true }

// Finished says that the command which made an entry has done all that it records. The id may be empty.
func (s *Store) Finished(id string) {
	if id != "" {
		_ = safefs.Plain.Remove(s.unfinishedMarker(id)) // otherwise the same command may add to it later
	}
}

// resume takes over the unfinished entry of the same command, and returns its id. It returns "" if there is none, or
// if a file has changed in between, since an entry holds only one version of each.
func (t *Trash) resume() string {
	ids, _ := t.store.TrashIDs() // then a new entry is made
	for _, id := range ids {
		if !safefs.Plain.Stat(t.store.unfinishedMarker(id)).Exists() {
			continue
		}
		earlier, err := t.store.Trashed(id)
		if err != nil || earlier.Reason != t.entry.Reason {
			continue
		}
		if joined, ok := join(earlier.Delta, t.entry.Delta); ok {
			t.entry.Delta = joined
			return id
		}
	}
	return ""
}

func join(earlier, later Delta) (joined Delta, ok bool) {
	joined = Delta{Changes: slices.Clone(earlier.Changes), Refs: slices.Clone(earlier.Refs)}
	places := map[string]int{}
	for i, c := range earlier.Changes {
		places[c.Path] = i
	}
	for _, c := range later.Changes {
		i, known := places[c.Path]
		switch {
		case !known:
			joined.Changes = append(joined.Changes, c)
		case c.Before.HasContent() && c.Before.File != earlier.Changes[i].Before.File &&
			c.Before.File != earlier.Changes[i].After.File:
			return Delta{}, false
		default:
			joined.Changes[i].After = c.After
		}
	}
	for _, ref := range later.Refs {
		same := func(other RefChange) bool { return other.GitDir == ref.GitDir && other.Name == ref.Name }
		switch i := slices.IndexFunc(earlier.Refs, same); {
		case i < 0:
			joined.Refs = append(joined.Refs, ref)
		case ref.Old != earlier.Refs[i].Old && ref.Old != earlier.Refs[i].New:
			return Delta{}, false
		default:
			joined.Refs[i].New, joined.Refs[i].NewStashes = ref.New, ref.NewStashes
		}
	}
	return joined, true
}
