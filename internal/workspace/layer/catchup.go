package layer

import (
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"sbx/internal/model/fail"
	"sbx/internal/model/text"
	"sbx/internal/workspace/git"
	"sbx/internal/workspace/safefs"
)

// git keeps many things in one file, and rewrites the index even to show the status. So a layer's copies of those files
// would hide from a resumed run what the user has done in git since, and its next commit would take that back.

// heldRepository is one of the host's git folders, and what a layer holds for it.
type heldRepository struct {
	*Overlay
	gitDir string
	// refs has the changes to refs by the sandbox's names for them. index is nil if it stages nothing new.
	refs  map[string]*Ref
	index *Change
	// isIdle is true if no worktree of the repository has a change to a ref.
	isIdle bool
}

func (o *Overlay) heldRepositories(gitDirs []string, changes []Change) (found []*heldRepository) {
	busy := map[string]bool{}
	for _, gitDir := range gitDirs {
		r := &heldRepository{Overlay: o, gitDir: gitDir, refs: map[string]*Ref{}}
		for _, change := range changes {
			if change.Ref != nil && change.Ref.GitDir == gitDir {
				r.refs[strings.TrimPrefix(change.Path, gitDir+"/")] = change.Ref
				busy[git.CommonDir(o.access, gitDir)] = true
			} else if change.Path == gitDir+"/index" {
				r.index = &change
			}
		}
		removed := slices.ContainsFunc(changes, func(c Change) bool { return c.Path == gitDir+"/HEAD" && c.Ref == nil })
		if !removed && o.Upper(gitDir) != "" && o.access.Stat(gitDir+"/HEAD").Exists() {
			found = append(found, r)
		}
	}
	for _, r := range found {
		r.isIdle = !busy[git.CommonDir(o.access, r.gitDir)] && len(o.Notes) == 0 // damaged refs are not listed
	}
	return found
}

// mustBeOnItsBranch fails if the run would find the index of its own commits on another branch.
func (r *heldRepository) mustBeOnItsBranch() error {
	if r.isIdle || r.refs["HEAD"] != nil || !r.has(r.gitDir+"/index") {
		return nil
	}
	heads := r.Heads(r.gitDir)
	branch := heads.Held.Branch
	if heads.Held.Commit == heads.Base.Commit || branch == heads.Host.Branch || r.HostRefs(r.gitDir)[branch] == "" {
		return nil
	}
	name := strings.TrimPrefix(branch, git.BranchPrefix)
	return fail.New(fail.Failed, "it has commits on %s, and you have switched away from that branch", text.Line(name)).
		WithHint("run `git switch %s` in %s, then resume again", text.Typed(name), text.Line(r.Dir()))
}

// catchUp does the refs of all git folders first, since a worktree's branch is in the common one.
func catchUp(repositories []*heldRepository) error {
	for _, r := range repositories {
		if err := r.catchUpRefs(); err != nil {
			return err
		}
	}
	behind := map[string]bool{}
	for _, r := range repositories {
		if HeadOf(r.checkoutRefs(r.gitDir, r.viewRefs)) != HeadOf(r.HostRefs(r.gitDir)) {
			// Its index stays, and must go on matching the commit on which it is based.
			base := HeadOf(r.checkoutRefs(r.gitDir, r.baseRefs))
			behind[r.gitDir+"/HEAD"], behind[git.CommonDir(r.access, r.gitDir)+"/"+base.Branch] = true, true
		} else if err := r.catchUpIndex(); err != nil {
			return err
		}
	}
	for _, r := range repositories {
		r.noteBases(behind)
	}
	return nil
}

func (r *heldRepository) catchUpRefs() (err error) {
	if !r.isIdle {
		return r.repairTables()
	}
	for _, name := range []string{"HEAD", "packed-refs", "refs", "reftable", git.StashLog} {
		err = errors.Join(err, r.reveal(r.gitDir+"/"+name))
	}
	return err
}

func (r *heldRepository) catchUpIndex() error {
	path := r.gitDir + "/index"
	switch {
	case r.index == nil:
		delete(r.about, r.key(noIndexKey, r.gitDir))
		return r.reveal(path)
	case !r.index.Merged || r.index.Conflict:
		return nil
	}
	if err := r.access.Put(r.index.Held, r.Upper(path)); err != nil {
		return err
	}
	delete(r.about, r.key(noIndexKey, r.gitDir))
	return errors.Join(r.access.Mkdir(filepath.Dir(r.base(path))), r.access.Put(path, r.base(path)))
}

// noteBases is NoteRepository for what the run will see as the host has it, except for the refs that are behind.
func (r *heldRepository) noteBases(behind map[string]bool) {
	earlier, base, view := maps.Clone(r.about), r.baseRefs(r.gitDir), r.viewRefs(r.gitDir)
	r.NoteRepository(r.gitDir)
	keep := func(prefix, path string) { r.about[r.key(prefix, path)] = earlier[r.key(prefix, path)] }
	if config := r.gitDir + "/config"; r.View(config) != config {
		keep(baseKey, config)
		if _, known := earlier[r.key(baseKey, config)]; !known {
			delete(r.about, r.key(baseKey, config))
		}
	}
	if r.has(r.gitDir + "/index") {
		keep(noIndexKey, r.gitDir)
	}
	if r.has(r.gitDir + "/packed-refs") {
		keep(looseKey, r.gitDir)
	}
	if r.has(r.gitDir+"/"+git.StashLog) || r.has(r.gitDir+"/"+git.TablesList) {
		keep(stashesKey, r.gitDir)
	}
	if !r.isIdle && earlier[r.key(refsKey, r.gitDir)] == "" { // file times go on standing in for them
		keep(refsKey, r.gitDir)
		return
	}
	host := r.baseRefs(r.gitDir)
	for _, name := range slices.AppendSeq(slices.Collect(maps.Keys(host)), maps.Keys(base)) {
		if view[name] == host[name] && !behind[r.gitDir+"/"+name] {
			base[name] = host[name]
			delete(r.about, r.key(settledKey, r.gitDir+"/"+name))
		}
	}
	maps.DeleteFunc(base, func(_, value string) bool { return value == "" })
	r.about[r.key(refsKey, r.gitDir)] = encodeRefs(base)
}

// repairTables replaces a list of reftables that names one which the host has since compacted away. The new list has
// one table, with the host's refs and the sandbox's changes to them.
func (r *heldRepository) repairTables() error {
	view := gitView{r.Overlay, r.gitDir}
	if _, err := git.ReadRefs(view); err == nil || !r.has(r.gitDir+"/"+git.TablesList) || len(r.Notes) > 0 {
		return nil
	}
	onHost := git.OnDisk(r.access, r.gitDir)
	refs, err := git.ReadRefs(onHost)
	if err != nil {
		return err
	}
	hostStashes, _ := git.ReadStashes(onHost, refs[git.StashRef]) // ReadRefs has read the tables
	stashes := hostStashes
	for name, ref := range r.refs {
		if refs[name] = ref.Held; name == git.StashRef {
			refs[name], stashes = ref.New, ref.NewStashes
		}
	}
	maps.DeleteFunc(refs, func(_, value string) bool { return value == "" })
	var updates []git.RefUpdate
	clashes := refs.Clashes()
	for name, value := range refs {
		if name == git.StashRef {
			updates = append(updates, git.RefUpdate{Name: name, New: value, NewStashes: stashes})
		} else if clashes[name] == "" || r.refs[name] != nil {
			updates = append(updates, git.RefUpdate{Name: name, New: value})
		}
	}
	r.about[r.key(stashesKey, r.gitDir)] = strings.Join(stashIDs(hostStashes), " ") + "\n"
	return r.replaceTables(updates)
}

func (r *heldRepository) replaceTables(updates []git.RefUpdate) error {
	scratch := join(r.ScratchDir(), uniqueName())
	defer safefs.Plain.RemoveAll(scratch) //nolint:errcheck // a leftover goes with the layer
	err := errors.Join(safefs.MkdirPrivate(scratch+"/reftable"), safefs.Create(scratch+"/"+git.TablesList, nil),
		safefs.Create(scratch+"/commondir", []byte(git.CommonDir(r.access, r.gitDir))))
	if err == nil {
		err = git.UpdateRefs(r.access, scratch, updates)
	}
	names, _ := r.access.Names(scratch + "/reftable") // sorted, so the list comes after its table
	for _, name := range names {
		if err == nil {
			err = r.access.Put(scratch+"/reftable/"+name, r.Upper(r.gitDir)+"/reftable/"+name)
		}
	}
	return err
}
