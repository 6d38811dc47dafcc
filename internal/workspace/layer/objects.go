package layer

import (
	"errors"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"sbx/internal/workspace/git"
	"sbx/internal/workspace/safefs"
	"sbx/internal/workspace/snapshot"
)

// ErrIncomplete means that objects are neither on the host, nor in the layer, nor in the run's snapshot.
var ErrIncomplete = errors.New("objects are missing")

// objectDirs returns the host's folder of objects and the layer's. What git makes of them goes into the project, so the
// layer's is left out if it could lead git to objects from anywhere else.
func (o *Overlay) objectDirs(objects string) []string {
	if o.foreign[objects] {
		return []string{objects}
	}
	return []string{objects, o.Upper(objects)}
}

// Scratch makes a private repository with the objects that the host's will have once the layer is applied.
func (o *Overlay) Scratch(common string, hashSize int) (*git.Scratch, error) {
	objects := common + "/objects"
	return git.NewScratch(o.ScratchDir(), hashSize, append(o.objectDirs(objects), o.path("merged", objects))...)
}

// Complete makes sure that a repository will have these objects and all that they reach. The sandbox may have built on
// objects that git has since pruned on the host. Complete copies those back from the snapshot of the run's start.
func (o *Overlay) Complete(common string, objects []string) error {
	if len(objects) == 0 {
		return nil
	}
	scratch, err := o.Scratch(common, len(objects[0])/2)
	if err != nil {
		return err
	}
	defer scratch.Close()
	host, _ := git.ReadRefs(git.OnDisk(o.access, common)) // without them, more is checked
	wanted := git.Wanted{Objects: objects, Known: slices.Collect(maps.Values(host))}
	wanted.OnlyCommits = git.IsPartial(o.access, common+"/objects")
	if !scratch.Lacks(wanted) {
		return nil
	}
	for _, id := range o.store.RunsIn(o.ID) {
		if err := o.extractPruned(id, common+"/objects", scratch.Dir+"/objects"); err != nil {
			return err
		}
	}
	if scratch.Lacks(wanted) {
		return ErrIncomplete
	}
	pack, err := scratch.PackOwn(wanted)
	if err != nil {
		return err
	}
	to := common + "/objects/pack/" + filepath.Base(pack)
	if err := o.access.Mkdir(filepath.Dir(to)); err != nil {
		return err
	}
	for _, extension := range []string{".pack", ".idx"} { // git finds a pack by its index
		if err := o.access.Put(pack+extension, to+extension); err != nil {
			return err
		}
	}
	return safefs.Sync([]string{to + ".pack", to + ".idx"})
}

// extractPruned copies the files that a folder of objects had at the start of a run, and has no longer.
func (o *Overlay) extractPruned(id, objects, to string) (err error) {
	store := snapshot.Open(string(o.store))
	run, _ := store.Run(id)
	if run == nil {
		return nil
	}
	then := rebase(objects, o.Dir(), run.Dir)
	unreadable := store.Walk(run.Start, then, func(path string, e snapshot.Entry) {
		name := strings.TrimPrefix(path, then+"/")
		needed := slices.Contains([]string{"", ".pack", ".idx"}, filepath.Ext(name))
		gone := needed && git.IsNamedByContent("objects/"+name) && !o.access.Stat(objects+"/"+name).Exists()
		if err != nil || !gone || !e.Stat().IsFile() || e.Object == "" || !store.Has(e.File) {
			return
		}
		if err = safefs.MkdirPrivate(filepath.Dir(to + "/" + name)); err == nil {
			err = store.Stream(e.File, func(content io.Reader) error {
				return safefs.Plain.Write(to+"/"+name, 0o600, content)
			})
		}
	})
	return errors.Join(err, unreadable)
}
