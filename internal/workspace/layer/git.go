package layer

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"sbx/internal/model/plan"
	"sbx/internal/workspace/git"
	"sbx/internal/workspace/safefs"
)

// incidental lists the files and folders in a git folder in which the host's side wins without a conflict.
var incidental = []string{"logs", "COMMIT_EDITMSG", "ORIG_HEAD", "FETCH_HEAD", "AUTO_MERGE", "gc.log", "info/refs"}

// GitDirs lists the folders above a path that git could take for a repository
// once the layer, or any part of it, is applied. The nearest comes first. The result must not be changed.
func (o *Overlay) GitDirs(path string) []string {
	dir := filepath.Dir(path)
	dirs, known := o.gitDirs[dir]
	if known || dir == "/" {
		return dirs
	}
	dirs = o.GitDirs(dir)
	upper := o.Upper(dir)
	has := func(name string) bool {
		return o.access.Stat(upper+"/"+name).Exists() || o.access.Stat(dir+"/"+name).Exists()
	}
	if upper != "" && (filepath.Base(dir) == ".git" || git.IsGitDir(has)) {
		dirs = slices.Clip(append([]string{dir}, dirs...))
	}
	if o.gitDirs == nil {
		o.gitDirs = map[string][]string{}
	}
	o.gitDirs[dir] = dirs
	return dirs
}

// Owners returns the result of GitDirs without the folders that lie among another repository's objects or refs. A
// sandbox could otherwise make such a folder pass for a repository, and so escape the checks of the real one.
func Owners(gitDirs []string) []string {
	for i := len(gitDirs) - 1; i > 0; i-- {
		top, _, _ := strings.Cut(gitDirs[i-1][len(gitDirs[i])+1:], "/")
		if slices.Contains([]string{"objects", "refs", "reftable", "logs"}, top) {
			return gitDirs[i:]
		}
	}
	return gitDirs
}

// Survives reports whether the host has a repository there that the sandbox did not remove.
func (o *Overlay) Survives(gitDir string) bool {
	return o.access.Stat(gitDir+"/HEAD").Exists() && o.access.Stat(o.View(gitDir+"/HEAD")).Exists()
}

// NoteRepository saves the bases for later merges. A configuration that cannot be read or parsed has no merge, and any
// change to it is held as a whole. Without the refs, file times tell which of them the host has changed.
func (o *Overlay) NoteRepository(gitDir string) {
	if config, err := git.ReadConfig(safefs.Plain, gitDir+"/config"); err == nil {
		o.about[o.key(baseKey, gitDir+"/config")] = config.Text
	}
	if refs, err := git.ReadRefs(git.OnDisk(safefs.Plain, gitDir)); err == nil {
		o.about[o.key(refsKey, gitDir)] = encodeRefs(refs)
		o.about[o.key(looseKey, gitDir)] = encodeRefs(shadowed(gitDir))
		if stashes, complete := git.ReadStashes(git.OnDisk(safefs.Plain, gitDir), refs[git.StashRef]); complete {
			o.about[o.key(stashesKey, gitDir)] = strings.Join(stashIDs(stashes), " ") + "\n"
		}
	}
	if !safefs.Plain.Stat(gitDir + "/index").Exists() {
		o.about[o.key(noIndexKey, gitDir)] = "1"
	}
}

// repository is a git folder that both the host and the layer have, and in which the layer has changes.
type repository struct {
	*comparison
	gitDir, objects string
	hashSize        int
	// index is the change to that file, if it must be merged. sameIndex is one that stages what the start's did.
	index, sameIndex *Change
	// refFiles are the changes to the files that store refs.
	refFiles []Change
	// hostLog and heldLog read the reflogs of both sides.
	hostLog, heldLog func(ref string) []git.LogEntry
	// blocked lists the user's reflogs that are where the sandbox has a folder of them.
	blocked []string
	scratch *git.Scratch
}

// reconcileGit lets the user go on using git during a run. It returns the repositories whose refs or index must still
// be merged, having taken those changes off the list.
func (c *comparison) reconcileGit() (toMerge []*repository) {
	c.dropPruned()
	repositories := map[string]*repository{}
	kept := c.changes[:0]
	for _, change := range c.changes {
		if dirs := Owners(c.GitDirs(change.Path)); len(dirs) > 0 {
			r, known := repositories[dirs[0]]
			if !known && c.Survives(dirs[0]) {
				r = &repository{comparison: c, gitDir: dirs[0], objects: git.CommonDir(c.access, dirs[0]) + "/objects"}
				r.hashSize, _ = git.HashSize(c.access, r.gitDir) // without it, both sides' changes conflict
			}
			repositories[dirs[0]] = r
			if r != nil && !r.reconcile(&change) {
				continue
			}
		}
		kept = append(kept, change)
	}
	c.changes = kept
	for _, gitDir := range slices.Sorted(maps.Keys(repositories)) {
		if r := repositories[gitDir]; r != nil && (r.index != nil || len(r.refFiles) > 0) {
			toMerge = append(toMerge, r)
		}
	}
	return toMerge
}

// reconcile reports whether to keep a change.
func (r *repository) reconcile(change *Change) bool {
	name := change.Path[len(r.gitDir)+1:]
	top, _, _ := strings.Cut(name, "/")
	switch {
	case top == "objects" || git.IsIndex(name) && name != "index":
		// Objects and shared indexes are only ever added, since the host's new commits and index may need any of them.
		change.Conflict = false
		if change.New.IsLink() || change.New.IsPipe() || name == "objects/info/alternates" {
			r.foreign[r.objects] = true
		}
		derived := strings.HasPrefix(name, "objects/info") || strings.Contains(name, "multi-pack-index")
		return !change.Old.Exists() && !derived && !change.New.IsPipe()
	case name == "index":
		return r.reconcileIndex(change)
	case strings.HasSuffix(name, ".lock"):
		return false
	case (git.StoresRefs(name) || name == git.StashLog) &&
		(git.InGitDir(r.gitDir) || r.about[r.key(refsKey, r.gitDir)] != ""):
		r.refFiles = append(r.refFiles, *change)
		return false
	case slices.Contains(incidental, top) || slices.Contains(incidental, name):
		if change.Conflict && change.Old.IsFile() && change.New.IsDir() {
			r.blocked = append(r.blocked, change.Path)
		}
		return !change.Conflict && !plan.UnderAny(change.Path, r.blocked)
	}
	return true
}

// merge adds the changes to the index and the refs, and the objects that merging them has made.
func (r *repository) merge() error {
	defer func() {
		if r.scratch != nil {
			r.scratch.Close()
		}
	}()
	if err := r.mergeIndex(); err != nil {
		return err
	}
	if err := r.mergeRefs(); err != nil || r.scratch == nil {
		return err
	}
	made, err := git.OnDisk(r.access, r.scratch.Dir).Below("objects")
	for _, name := range made {
		path := filepath.Join(r.objects, "..", name)
		if err == nil && !r.access.Stat(path).Exists() {
			change := Change{Path: path, Held: r.path("merged", path)}
			err = r.access.Move(r.scratch.Dir+"/"+name, change.Held)
			change.New = r.access.Stat(change.Held)
			r.changes = append(r.changes, change)
		}
	}
	return err
}

// openScratch makes a private repository that has both sides' objects.
func (r *repository) openScratch() (err error) {
	if r.scratch != nil {
		return nil
	}
	r.scratch, err = git.NewScratch(r.ScratchDir(), r.hashSize, r.objectDirs(r.objects)...)
	return err
}

// ScratchDir is for private repositories. It is in the layer's folder, so that what a kill leaves goes with the layer.
func (o *Overlay) ScratchDir() string { return o.path("scratch") }
