package snapshot

import (
	"maps"
	"slices"

	"sbx/internal/model/plan"
	"sbx/internal/workspace/safefs"
)

// Extend returns a run whose first snapshot also has these roots, as they are now. The caller must Hold the store until
// it has saved that run.
func (s *Store) Extend(r Run, roots, skip []string) (Run, error) {
	old := slices.Collect(maps.Keys(r.Start.Roots))
	roots = slices.DeleteFunc(slices.Clone(roots), func(root string) bool { return plan.UnderAny(root, old) })
	if len(roots) == 0 {
		return r, nil
	}
	more := &scan{Store: s, scope: newScope(nil), latest: s.latestFor(&r)}
	data, err := s.Read(File{Object: r.Scope})
	if err == nil {
		err = decode(data, more.scope)
	}
	if err != nil {
		return r, err
	}
	skip = slices.Concat(more.scope.Skip, skip)
	more.scope.Skip = slices.Concat(skip, old)
	taken, err := more.take(roots)
	if err != nil {
		return r, err
	}
	more.scope.Skip = skip
	maps.Copy(taken.Roots, r.Start.Roots)
	r.Start.Roots = taken.Roots
	folders := map[string]safefs.Identity{}
	maps.Copy(folders, r.Folders)
	for _, root := range roots {
		if safefs.Plain.Stat(root).IsDir() {
			folders[root] = safefs.Plain.Identify(root)
		}
	}
	r.Folders = folders
	r.Scope, err = s.put(encode(more.scope))
	return r, err
}
