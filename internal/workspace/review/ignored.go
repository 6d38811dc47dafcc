package review

import (
	"path/filepath"
	"strings"

	"sbx/internal/model/plan"
	"sbx/internal/workspace/git"
	"sbx/internal/workspace/safefs"
)

const maxIgnoreSize = 1 << 20

// ignores works out which changes are summed up.
type ignores struct {
	*Held
	files map[string]git.Ignore
	// folders has the outermost ignored path at or above each folder, or "".
	folders map[string]string
	tops    map[string]string
}

// markBulk fills in Bulk. The host's .gitignore files count, so that a sandbox cannot take a
// change off the list by ignoring it. Its own count only for folders that are wholly new.
func (h *Held) markBulk() {
	g := ignores{Held: h, files: map[string]git.Ignore{}, folders: map[string]string{}, tops: map[string]string{}}
	ignored := map[string]map[string]*Item{} // by the top of the checkout
	for i := range h.Items {
		item := &h.Items[i]
		switch {
		case item.Protected != "":
			item.Bulk = g.bulkInProtected(item)
		case item.GitDir == "":
			top := g.top(item.Path)
			if item.Bulk = g.outermost(top, item.Path, item.New.IsDir() || item.Old.IsDir() && !item.New.Exists()); item.Bulk != "" {
				if ignored[top] == nil {
					ignored[top] = map[string]*Item{}
				}
				ignored[top][strings.TrimPrefix(item.Path, top+"/")] = item
			}
		}
	}
	for top, items := range ignored {
		g.listTracked(top, items)
	}
}

// bulkInProtected finds installed packages and whole checkouts, which is what `claude -w` and OpenCode make.
func (g *ignores) bulkInProtected(item *Item) (bulk string) {
	held := item.Held
	for dir := item.Path; dir != item.Protected && plan.Under(dir, item.Protected); dir, held = filepath.Dir(dir), filepath.Dir(held) {
		known, seen := g.folders[dir]
		if !seen && (filepath.Base(dir) == "node_modules" || g.layer.Access().Stat(held+"/.git").Exists()) {
			known = dir
		}
		if g.folders[dir] = known; known != "" {
			bulk = known
		}
	}
	return bulk
}

func (g *ignores) top(path string) string {
	root := path
	for _, source := range g.overlay.Sources() {
		if plan.Under(path, source) {
			root = source
		}
	}
	if g.tops[root] == "" {
		if g.tops[root] = git.Top(root); g.tops[root] == "" {
			g.tops[root] = root
		}
	}
	return g.tops[root]
}

func (g *ignores) outermost(top, path string, isDir bool) string {
	if path == top || path == "/" {
		return ""
	}
	if known, seen := g.folders[path]; seen {
		return known
	}
	found := g.outermost(top, filepath.Dir(path), true)
	if found == "" && g.ignored(top, path, isDir) {
		found = path
	}
	if isDir {
		g.folders[path] = found
	}
	return found
}

func (g *ignores) ignored(top, path string, isDir bool) bool {
	isNew := isDir && !safefs.Plain.Stat(path).Exists()
	for dir := filepath.Dir(path); plan.Under(dir, top) && dir != "/"; dir = filepath.Dir(dir) {
		files := []string{dir + "/.gitignore"}
		if isNew {
			files = append(files, g.overlay.Upper(dir)+"/.gitignore")
		}
		if dir == top {
			files = append(files, dir+"/.git/info/exclude")
		}
		for _, file := range files {
			if ignored, decided := g.rulesIn(file).Match(path[len(dir)+1:], isDir); decided {
				return ignored
			}
		}
	}
	if ignoresItself, _ := g.rulesIn(g.overlay.Upper(path)+"/.gitignore").Match("\x00", false); isNew && ignoresItself {
		return true // as a Python environment and many caches do, with *
	}
	return isDir && filepath.Base(path) == "node_modules"
}

func (g *ignores) rulesIn(file string) git.Ignore {
	rules, known := g.files[file]
	if !known {
		data, _ := g.layer.Access().Read(file, maxIgnoreSize) // most folders have none
		rules = git.ParseIgnore(string(data))
		g.files[file] = rules
	}
	return rules
}

// listTracked takes back what git tracks, on either side, since no rule ignores that.
func (g *ignores) listTracked(top string, items map[string]*Item) {
	access := g.layer.Access()
	gitDir := git.Dir(access, top)
	if gitDir == "" {
		gitDir = top + "/.git"
	}
	for _, index := range []string{gitDir + "/index", g.overlay.Upper(gitDir + "/index")} {
		_ = git.ReadIndex(access, index, git.HashSize(access, gitDir), func(entry git.IndexEntry) {
			if item := items[string(entry.Path)]; item != nil {
				item.Bulk = ""
			}
		})
	}
}
