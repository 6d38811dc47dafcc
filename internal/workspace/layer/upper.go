package layer

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"sbx/internal/host/atomicfile"
	"sbx/internal/workspace/safefs"
	"sbx/internal/workspace/snapshot"
)

// overlayfs marks a folder that hides the one below it, and an entry that it copied from there.
const (
	opaqueAttribute = "user.overlay.opaque"
	originAttribute = "user.overlay.origin"
)

// comparison compares an upper layer with the host as it is now, and as it was at the start of the run.
type comparison struct {
	*Overlay
	snapshots *snapshot.Store
	// runs has the snapshots of the layer's runs, by their ids. One that has none is nil.
	runs map[string]*snapshot.Run
	// seen has the paths of the layer that the host had at some time during the run.
	seen    safefs.Table
	changes []Change
	// uncovered has the indexes of the changes of which the snapshot says nothing.
	uncovered []int
	// mergeable has the start's version of each file that both sides have edited. It is zero if both have added it.
	mergeable map[string]snapshot.File
}

// folder is a pair of folders that are being compared.
type folder struct {
	path, upper string
	host        safefs.Entry
	// opaque says that the layer hides the host's files.
	opaque bool
	// swapped says that the host's folder, or one above it, may not be the one that the sandbox saw.
	swapped bool
}

// Changes implements Layer. Where both sides have changed a file or a repository, it lists the result of the merge.
func (o *Overlay) Changes() ([]Change, error) {
	c, err := o.compare()
	if err != nil {
		return nil, err
	}
	for _, r := range c.reconcileGit() {
		if err := r.merge(); err != nil {
			return nil, err
		}
	}
	c.mergeConfigs()
	err = c.mergeFiles()
	slices.SortStableFunc(c.changes, func(a, b Change) int { return strings.Compare(a.Path, b.Path) })
	return c.changes, err
}

// HasChanges is a quick form of Changes that runs no merge. In doubt, it says yes.
func (o *Overlay) HasChanges() (bool, error) {
	c, err := o.compare()
	if err != nil {
		return true, err
	}
	toMerge := c.reconcileGit()
	c.mergeConfigs()
	return len(toMerge)+len(c.changes) > 0, nil
}

func (o *Overlay) compare() (*comparison, error) {
	c := &comparison{
		Overlay: o, runs: map[string]*snapshot.Run{}, snapshots: snapshot.Open(string(o.store)),
		mergeable: map[string]snapshot.File{},
	}
	c.seen, _ = safefs.LoadTable(o.path("seen")) // without it, a file that the user deleted may come back
	for _, id := range o.store.RunsIn(o.ID) {
		c.runs[id], _ = c.snapshots.Run(id) // without it, file times tell what the user has changed
	}
	o.foreign = map[string]bool{}
	o.folders, o.gitDirs, o.Notes = map[string]string{}, nil, nil
	for i, source := range o.Sources() {
		number := strconv.Itoa(i)
		top := folder{path: source, upper: o.path(number, "upper"), host: safefs.Plain.Stat(source)}
		held := o.access.Stat(top.upper)
		if o.about["file:"+number] == "" && top.host.IsDir() && top.host.Perm()|0o700 != held.Perm() {
			c.add(Change{Path: source, Held: top.upper, Old: top.host, New: held}, folder{})
		}
		if o.about[identityKey+number] == "" { // otherwise Displaced tells
			top.swapped = c.isSwapped(source, top.host, safefs.Entry{})
		}
		if err := c.below(top); err != nil {
			return nil, err
		}
	}
	c.findDeletedOnHost()
	return c, nil
}

// below compares what is in a folder.
func (c *comparison) below(dir folder) error {
	names, err := c.access.Names(dir.upper)
	if dir.opaque {
		onHost, unreadable := c.access.Names(dir.path)
		names = slices.Compact(slices.Sorted(slices.Values(append(names, onHost...))))
		err = errors.Join(err, unreadable)
	}
	for _, name := range names {
		if err == nil && !atomicfile.IsTemp(name) {
			err = c.visit(dir, name)
		}
	}
	return err
}

func (c *comparison) visit(in folder, name string) error {
	path, upper := join(in.path, name), join(in.upper, name)
	var old safefs.Entry
	if in.host.IsDir() || in.host.Unknown() {
		old = c.access.Stat(path)
	}
	held := c.access.Stat(upper)
	stamp := c.about[c.key(settledKey, path)]
	settled := stamp != "" && stamp == held.Stamp()
	if isWhiteout(held) {
		held = safefs.Entry{}
	} else if held.Exists() && !held.Copyable() && !held.Unknown() {
		return nil // a socket, or a device that something other than the sandbox created
	}
	if !settled && (old.Kind() != held.Kind() || old.Exists() && !c.access.Same(path, upper)) {
		c.add(Change{Path: path, Held: upper, Old: old, New: held}, in)
	}
	if !held.IsDir() && (!old.IsDir() || settled) {
		return nil
	}
	next := folder{path: path, upper: upper, host: old, opaque: true}
	next.swapped = in.swapped || old.IsDir() && c.isSwapped(path, old, in.host)
	if held.IsDir() && !in.opaque {
		next.opaque = c.isOpaque(upper)
	}
	return c.below(next)
}

func (o *Overlay) isOpaque(upper string) bool {
	value, _ := o.access.Attribute(upper, opaqueAttribute)
	return value == "y"
}

func isWhiteout(entry safefs.Entry) bool { return entry.Kind() == unix.S_IFCHR && entry.Rdev == 0 }
