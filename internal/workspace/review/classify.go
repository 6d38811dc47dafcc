package review

import (
	"path/filepath"
	"slices"

	"sbx/internal/host/atomicfile"
	"sbx/internal/host/symlink"
	"sbx/internal/model/plan"
	"sbx/internal/workspace/git"
	"sbx/internal/workspace/layer"
	"sbx/internal/workspace/safefs"
	"sbx/internal/workspace/snapshot"
)

func (h *Held) classify(change layer.Change) Item {
	item := Item{Change: change}
	if copies, ok := h.layer.(*layer.Copies); ok {
		item.Protected = copies.RootOf(change.Path)
		return item
	}
	gitDirs := h.overlay.GitDirs(change.Path)
	if filepath.Base(change.Path) == ".git" && (change.New.IsDir() || change.Old.IsDir() && !change.New.Exists()) {
		gitDirs = slices.Insert(gitDirs, 0, change.Path)
	}
	for _, dir := range layer.Owners(gitDirs) {
		// A sandbox can make any folder look like a repository, so only real ones are summarized.
		if item.GitDir == "" && (git.InGitDir(dir) || plan.UnderAny(dir, h.rules.Found.GitDirs)) {
			item.GitDir = dir
		}
	}
	if change.Ref != nil {
		item.GitDir = change.Ref.GitDir
	}
	if !h.rules.Excepted(change.Path) {
		item.Protected = h.protection(change, gitDirs)
	}
	return item
}

func (h *Held) protection(change layer.Change, gitDirs []string) string {
	found := &h.rules.Found
	protection := h.rules.Protected(change.Path)
	if change.New.IsLink() {
		protection = h.rules.ProtectedLink(change.Path, h.linkTarget(change))
	}
	if protection.Root != "" {
		return protection.Root
	}
	if h.movesSecret(change) {
		return change.Path
	}
	if last := len(gitDirs) - 1; last >= 0 && !h.overlay.Survives(gitDirs[last]) {
		// A nested repository may go with its folder. The project's own is the user's history.
		gitDir := gitDirs[last]
		own := slices.Contains(found.Roots, filepath.Dir(gitDir)) || slices.Contains(found.Roots, gitDir)
		if own && (!change.New.Exists() || h.layer.Access().Stat(gitDir+"/HEAD").Exists()) {
			return gitDir
		} else if !change.New.Exists() {
			return ""
		}
	}
	if slices.Contains(found.Links, change.Path) {
		return change.Path
	}
	return h.gitProtection(change, gitDirs)
}

// linkTarget returns where a held symlink would lead once the layer is applied.
func (h *Held) linkTarget(change layer.Change) string {
	result, err := symlink.Walk(change.Path, func(path string) (string, error) {
		target, _ := h.layer.Access().Readlink(h.overlay.View(path)) // it may be no symlink
		return target, nil
	})
	if err != nil {
		return "/"
	}
	if entry := safefs.Plain.Stat(result.Path); entry.IsFile() && !h.rules.InRoots(result.Path) {
		return change.Path // a file, such as a virtual environment's python, makes nothing else match
	}
	return result.Path
}

// movesSecret reports whether a change removes a hidden file, or gives its content another name. A sandbox with
// nested = true can rename one, and the next run could read it.
func (h *Held) movesSecret(change layer.Change) bool {
	if h.secrets == nil {
		h.secrets = []string{}
		for _, path := range h.rules.Found.Hidden {
			if h.overlay.View(path) != path {
				h.secrets = append(h.secrets, path)
			}
		}
	}
	return slices.ContainsFunc(h.secrets, func(path string) bool {
		return plan.Under(change.Path, path) || change.New.IsFile() && h.isCopyOf(path, h.overlay.Upper(change.Path))
	})
}

// isCopyOf reports whether a file of the layer has what a hidden file has now, or had at the start.
func (h *Held) isCopyOf(hidden, file string) bool {
	if h.startVersions == nil {
		h.startVersions = map[string][]snapshot.File{}
		store := snapshot.Open(string(h.store))
		for _, id := range h.store.RunsIn(h.layerID) {
			run, err := store.Run(id)
			if err != nil {
				continue
			}
			for _, path := range h.secrets {
				entry, _, _ := store.Lookup(run.Start, path) // then only the present version counts
				h.startVersions[path] = append(h.startVersions[path], entry.File)
			}
		}
	}
	matches := func(was snapshot.File) bool { return was.HasContent() && was.Is(h.layer.Access(), file) }
	return h.layer.Access().Same(hidden, file) || slices.ContainsFunc(h.startVersions[hidden], matches)
}

func (h *Held) gitProtection(change layer.Change, gitDirs []string) string {
	access := h.layer.Access()
	isNew := !change.Old.Exists()
	if filepath.Base(change.Path) == ".git" && change.New.Exists() && !change.New.IsDir() {
		to := git.Pointer(access, change.Held, "gitdir: ", filepath.Dir(change.Path))
		inRepository := git.InGitDir(to) || plan.UnderAny(to, h.rules.Found.GitDirs)
		if !isNew || !h.rules.InRoots(to) || !git.IsLinked(to) || !inRepository {
			return change.Path
		}
	}
	for _, dir := range gitDirs {
		name := change.Path[min(len(dir)+1, len(change.Path)):]
		switch {
		case h.armed(dir):
			return dir
		case isNew && change.New.IsDir():
		case git.IsIndex(name) && change.New.Exists():
			if !h.validIndex(dir, change.Held) {
				return change.Path
			}
		case name == "objects/info/alternates" && change.New.Exists(): // it lets git read any other repository
			return change.Path
		case change.New.IsLink() && !plan.Under(change.Path, dir+"/hooks"):
			return change.Path
		case plan.Under(change.Path, dir+"/hooks") && git.Runs(name):
			return dir + "/hooks"
		case git.Runs(name) && (!isNew || !git.Inert(access, change.Held, dir, name)):
			return change.Path
		}
	}
	return ""
}

// validIndex reports whether git could have written an index file, given the configuration that the host will have.
func (h *Held) validIndex(gitDir, file string) bool {
	if !safefs.Plain.Stat(gitDir).Exists() {
		gitDir = h.overlay.Upper(gitDir)
	}
	hashSize, err := git.HashSize(h.layer.Access(), gitDir)
	if err != nil {
		return false
	}
	forged, _ := git.Forged(h.layer.Access(), file, hashSize, func(git.IndexEntry) {})
	return !forged
}

// armed reports whether a host folder that is not yet a repository, but would become one, already contains files that
// git would run.
func (h *Held) armed(dir string) bool {
	if armed, known := h.armedDirs[dir]; known {
		return armed
	}
	access := h.layer.Access()
	names := []string{"config", "config.worktree", "commondir"}
	hooks, _ := access.Names(dir + "/hooks")
	for _, hook := range slices.DeleteFunc(hooks, atomicfile.IsTemp) { // a killed apply can leave one
		names = append(names, "hooks/"+hook)
	}
	runs := func(name string) bool {
		return access.Stat(dir+"/"+name).Exists() && git.Runs(name) && !git.Inert(access, dir+"/"+name, dir, name)
	}
	h.armedDirs[dir] = !git.IsGitDir(git.In(access, dir)) &&
		(access.Stat(dir+"/hooks").IsLink() || slices.ContainsFunc(names, runs))
	return h.armedDirs[dir]
}
