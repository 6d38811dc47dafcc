package monitor

import (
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
	if g.Level == rules.None && p.covers[c.path].Kind == "" {
		if root := p.coverOf(c.path); root != "" && c.by != earlier {
			p.refreshCopy(root, c.path) // an exception in a protected folder, which had no mount of its own
		}
		return
	}
	if !p.writable(c.path) || p.denied(c.path) {
		return
	}
	c = p.checkCover(c, g)
	root := p.coverOf(c.path)
	if p.phase >= running && g.Level != rules.None && !p.isHidden(c.path) && p.lock() {
		p.observe(c, g, root != "")
	}
	if root != "" && c.by != earlier {
		p.refreshCopy(root, c.path)
	}
}

// observe keeps the history of a path, and holds at once what must not wait for the end of the run.
func (p *project) observe(c change, g guarded, covered bool) {
	h := p.history.of(c.path)
	entry := p.access.Stat(c.path)
	stamp := fileStamp(entry)
	mine, claimed := h.Claims[p.plan.ID]
	if (!entry.Exists() || entry.IsDir()) && !claimed && !h.latest().Exists() {
		return
	}
	p.observed[c.path] = true
	if entry.IsFile() && p.phase == running && (!covered || entry.Linked) {
		p.watchFile(c.path)
	}
	sure := func(_ string, c claim) bool { return !c.Unsure }
	switch by := c.by; {
	case by == hostMetadata && claimed:
		mine.UsersMode = mine.UsersMode || mine.Stamp != stamp
		mine.Stamp = stamp
		h.Claims[p.plan.ID] = mine
	case mine.Stamp == stamp && (by == unknown || by == earlier || mine.Through && by == host):
	case by == unknown && h.latest().Is(p.access, c.path):
		// It may only be passing through this state, so how that compares with git's index says nothing.
		delete(h.Claims, p.plan.ID)
		if len(h.Versions) > 0 {
			h.Versions[len(h.Versions)-1].Stamp = stamp
		}
	case by.byUser() || by == unknown && p.copies.Applied(c.path):
		delete(h.Claims, p.plan.ID)
		anyone := func(_ string, c claim) bool { return by == earlier || !c.Unsure }
		if !h.claimed(p.plan.ID, stamp, anyone) {
			p.record(&h, c.path, g)
		}
	case by == unknown && h.claimed(p.plan.ID, stamp, sure):
	default:
		if by == sandbox {
			// A version that was read after this write began may include it.
			h.Versions = slices.DeleteFunc(h.Versions, func(v version) bool { return v.Seen >= p.since })
		}
		h.Claims[p.plan.ID] = claim{Stamp: stamp, Unsure: by == unknown}
	}
	p.history.put(c.path, h)
	mine, claimed = h.Claims[p.plan.ID]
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
			p.settle(c.path)
		}
	default:
		p.flag(c.path)
	}
}

// fileStamp is the stamp of a file. A folder counts as nothing, since only the files in it matter.
func fileStamp(entry safefs.Entry) string {
	if entry.IsDir() {
		entry = safefs.Entry{}
	}
	return entry.Stamp()
}

// isStrict reports whether a change is held even if it is staged. A new plan.RepoFile can only narrow a policy.
func (p *project) isStrict(g guarded, h pathHistory) bool {
	return g.Level > rules.Default && (!g.ByName || h.latest().Exists())
}

// unchanged reports whether what is at a path is the user's version, or is nothing that the user's tools would run.
func (p *project) unchanged(path string, g guarded, h pathHistory) bool {
	user := h.latest()
	if user.Exists() {
		return user.Is(p.access, path)
	}
	inSubfolder := !slices.Contains(p.rules.Found.Roots, filepath.Dir(path))
	entry := p.access.Stat(path)
	return isBlank(entry) || entry.IsDir() || !entry.Copyable() || g.ByName && inSubfolder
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

// record adds what is at a path to the user's versions.
func (p *project) record(h *pathHistory, path string, g guarded) {
	entry := p.access.Stat(path)
	last := h.latest()
	v := version{File: last.File, Stamp: fileStamp(entry), Seen: last.Seen}
	if v.Stamp != last.Stamp || entry.ChangedSince(last.Seen-int64(settleTime)) {
		var err error
		if v.File, err = p.history.objects.Save(p.access, path); err != nil {
			// Without the user's version, nothing could be put back.
			p.fail(p.cannotRecord(path, err))
			return
		}
	}
	if !g.inGit() && g.Level == rules.Default {
		p.compareWithIndex(&v, g.Root, path)
	}
	if v.File == last.File && len(h.Versions) > 0 {
		h.Versions[len(h.Versions)-1] = v
		return
	}
	v.Seen = time.Now().UnixNano()
	h.Versions = append(h.Versions, v)
	if len(h.Versions) > maxVersions {
		h.Versions = slices.Delete(h.Versions, 1, 2)
	}
}

func (p *project) compareWithIndex(v *version, root, path string) {
	indexed, _ := p.indexed(root, path)
	entry := p.access.Stat(path)
	v.Indexed = indexed.Object
	v.Clean = entry.Exists() && p.staged(root, path, path)
	v.Filtered = !v.Clean && entry.IsFile() && entry.Mtime == indexed.Mtime && entry.Size == int64(indexed.Size)
}

// noteIndexed follows a change of the index while the user's version is in place.
func (p *project) noteIndexed(path string) {
	h := p.history.of(path)
	g := p.protection(path)
	inPlace := len(h.Claims) == 0 && len(h.Versions) > 0 && h.latest().Stamp == p.access.Stat(path).Stamp()
	// In a private copy, the index may have changed because the sandbox has another version there.
	if inPlace && g.Level == rules.Default && (p.coverOf(path) == "" || p.staged(g.Root, path, path)) {
		p.compareWithIndex(&h.Versions[len(h.Versions)-1], g.Root, path)
		p.history.put(path, h)
	}
}
