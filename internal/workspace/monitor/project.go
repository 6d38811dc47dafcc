// Package monitor keeps a project's secrets hidden from a sandbox, and the sandbox's changes to protected paths away
// from the host. It runs as the user, outside the sandbox, and knows nothing of backends or the policy language.
//
// There is one mechanism. A change is a path and its author, and examine brings the mounts, the private copies and
// the history up to date with it. A start examines every path that a scan finds: the planner does so to fill in the
// plan, and the supervisor again once it watches the folders. After that, the changes come from fanotify.
package monitor

import (
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"sbx/internal/model/plan"
	"sbx/internal/workspace/layer"
	"sbx/internal/workspace/rules"
	"sbx/internal/workspace/safefs"
)

// author says who made a change.
type author int

const (
	// earlier is for what is there at the start.
	earlier author = iota
	// host is any process outside this sandbox, including another sandbox's.
	host
	// hostMetadata is a change by the host to a file's mode, times or links, and not to its content.
	hostMetadata
	sandbox
	// unknown is for the rootless backend, and for a scan that finds a change without an event.
	unknown
)

// byUser reports whether a change can be taken for the user's.
func (a author) byUser() bool { return a == earlier || a == host || a == hostMetadata }

// change says that a path may have changed.
type change struct {
	path string
	// by is the last author. hostToo is true if the host wrote as well, since the path was last examined.
	by      author
	hostToo bool
}

// phase says what a project may do.
type phase int

const (
	// dryRun only lists the mounts, and planning also makes the copies.
	dryRun phase = iota
	planning
	running
	// ended makes no mounts, and postpones nothing.
	ended
	// recovering is like ended for a run whose supervisor was killed. It acts only on what that had recorded.
	recovering
)

// Mounts makes the covers of one sandbox. Each is known by its target and origin.
type Mounts interface {
	// Keep makes a cover, or replaces it, and does nothing if it is in place.
	Keep(plan.Mount) error
	// Retarget follows a cover that has moved with its file.
	Retarget(cover plan.Mount, target string)
	// Forget gives up a cover whose target has gone, and Release unmounts that of a file.
	Forget(plan.Mount)
	Release(plan.Mount) error
}

// project is what is known about the files that one sandbox can reach.
type project struct {
	plan  *plan.Plan
	rules *rules.Rules
	// firstRules are the rules before a symlink or setting extended them during the run.
	firstRules rules.Rules
	store      layer.Store
	phase      phase
	mounts     Mounts
	// given holds the policy's own mounts.
	given []plan.Mount
	// watch and watchFile make sure that changes are reported, and onFlag reports a path to the user.
	watch, watchFile, onFlag func(path string)
	// addStashed is set while a running sandbox is being extended, and can get mounts at new targets.
	addStashed func(plan.Mount) error

	// access, copies and history last for one batch of changes. The last two are nil until they are needed.
	access  *safefs.Access
	copies  *layer.Copies
	history *history
	// since is a time before every change of the batch, in nanoseconds.
	since int64

	scanner scanner
	secrets secrets
	repos   repositories
	// covers holds the protected paths that have a private copy or are read-only, and everCovered those that had.
	covers      map[string]cover
	everCovered map[string]bool
	// lapsedAt says when each of those last lost its mount.
	lapsedAt map[string]time.Time
	pinned   map[string]bool
	// observed holds the protected paths that have a history.
	observed map[string]bool
	// linked holds those that have had another hard link.
	linked map[string]bool
	// openFiles holds those that the sandbox has changed or named while another program could write them.
	openFiles map[string]safefs.Identity
	// obscured holds the paths that could not be examined, because a container has shut a folder.
	obscured map[string]bool
	// postponed holds the changes to examine again shortly, and waiting says since when each has waited.
	postponed map[string]change
	waiting   map[string]time.Time
	// hurried is true while someone waits for the result.
	hurried bool

	report report
	// fatal says why the sandbox must not start, or must end.
	fatal error
}

func newProject(p *plan.Plan, r *rules.Rules, phase phase, mounts Mounts) *project {
	return &project{
		plan: p, rules: r, firstRules: *r, store: layer.Store(r.Found.Store), phase: phase, mounts: mounts,
		given: slices.DeleteFunc(slices.Clone(p.Mounts), plan.Mount.IsMonitors),
		watch: func(string) {}, watchFile: func(string) {}, onFlag: func(string) {}, access: safefs.Force(),
		scanner: scanner{skipped: map[string]bool{}}, secrets: newSecrets(), repos: newRepositories(),
		report: newReport(), covers: map[string]cover{}, everCovered: map[string]bool{}, pinned: map[string]bool{},
		observed: map[string]bool{}, linked: map[string]bool{}, lapsedAt: map[string]time.Time{},
		postponed: map[string]change{}, waiting: map[string]time.Time{}, obscured: map[string]bool{},
		openFiles: map[string]safefs.Identity{},
	}
}

// fail ends the sandbox, or keeps it from starting, if there is an error.
func (p *project) fail(err error) {
	if p.fatal == nil {
		p.fatal = err
	}
}

// lock opens the copies and the history, which all runs of the project share, until the end of the batch.
func (p *project) lock() bool {
	if p.copies == nil && p.phase != dryRun {
		var err error
		p.copies, err = layer.OpenCopies(p.store)
		p.fail(err)
	}
	if p.history == nil {
		p.history = loadHistory(p.store, p.plan.ID)
	}
	return p.copies != nil
}

// endBatch saves what has been learned, and releases the lock.
func (p *project) endBatch() {
	p.updateExcludes()
	p.access.Close()
	if p.copies != nil {
		maps.Copy(p.report.shelved, p.copies.Shelved)
		p.report.problem(errors.Join(p.history.save(), p.copies.Close()))
	}
	p.copies = nil
	p.history = nil
}

// scanRoots lists everything that can be hidden or protected.
func (p *project) scanRoots(by author) (found []change) {
	for _, root := range p.rules.Found.Roots {
		found = append(found, p.scan(root, by)...)
	}
	return found
}

// rescan finds the changes for which there was no event.
func (p *project) rescan() {
	if p.store == "" {
		return
	}
	if p.scanner.cache == nil {
		p.loadScanCache()
	}
	p.examine(append(p.scanRoots(unknown), p.known("/", unknown)...))
	for _, root := range sortedKeys(p.covers) {
		if p.covers[root].config {
			p.mergeConfig(root)
		} else if p.covers[root].Kind == plan.Write && p.coverOf(root) == root {
			p.checkCopies(p.watchCopy(root), unknown)
		}
	}
	p.checkRestaged()
}

// known lists the paths at or below a folder that are being tracked. They may have gone with it.
func (p *project) known(dir string, by author) (changes []change) {
	all := [][]string{
		slices.Collect(maps.Keys(p.observed)), slices.Collect(maps.Keys(p.covers)),
		slices.Collect(maps.Keys(p.secrets.hidden)), slices.Collect(maps.Keys(p.secrets.links)),
	}
	for _, path := range slices.Concat(all...) {
		if plan.Under(path, dir) {
			changes = append(changes, change{path: path, by: by})
		}
	}
	return changes
}

// examine acts on changes.
func (p *project) examine(changes []change) {
	changes = merge(changes)
	// Symlinks and repositories extend the rules, so they come first. Secrets must be known before anything is
	// copied, but can be covered only once the copies are mounted.
	for i := 0; i < len(changes); i++ {
		p.noteObscured(changes[i].path)
		changes = append(changes, p.followLink(changes[i])...)
		changes = append(changes, p.noticeRepository(changes[i])...)
	}
	changes = merge(changes)
	for _, c := range changes {
		p.decideSecret(c)
	}
	p.followStrays()
	for _, c := range changes {
		p.checkProtected(c)
	}
	p.coverSecrets()
}

// merge leaves one change for each path, with folders before what is in them.
func merge(changes []change) (merged []change) {
	slices.SortStableFunc(changes, func(a, b change) int { return strings.Compare(a.path, b.path) })
	for _, c := range changes {
		c.hostToo = c.hostToo || c.by == host
		last := len(merged) - 1
		if last < 0 || merged[last].path != c.path {
			merged = append(merged, c)
			continue
		}
		merged[last].hostToo = merged[last].hostToo || c.hostToo
		switch before := merged[last].by; {
		case c.by == host && (before == sandbox || before == unknown):
			// The kernel merges a process's later event into its earlier one, so the order does not say who was last.
			merged[last].by = unknown
		case c.by != hostMetadata && c.by != earlier:
			merged[last].by = c.by
		}
	}
	return merged
}

// postpone arranges for a change to be examined again, unless it has waited for as long as limit.
func (p *project) postpone(c change, limit time.Duration) bool {
	if _, found := p.waiting[c.path]; !found {
		p.waiting[c.path] = time.Now()
	}
	if p.phase != running || time.Since(p.waiting[c.path]) >= limit {
		return false
	}
	p.postponed[c.path] = c
	return true
}

// visible reports whether the sandbox sees the host's file at a path, if no cover is in the way.
func (p *project) visible(path string) bool {
	m := plan.MountAt(p.given, path)
	return m.Source == m.Target && (m.Kind == plan.Read || m.Kind == plan.Write || m.Kind == plan.Overlay)
}

func (p *project) writable(path string) bool {
	return p.visible(path) && plan.MountAt(p.given, path).Kind != plan.Read
}

// denied reports whether a ceiling denies a path. PID 1 masks it by name, and would not recognize a copy.
func (p *project) denied(path string) bool { return plan.UnderAny(path, p.plan.Bounds.Deny) }

// mount makes a cover. pattern is what asks for it.
func (p *project) mount(m plan.Mount, pattern string) {
	if p.phase > running {
		return
	}
	m.Keep = true
	if err := p.mounts.Keep(m); err != nil {
		p.fail(p.cannotCover(m, pattern, err))
	}
}

// pinParents keeps the sandbox from renaming a folder above path, and then creating the path again.
func (p *project) pinParents(path string, origin plan.Origin, pattern string) {
	// overlayfs itself refuses to rename a folder that the host has.
	for dir := filepath.Dir(path); !p.plan.Review && dir != "/"; dir = filepath.Dir(dir) {
		if !p.pinned[dir] && p.writable(dir) && plan.MountAt(p.given, dir).Target != dir && p.coverOf(dir) != dir {
			p.pinned[dir] = true
			p.mount(plan.Mount{Kind: plan.Pin, Target: dir, Origin: origin}, pattern)
		}
	}
}
