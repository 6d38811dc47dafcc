package snapshot

import (
	"maps"
	"path/filepath"
	"slices"

	"sbx/internal/workspace/safefs"
)

// Extend returns a run whose first snapshot also has these roots, as they are now. The caller must Hold the store until
// it has saved that run.
func (s *Store) Extend(r Run, roots, skip []string) (Run, error) {
	old := slices.Collect(maps.Keys(r.Start.Roots))
	more := &scan{Store: s, scope: newScope(nil), latest: s.latestFor(&r)}
	data, err := s.Read(File{Object: r.Scope})
	if err == nil {
		err = decode(data, more.scope)
	}
	if err != nil {
		return r, err
	}
	recorded := func(root string) bool { return reaches(old, more.scope.Skip, root) }
	roots = slices.DeleteFunc(slices.Clone(roots), recorded)
	if len(roots) == 0 {
		return r, nil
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

// reaches reports whether a scan of the roots gets to a path.
func reaches(roots, skip []string, path string) bool {
	for ; !slices.Contains(roots, path); path = filepath.Dir(path) {
		if path == "/" || slices.Contains(skip, path) {
			return false
		}
	}
	return true
}
