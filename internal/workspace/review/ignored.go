package review

import (
	"cmp"
	"path/filepath"
	"strings"

	"sbx/internal/model/plan"
	"sbx/internal/workspace/git"
	"sbx/internal/workspace/safefs"
)

const maxIgnoreSize = 1 << 20

// ignores works out which changes are summarized instead of listed.
type ignores struct {
	*Held
	files map[string]git.Ignore
	// folders has the outermost ignored path at or above each folder, or "".
	folders map[string]string
	tops    map[string]string
}

// markBulk fills in Bulk. It uses the host's .gitignore files, so that a sandbox cannot take a change off the list by
// ignoring it. The sandbox's own files count only for folders that are entirely new.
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
			isDir := item.New.IsDir() || item.Old.IsDir() && !item.New.Exists()
			item.Bulk = g.outermost(top, item.Path, isDir)
			if item.Bulk != "" {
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
	for dir := item.Path; dir != item.Protected && plan.Under(dir, item.Protected); dir = filepath.Dir(dir) {
		known, seen := g.folders[dir]
		if !seen && (filepath.Base(dir) == "node_modules" || g.layer.Access().Stat(held+"/.git").Exists()) {
			known = dir
		}
		held = filepath.Dir(held)
		g.folders[dir] = known
		if known != "" {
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
		g.tops[root] = cmp.Or(git.Top(root), root)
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
	ignoresItself, _ := g.rulesIn(g.overlay.Upper(path)+"/.gitignore").Match("\x00", false)
	if isNew && ignoresItself {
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

// listTracked clears Bulk for files that git tracks on either side, because ignore rules do not apply to them.
func (g *ignores) listTracked(top string, items map[string]*Item) {
	access := g.layer.Access()
	gitDir := git.Dir(access, top)
	if gitDir == "" {
		gitDir = top + "/.git"
	}
	hashSize, err := git.HashSize(access, gitDir)
	if err != nil { // any of the files may be tracked
		for _, item := range items {
			item.Bulk = ""
		}
		return
	}
	for _, index := range []string{gitDir + "/index", g.overlay.Upper(gitDir + "/index")} {
		_ = git.ReadIndex(access, index, hashSize, func(entry git.IndexEntry) {
			if item := items[string(entry.Path)]; item != nil {
				item.Bulk = ""
			}
		})
	}
}
