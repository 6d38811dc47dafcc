package monitor

import (
	"maps"
	"path/filepath"
	"slices"
	"time"

	"sbx/internal/workspace/rules"
	"sbx/internal/workspace/safefs"
)

// guarded is how a path is protected. For one of git's own files, it also has the git folder and the name in that.
type guarded struct {
	rules.Protection
	gitDir, name string
}

func (g guarded) inGit() bool { return g.name != "" }

// checkProtected acts on a change to the host's side of a protected path.
func (p *project) checkProtected(c change) {
	if p.plan.Review {
		return
	}
	g := p.protection(c.path)
	if p.cannotCheck(c, g) {
		return
	}
	if g.Level == rules.None && p.covers[c.path].Kind == "" {
		if root := p.coverOf(c.path); root != "" && c.by != earlier {
			p.refreshCopy(root, c.path) // an exception in a protected folder, which had no mount of its own
		}
		return
	}
	if !p.writable(c.path) || p.denied(c.path) {
		return
	}
	if c.by == earlier && !p.scanner.first && !p.onlyNowProtected(c.path, g) {
		c.by = unknown
	}
	c = p.checkCover(c, g)
	root := p.coverOf(c.path)
	hidden := p.hiddenBy(c.path)
	if p.phase >= running && g.Level != rules.None && (hidden == nil || hidden.planted) && p.lock() {
		p.observe(c, g, root != "")
	}
	if root != "" && c.by != earlier {
		p.refreshCopy(root, c.path)
	}
}

// onlyNowProtected reports whether a file that a scan finds during the run can be taken for the user's, as at the
// start. Otherwise a new symlink would pass the sandbox's changes off as old.
func (p *project) onlyNowProtected(path string, g guarded) bool {
	entry := p.access.Stat(path)
	before := g.inGit() || p.observed[path] || p.firstRules.Protected(path).Level != rules.None
	return !entry.IsDir() && (!before || !entry.ChangedSince(p.rules.Found.Began))
}

// observe keeps the history of a path, and holds at once what must not wait for the end of the run.
func (p *project) observe(c change, g guarded, covered bool) {
	h := p.history.of(c.path)
	entry := p.access.Stat(c.path)
	if (!entry.Exists() || entry.IsDir()) && len(h.Claims) == 0 && !h.latest().Exists() {
		return
	}
	p.observed[c.path] = true
	p.linked[c.path] = p.linked[c.path] || entry.Linked
	if entry.IsFile() && p.phase == running && (!covered || entry.Linked) {
		p.watchFile(c.path)
	}
	p.followOpen(c, h, entry)
	p.attribute(&h, c, g, entry)
	p.history.put(c.path, h)
	mine, claimed := h.Claims[p.plan.ID]
	if !claimed || mine.Through {
		return
	}
	switch {
	case g.inGit():
		p.neutralize(c, g)
	case p.unchanged(c.path, g, h):
	case !mine.Unsure && (covered || p.isStrict(g, h)) && p.phase == running:
		p.flag(c.path)
		if !p.inUse(c) {
			p.settle([]string{c.path})
		}
	default:
		p.flag(c.path)
	}
}

// attribute enters what is at a path into its history, as the user's version or as this sandbox's.
func (p *project) attribute(h *pathHistory, c change, g guarded, entry safefs.Entry) {
	stamp := claimStamp(entry)
	mine, claimed := h.Claims[p.plan.ID]
	if c.by == earlier && !claimed {
		for _, run := range slices.Sorted(maps.Keys(h.Claims)) {
			if h.Claims[run].Stamp == stamp {
				h.share(h.newest(run)) // another run has the user's version of what its sandbox wrote
				return
			}
		}
	}
	anothers := h.claimed(p.plan.ID, stamp, func(_ string, c claim) bool { return !c.Unsure })
	switch by := c.by; {
	case by == hostMetadata && claimed:
		mine.UsersMode = mine.UsersMode || mine.Stamp != stamp
		mine.Stamp = stamp
		h.Claims[p.plan.ID] = mine
	case mine.Stamp == stamp && (by == unknown || by == earlier || mine.Through && by == host):
	case by == unknown && h.latest().isAt(p.access, c.path):
		// It may only be passing through this state, so how that compares with git's index says nothing.
		delete(h.Claims, p.plan.ID)
		if i := h.newest(p.plan.ID); i >= 0 {
			h.Versions[i].Stamp = fileStamp(entry)
		}
	case by.byUser() || by == unknown && p.copies.Applied(c.path):
		delete(h.Claims, p.plan.ID)
		if !anothers {
			p.record(h, c.path, g)
		}
	case by == unknown && anothers:
	default:
		if by == sandbox {
			// A version that was read after this write began may include it.
			h.Versions = slices.DeleteFunc(h.Versions, func(v version) bool { return v.Seen >= p.since })
		}
		h.Claims[p.plan.ID] = claim{Stamp: stamp, Unsure: by == unknown}
	}
}

// fileStamp is the stamp of a file. A folder counts as nothing, since only the files in it matter.
func fileStamp(entry safefs.Entry) string {
	if entry.IsDir() {
		entry = safefs.Entry{}
	}
	return entry.Stamp()
}

// claimStamp leaves out the ctime, which also changes with the file's other hard links.
func claimStamp(entry safefs.Entry) string {
	entry.Ctime = 0
	return fileStamp(entry)
}

// isStrict reports whether a change is held even if it is staged. A new plan.RepoFile can only narrow a policy.
func (p *project) isStrict(g guarded, h pathHistory) bool {
	return g.Level > rules.Default && (!g.ByName || h.latest().Exists())
}

// unchanged reports whether what is at a path is the user's version, or is nothing that the user's tools would run.
func (p *project) unchanged(path string, g guarded, h pathHistory) bool {
	user := h.latest()
	if p.comesWithCheckout(path, user) {
		return true
	}
	if user.Exists() {
		return user.isAt(p.access, path)
	}
	inSubfolder := !slices.Contains(p.rules.Found.Roots, filepath.Dir(path))
	entry := p.access.Stat(path)
	// A relayed file may still get its content after the run.
	return isBlank(entry) && !p.isRelayed(path) || entry.IsDir() || !entry.Copyable() || g.ByName && inSubfolder
}

// isBlank reports whether an entry is missing or an empty file. Agents with a sandbox of their own create such files
// as mount points.
func isBlank(entry safefs.Entry) bool {
	return !entry.Exists() || entry.IsFile() && entry.Size == 0 && !entry.Linked
}

// inUse postpones a change for a moment, so that a program can finish the file that it has just created.
func (p *project) inUse(c change) bool {
	const quiet, longest = 100 * time.Millisecond, time.Second
	recent := p.access.Stat(c.path).ChangedSince(time.Now().Add(-quiet).UnixNano())
	return recent && !p.hurried && p.postpone(c, longest)
}
