package layer

import (
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/workspace/safefs"
)

// Resumption describes a run that continues in a layer.
type Resumption struct {
	ID string
	// Began is the start time, from the clock of file times.
	Began int64
	// GitDirs lists the git folders that the host has.
	GitDirs []string
	// Handover says that this process exits before the run starts.
	Handover bool
}

// Resume readies the layer for another run. What has been applied or discarded leaves it, so that the run sees the
// host's files there. What is still held stays held, even if the run never starts.
//
// The caller must hold the Lock, and know that nothing else uses the layer.
func (o *Overlay) Resume(next Resumption) error {
	changes, err := o.Changes()
	discarded, unreadable := o.DiscardedPaths()
	if err := errors.Join(err, unreadable); err != nil {
		return err
	}
	gone, kept := Split(changes, discarded)
	repositories := o.heldRepositories(next.GitDirs, kept)
	for _, r := range repositories {
		if err := r.mustBeOnItsBranch(); err != nil {
			return err
		}
	}
	steps := []func() error{
		o.dropApplied,
		// If discarded files come back from the trash, they need their baselines.
		func() error { return o.pinBaselines(baseline{next.ID, next.Began}) },
		func() error { return o.dropDiscarded(discarded, gone) },
		func() error { return catchUp(repositories) },
		o.resetWork,
		o.forgetProgress,
		o.Save,
		func() error { return o.claim(next.ID, next.Handover) },
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func (o *Overlay) isSettled(path, upper string) bool {
	stamp := o.about[o.key(settledKey, path)]
	return stamp != "" && stamp == o.access.Stat(upper).Stamp()
}

// dropApplied leaves git's objects, which the host may prune although a ref that is still held needs them.
func (o *Overlay) dropApplied() (err error) {
	for key := range o.about {
		prefix, path, _ := strings.Cut(key, ":")
		if prefix += ":"; prefix != settledKey && prefix != resultKey {
			continue
		}
		path = o.Current(path)
		upper := o.Upper(path)
		held := o.access.Stat(upper)
		applied := o.isSettled(path, upper) || o.wasMerged(path)
		if applied && held.Exists() && !held.IsDir() && !o.isObject(path) {
			err = errors.Join(err, o.reveal(path))
		}
	}
	return err
}

func (o *Overlay) isObject(path string) bool {
	return slices.ContainsFunc(o.GitDirs(path), func(gitDir string) bool { return plan.Under(path, gitDir+"/objects") })
}

func (o *Overlay) dropDiscarded(named []string, gone []Change) error {
	for _, path := range named {
		if err := o.reveal(path); err != nil {
			return err
		}
	}
	for _, change := range slices.Backward(gone) {
		if change.New.IsDir() && !change.Old.Exists() {
			_ = o.access.Remove(change.Held) // it stays if it has anything that is not listed
		}
	}
	return o.access.RemoveAll(o.path("discarded"))
}

// resetWork removes what the last mount has left, with the mark by which overlayfs refuses to mount a volatile layer
// again.
func (o *Overlay) resetWork() (err error) {
	for i := range o.Sources() {
		if work := o.path(strconv.Itoa(i), "work"); o.about["file:"+strconv.Itoa(i)] == "" {
			err = errors.Join(err, o.access.RemoveAll(work), safefs.MkdirPrivate(work))
		}
	}
	return err
}

// forgetProgress drops the notes that would make the next run's changes look applied, or like conflicts.
func (o *Overlay) forgetProgress() error {
	hasLeft := func(original string) bool { return !o.access.Stat(o.Upper(o.Current(original))).Exists() }
	maps.DeleteFunc(o.about, func(key, _ string) bool {
		prefix, path, _ := strings.Cut(key, ":")
		switch prefix + ":" {
		case resultKey:
			return true
		case settledKey:
			return !o.isObject(o.Current(path)) && !strings.HasPrefix(o.about[key], refStamp(&Ref{}))
		case begunKey, folderKey:
			return hasLeft(path)
		}
		return false
	})
	seen, _ := safefs.LoadTable(o.path("seen")) // as in compare
	maps.DeleteFunc(seen, func(path, _ string) bool { return hasLeft(path) })
	return seen.Save(o.path("seen"))
}

// numberFor returns the number of the folder that holds the writes to a source, which is a new one unless an earlier
// run had the same source.
func (o *Overlay) numberFor(source string, isFile bool) (number string, known bool, err error) {
	number = strconv.Itoa(len(o.Sources()))
	for i, had := range o.Sources() {
		each := strconv.Itoa(i)
		hadFile := o.about["file:"+each] != ""
		names, _ := o.access.Names(o.path(each, "upper"))
		switch {
		case !isFile && !hadFile && had == source:
			return each, true, nil
		case isFile && hadFile && had == filepath.Dir(source) && slices.Contains(names, filepath.Base(source)):
			return each, true, nil
		case isFile && hadFile && had == filepath.Dir(source) && len(names) == 0:
			number = each
		case o.about[latestKey] == "":
		case slices.ContainsFunc(names, func(name string) bool { return o.overlaps(source, join(had, name), each) }):
			err = fail.New(fail.Failed, "the layer has changes to it under another writable path").
				WithHint("make the same paths writable as for the earlier run")
		}
	}
	return number, false, err
}

// overlaps reports whether an entry at the top of a numbered folder has anything at or below a source.
func (o *Overlay) overlaps(source, entry, number string) bool {
	if plan.Under(entry, source) {
		return true
	}
	inUpper := o.path(number, "upper", strings.TrimPrefix(source, filepath.Dir(entry)))
	return plan.Under(source, entry) && o.access.Stat(inUpper).Exists()
}
