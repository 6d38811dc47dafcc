package monitor

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"sbx/internal/workspace/safefs"
)

// batch is the events of one read, sorted by what they concern.
type batch struct {
	changes []change
	// inCopies holds, by author, the host's paths for the files that changed in private copies.
	inCopies map[author][]string
	// configs holds the git configurations that must be merged with their copies.
	configs map[string]author
	// remounts holds the paths at or below which a mount may have gone.
	remounts []string
}

// handle acts on events and on postponed changes. It reports whether any concerned a hidden or protected path.
func (m *Monitor) handle(events []event, attributed bool) (mattered bool) {
	p := m.files
	b := batch{inCopies: map[author][]string{}, configs: map[string]author{}}
	b.changes = slices.Collect(maps.Values(p.postponed))
	clear(p.postponed)
	for _, e := range events {
		m.sort(&b, e, attributed)
	}
	p.examine(b.changes)
	for _, path := range b.remounts {
		m.remount(path)
	}
	for by, paths := range b.inCopies {
		p.checkCopies(paths, by)
	}
	p.checkRestaged()
	for path, by := range b.configs {
		held := p.covers[path].config && p.mergeConfig(path)
		if held && !by.byUser() && p.copies.ConfigEditedSince(path, p.rules.Found.Began) {
			p.flag(path)
		}
	}
	maps.DeleteFunc(p.waiting, func(path string, _ time.Time) bool { return p.postponed[path].path == "" })
	mattered = p.copies != nil || len(b.remounts) > 0
	p.endBatch()
	return mattered
}

// sort adds an event to a batch, and watches new folders.
func (m *Monitor) sort(b *batch, e event, attributed bool) {
	p := m.files
	if e.isFolder() && e.changesName() {
		m.watcher.forget(e)
	}
	if e.changesName() && (m.aboveCovers[e.path] || p.pinned[e.path] || p.covers[e.path].Kind != "") {
		b.remounts = append(b.remounts, e.path)
	}
	if e.isMove() && (e.isFolder() || p.hasSecretName(e.path)) {
		m.renames++
	}
	by, counts := m.authorOf(e, attributed)
	if e.changesFolder() && m.run != nil && (e.path == "" || p.rules.InRoots(e.path)) {
		b.changes = append(b.changes, p.revisit(cmp.Or(e.path, "/"), by)...)
	}
	copied, inCopy := strings.CutPrefix(e.path, p.store.CopyOf(""))
	switch config := p.repos.configs[filepath.Dir(e.path)]; {
	case e.mask&unix.FAN_MOVE_SELF != 0:
		m.checkRoots()
	case !counts || e.isFolder() && !e.changesName() || m.run == nil || e.path == "":
	case config != "":
		b.configs[config] = max(b.configs[config], by)
	case inCopy && e.isFolder():
		b.inCopies[by] = append(b.inCopies[by], p.watchCopy(copied)...)
		for _, c := range p.known(copied, by) {
			b.inCopies[by] = append(b.inCopies[by], c.path)
		}
	case inCopy:
		b.inCopies[by] = append(b.inCopies[by], copied)
	case !p.rules.InRoots(e.path):
	case e.isFolder():
		b.changes = append(b.changes, p.scan(e.path, by)...)
		if e.isMove() {
			b.changes = append(b.changes, p.known(e.path, by)...)
		}
	default:
		b.changes = append(b.changes, change{path: e.path, by: by})
		if locked, isLock := strings.CutSuffix(e.path, ".lock"); isLock && p.covers[locked].config {
			b.configs[locked] = max(b.configs[locked], earlier) // a merge may have found it locked
		}
	}
}

// authorOf returns who caused an event, and false for an event that says nothing.
func (m *Monitor) authorOf(e event, attributed bool) (author, bool) {
	switch {
	case attributed && (e.inside || e.mask&unix.FAN_MODIFY != 0 && m.files.isRelayed(e.path)):
		return sandbox, true
	case e.mask == unix.FAN_ATTRIB && safefs.Plain.Stat(e.path).Unreadable():
		return unknown, false // reading such a file causes this event, so acting on it would never end
	case !attributed && !m.files.plan.Review: // under --review the sandbox writes only to its layer
		return unknown, true
	case e.changesName() || e.mask&unix.FAN_MODIFY != 0:
		return host, true
	}
	// A sandbox can have the kernel close a file for it, so a close does not show that the host wrote.
	return hostMetadata, e.mask&unix.FAN_ATTRIB != 0
}
