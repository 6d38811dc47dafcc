package learn

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"sbx/internal/host/paths"
	"sbx/internal/model/plan"
	"sbx/internal/model/text"
)

// proposePaths turns the misses into entries of read and write.
func (r *Report) proposePaths(run Run, misses map[miss]bool) {
	inside, s := view{run.Plan}, newScreen(run)
	var read, write []string
	for _, m := range slices.SortedFunc(maps.Keys(misses), compareMisses) {
		if !m.hidden && (inside.hasOwn(m.path) || !permitted(m) || onTheWay(m, misses)) {
			continue
		}
		why := "hidden by the policy"
		if !m.hidden {
			why = s.objection(m.path, m.write)
		}
		switch {
		case why != "":
			r.warn(paths.Shorten(run.Plan.Home, m.path), why)
		case !utf8.ValidString(m.path) || text.Line(m.path) != m.path || strings.ContainsAny(m.path, "*?[{$"):
			r.warn(paths.Shorten(run.Plan.Home, m.path), "its name would not read as it is in a policy")
		case m.write:
			write = append(write, m.path)
		default:
			read = append(read, m.path)
		}
	}
	r.Write = outermost(write, nil)
	r.Read = outermost(s.group(read), r.Write)
}

func compareMisses(a, b miss) int {
	if a.path == b.path && a.write != b.write {
		return map[bool]int{false: -1, true: 1}[a.write]
	}
	return strings.Compare(a.path, b.path)
}

// permitted reports whether the user could do it on the host. If not, no policy would help.
func permitted(m miss) bool {
	if m.write {
		return unix.Access(m.path, unix.W_OK) == nil
	}
	return unix.Access(m.path, unix.R_OK) == nil
}

// onTheWay reports whether a folder was only looked at on the way to something in it.
func onTheWay(m miss, all map[miss]bool) bool {
	for other := range all {
		if !m.write && other.path != m.path && plan.Under(other.path, m.path) {
			return true
		}
	}
	return false
}

// group replaces each path by the folder that it belongs to, unless the screen objects to that.
// A tool stops at the first file that it misses, and the next is most often beside it.
func (s *screen) group(paths []string) []string {
	inFolder := map[string]int{}
	for _, path := range paths {
		inFolder[filepath.Dir(path)]++
	}
	grouped := slices.Clone(paths)
	for i, path := range paths {
		folders := s.toolFolders(path)
		if inFolder[filepath.Dir(path)] > 1 {
			folders = append(folders, filepath.Dir(path))
		}
		if at := slices.IndexFunc(folders, func(dir string) bool { return s.objection(dir, false) == "" }); at >= 0 {
			grouped[i] = folders[at]
		}
	}
	return grouped
}

// toolFolders returns the folders that belong to the same tool as the path, by the usual layouts.
func (s *screen) toolFolders(path string) (folders []string) {
	if dir := filepath.Dir(path); filepath.Base(dir) == "bin" {
		folders = append(folders, filepath.Dir(dir))
	}
	home := s.homes[0]
	for _, parent := range []string{"/opt", "/etc", home + "/.config", home + "/.local/share"} {
		if dir := childToward(parent, path); dir != "" {
			folders = append(folders, dir)
		}
	}
	return folders
}

// outermost drops the paths that lie in another, or in one of covered.
func outermost(paths, covered []string) (kept []string) {
	for _, path := range slices.Sorted(slices.Values(paths)) {
		if !plan.UnderAny(path, kept) && !plan.UnderAny(path, covered) {
			kept = append(kept, path)
		}
	}
	return kept
}
