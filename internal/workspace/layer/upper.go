package layer

import (
	"errors"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"sbx/internal/host/atomicfile"
	"sbx/internal/workspace/git"
	"sbx/internal/workspace/safefs"
)

// overlayfs marks a folder that hides the one below it, and an entry that it copied from there.
const (
	opaqueAttribute = "user.overlay.opaque"
	originAttribute = "user.overlay.origin"
)

// comparison compares an upper layer with the host as it is now.
type comparison struct {
	*Overlay
	began int64
	// seen has the paths of the layer that the host had at some time during the run.
	seen    safefs.Table
	changes []Change
}

// Changes implements Layer.
func (o *Overlay) Changes() ([]Change, error) {
	seen, _ := safefs.LoadTable(o.path("seen")) // without it, a file that the user deleted comes back
	c := comparison{Overlay: o, began: o.about.Int("began"), seen: seen}
	for i, source := range o.Sources() {
		upper := o.path(strconv.Itoa(i), "upper")
		old, held := safefs.Plain.Stat(source), o.access.Stat(upper)
		if o.about["file:"+strconv.Itoa(i)] == "" && old.IsDir() && old.Perm()|0o700 != held.Perm() {
			c.add(source, upper, old, held)
		}
		if err := c.below(source, upper, false); err != nil {
			return nil, err
		}
	}
	c.findDeletedOnHost()
	slices.SortStableFunc(c.changes, func(a, b Change) int { return strings.Compare(a.Path, b.Path) })
	c.reconcileGit()
	return c.mergeConfigs(), nil
}

// below compares what is in a folder. With opaque, the layer hides the host's files there.
func (c *comparison) below(dir, upper string, opaque bool) error {
	names, err := c.access.Names(upper)
	if opaque {
		onHost, unreadable := c.access.Names(dir)
		names = slices.Compact(slices.Sorted(slices.Values(append(names, onHost...))))
		err = errors.Join(err, unreadable)
	}
	for _, name := range names {
		if err == nil && !atomicfile.IsTemp(name) {
			err = c.visit(join(dir, name), join(upper, name), opaque)
		}
	}
	return err
}

func (c *comparison) visit(path, upper string, opaque bool) error {
	old, held := c.access.Stat(path), c.access.Stat(upper)
	settled := c.about[settledKey+path] == held.Stamp()
	if isWhiteout(held) {
		held = safefs.Entry{}
	} else if held.Exists() && !held.Copyable() && !held.Unknown() {
		return nil // a socket, or a device that something other than the sandbox created
	}
	if !settled && (old.Kind() != held.Kind() || !c.access.Same(path, upper) && old.Exists()) {
		c.add(path, upper, old, held)
	}
	if held.IsDir() {
		value, _ := c.access.Attribute(upper, opaqueAttribute)
		return c.below(path, upper, opaque || value == "y")
	}
	if old.IsDir() && !settled {
		return c.below(path, upper, true)
	}
	return nil
}

func isWhiteout(entry safefs.Entry) bool { return entry.Kind() == unix.S_IFCHR && entry.Rdev == 0 }

func (c *comparison) add(path, upper string, old, held safefs.Entry) {
	change := Change{Path: path, Held: upper, Old: old, New: held}
	switch begun := c.about[begunKey+path] != ""; {
	case old.IsDir():
		change.Conflict = old.MovedSince(c.began) && !begun
	case old.Exists():
		change.Conflict = old.ChangedSince(c.began) || old.Unknown()
	default:
		change.Conflict = c.seen[path] != "" && !begun
	}
	c.changes = append(c.changes, change)
}

// findDeletedOnHost finds a file that the user deleted before Survey saw it. overlayfs marks a copied-up file with its
// origin, but a file that the sandbox moved has that mark too. A move always deletes or replaces a host file, so the
// mark counts only if there is no such change.
func (c *comparison) findDeletedOnHost() {
	gone := func(change Change) bool {
		return change.Old.Exists() && !change.Old.IsDir() && !c.copiedUp(change.Held) && !git.InGitDir(change.Path)
	}
	if slices.ContainsFunc(c.changes, gone) {
		return
	}
	for i, change := range c.changes {
		if change.Old.Exists() || c.about[begunKey+change.Path] != "" || git.InGitDir(change.Path) {
			continue
		}
		if c.copiedUp(change.Held) && c.nearestFolder(change.Path).ChangedSince(c.began) {
			c.changes[i].Conflict = true
		}
	}
}

func (c *comparison) copiedUp(upper string) bool {
	_, found := c.access.Attribute(upper, originAttribute)
	return found
}

func (c *comparison) nearestFolder(path string) safefs.Entry {
	if entry := c.access.Stat(filepath.Dir(path)); entry.Exists() {
		return entry
	}
	return c.nearestFolder(filepath.Dir(path))
}
