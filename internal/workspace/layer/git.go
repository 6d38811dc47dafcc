package layer

import (
	"path/filepath"
	"slices"
	"strings"

	"sbx/internal/workspace/git"
)

// View returns where to read a path as the sandbox saw it: in the layer or on the host. It returns "" if the sandbox
// removed the path.
func (o *Overlay) View(path string) string {
	upper := o.Upper(path)
	if upper == "" {
		return path
	}
	if entry := o.access.Stat(upper); isWhiteout(entry) {
		return ""
	} else if entry.Exists() {
		return upper
	}
	for dir := filepath.Dir(path); o.Upper(dir) != ""; dir = filepath.Dir(dir) {
		entry := o.access.Stat(o.Upper(dir))
		value, _ := o.access.Attribute(o.Upper(dir), opaqueAttribute)
		if entry.Exists() && !entry.IsDir() || value == "y" {
			return ""
		}
	}
	return path
}

// GitDirs lists the folders above a path that git could take for a repository
// once the layer, or any part of it, is applied. The nearest comes first.
func (o *Overlay) GitDirs(path string) (dirs []string) {
	if o.gitDirs == nil {
		o.gitDirs = map[string]bool{}
	}
	for dir := filepath.Dir(path); dir != "/"; dir = filepath.Dir(dir) {
		is, known := o.gitDirs[dir]
		if !known {
			upper := o.Upper(dir)
			is = upper != "" && (filepath.Base(dir) == ".git" || git.IsGitDir(func(name string) bool {
				return o.access.Stat(upper+"/"+name).Exists() || o.access.Stat(dir+"/"+name).Exists()
			}))
			o.gitDirs[dir] = is
		}
		if is {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// Survives reports whether the host has a repository there that the sandbox did not remove.
func (o *Overlay) Survives(gitDir string) bool {
	return o.access.Stat(gitDir+"/HEAD").Exists() && o.access.Stat(o.View(gitDir+"/HEAD")).Exists()
}

// reconcileGit lets the user go on using git during a run. Of git's own files,
// only refs and what is staged can conflict.
func (c *comparison) reconcileGit() {
	survives := map[string]bool{}
	packed := map[string]map[string]string{}
	var kept []Change
	for _, change := range c.changes {
		if dirs := c.GitDirs(change.Path); len(dirs) > 0 {
			gitDir := dirs[0]
			if _, known := packed[gitDir]; !known {
				survives[gitDir] = c.Survives(gitDir)
				packed[gitDir] = nil
				refs := gitDir + "/packed-refs"
				if c.access.Stat(refs).ChangedSince(c.began) && c.about[begunKey+refs] == "" {
					packed[gitDir] = git.PackedRefs(c.access, refs)
				}
			}
			if survives[gitDir] && !c.reconcile(&change, gitDir, packed[gitDir]) {
				continue
			}
		}
		kept = append(kept, change)
	}
	c.changes = kept
}

// reconcile reports whether to keep a change. packed holds the host's packed refs if they changed during the run.
func (c *comparison) reconcile(change *Change, gitDir string, packed map[string]string) bool {
	name := change.Path[len(gitDir)+1:]
	top, _, _ := strings.Cut(name, "/")
	if packed[name] != "" && !change.Old.Exists() {
		change.Conflict = true // the ref may have moved before it was packed
	}
	switch {
	case top == "objects":
		// Objects are only ever added, since new commits on the host may need any of them.
		change.Conflict = false
		derived := strings.HasPrefix(name, "objects/info") || strings.Contains(name, "multi-pack-index")
		return !change.Old.Exists() && !derived
	case name == "index":
		return c.reconcileIndex(change, gitDir)
	case strings.HasSuffix(name, ".lock"):
		return false
	case strings.HasPrefix(name, "refs/remotes/"),
		slices.Contains([]string{"logs", "COMMIT_EDITMSG", "ORIG_HEAD", "FETCH_HEAD", "AUTO_MERGE", "gc.log"}, top):
		return !change.Conflict
	}
	return true
}

// reconcileIndex compares what is staged, not the files, because even `git status` rewrites the index.
func (c *comparison) reconcileIndex(change *Change, gitDir string) bool {
	hashSize, err := git.HashSize(c.access, gitDir)
	if err != nil || !change.Old.IsFile() || !change.New.IsFile() {
		return true
	}
	base := git.Staged(c.access, c.base(change.Path), hashSize)
	host := git.Staged(c.access, change.Path, hashSize)
	held := git.Staged(c.access, change.Held, hashSize)
	if base != "" && host == base {
		change.Conflict = false
	}
	return held == "" || held != base && held != host
}
