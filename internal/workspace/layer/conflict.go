package layer

import (
	"cmp"
	"path/filepath"
	"slices"
	"strconv"

	"sbx/internal/workspace/git"
	"sbx/internal/workspace/safefs"
	"sbx/internal/workspace/snapshot"
)

// What the tables hold for a path, other than the inode of a folder that is as the run found it.
const (
	noted = "1"
	// swapped is a folder that has taken the place of the one that the run found.
	swapped = "swapped"
)

// start returns what the host had at a path when the run began. It is not covered where there is no snapshot.
func (c *comparison) start(path string) (e snapshot.Entry, covered bool) {
	run := c.runs[c.baselineOf(path).run]
	if run == nil {
		return e, false
	}
	e, covered, err := c.snapshots.Lookup(run.Start, rebase(path, c.Dir(), run.Dir))
	return e, covered && err == nil
}

func inode(e safefs.Entry) string { return "#" + strconv.FormatUint(e.Inode, 10) }

// mayHaveMoved reports whether file times allow that a folder was renamed to its path after began. A later change in
// the folder hides the rename, which then shows only in its parent.
func mayHaveMoved(folder, parent safefs.Entry, began int64) bool {
	return folder.MovedSince(began) || folder.ChangedSince(began) && parent.ChangedSince(began)
}

// isSwapped reports whether the host's folder at path may be another one than the run found there.
func (c *comparison) isSwapped(path string, now, parent safefs.Entry) bool {
	if was, covered := c.start(path); covered {
		return !was.IsDir() || was.Inode != now.Inode
	}
	known := cmp.Or(c.about[c.key(folderKey, path)], c.seen[c.original(path)], noted)
	if known == noted {
		known = inode(now)
		if mayHaveMoved(now, parent, c.baselineOf(path).began) {
			known = swapped
		}
	}
	c.folders[path] = known
	return known != inode(now)
}

// add lists a difference, unless only the host has changed. in is the folder that has it.
func (c *comparison) add(change Change, in folder) {
	path, old := change.Path, change.Old
	// What a killed apply has done must not look like the user's work.
	begun := c.about[c.key(begunKey, path)] != ""
	was, covered := c.start(path)
	switch {
	case !covered:
		change.Conflict = c.changedByStamps(change, in, begun)
		c.uncovered = append(c.uncovered, len(c.changes))
	case !old.Exists():
		if was.HasContent() && was.IsAt(c.access, change.Held) {
			return
		}
		change.Conflict = was.Exists() && !begun
	case was.IsAt(c.access, path):
		// A file that is older than the run, and yet another one, has come with its folder.
		change.Conflict = in.swapped && !old.IsDir() && old.Inode != was.Inode &&
			!old.ChangedSince(c.baselineOf(path).began)
	case old.IsDir() && begun:
	case was.Exists() && was.IsDir() == old.IsDir() && was.IsAt(c.access, change.Held):
		return
	default:
		change.Conflict = true
		if (!was.Exists() || !in.swapped && was.Stat().IsFile()) && old.IsFile() && change.New.IsFile() {
			c.mergeable[path] = was.File
		}
	}
	c.changes = append(c.changes, change)
}

func (c *comparison) changedByStamps(change Change, in folder, begun bool) bool {
	switch old, began := change.Old, c.baselineOf(change.Path).began; {
	case old.IsDir():
		return !begun && (in.swapped || old.MovedSince(began) || c.isSwapped(change.Path, old, in.host))
	case old.Exists():
		return in.swapped || old.ChangedSince(began) || old.Unknown()
	}
	return c.seen[c.original(change.Path)] != "" && !begun
}

// findDeletedOnHost finds a file outside the snapshot that the user deleted before Survey saw it. overlayfs marks a
// copied-up file with its origin, but a file that the sandbox moved has that mark too. A move always deletes or
// replaces a host file, so the mark counts only if there is no such change.
func (c *comparison) findDeletedOnHost() {
	gone := func(change Change) bool {
		return change.Old.Exists() && !change.Old.IsDir() && !git.InGitDir(change.Path) && !c.copiedUp(change.Held)
	}
	if len(c.uncovered) == 0 || slices.ContainsFunc(c.changes, gone) {
		return
	}
	changed := map[string]bool{}
	for _, i := range c.uncovered {
		change := &c.changes[i]
		if change.Old.Exists() || c.about[c.key(begunKey, change.Path)] != "" || git.InGitDir(change.Path) {
			continue
		}
		if c.nearestFolderChanged(filepath.Dir(change.Path), changed) && c.copiedUp(change.Held) {
			change.Conflict = true
		}
	}
}

func (c *comparison) copiedUp(upper string) bool {
	_, found := c.access.Attribute(upper, originAttribute)
	return found
}

func (c *comparison) nearestFolderChanged(dir string, known map[string]bool) bool {
	changed, isKnown := known[dir]
	if !isKnown {
		entry := c.access.Stat(dir)
		changed = entry.ChangedSince(c.baselineOf(dir).began) ||
			!entry.Exists() && c.nearestFolderChanged(filepath.Dir(dir), known)
		known[dir] = changed
	}
	return changed
}
