package monitor

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"sbx/internal/host/paths"
	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/workspace/git"
	"sbx/internal/workspace/layer"
	"sbx/internal/workspace/rules"
	"sbx/internal/workspace/safefs"
	"sbx/internal/workspace/snapshot"
)

// The origins of this package's mounts.
var originHide, originProtect = plan.OriginHide, plan.OriginProtect

// planned adds covers to a plan.
type planned struct{ plan *plan.Plan }

func (m planned) Keep(cover plan.Mount) error {
	if i := slices.IndexFunc(m.plan.Mounts, sameCover(cover)); i >= 0 {
		m.plan.Mounts[i] = cover
		return nil
	}
	if len(m.plan.Mounts) >= plan.MaxMounts-spareMounts {
		return plan.ErrTooManyCovers
	}
	m.plan.Mounts = append(m.plan.Mounts, cover)
	return nil
}

// spareMounts leaves room in a plan for what is added after the covers.
const spareMounts = 16

// Retarget has nothing to follow, because a cover that is only planned does not move.
func (m planned) Retarget(cover plan.Mount, _ string) { m.Forget(cover) }

func (m planned) Forget(cover plan.Mount) {
	m.plan.Mounts = slices.DeleteFunc(m.plan.Mounts, sameCover(cover))
}

func (m planned) Release(cover plan.Mount) error {
	m.Forget(cover)
	return nil
}

// Options says how to prepare a plan.
type Options struct {
	// DryRun creates nothing.
	DryRun bool
	// Progress, if set, is told how a slow snapshot is getting on.
	Progress snapshot.Progress
	// Backend is empty if it is not known.
	Backend string
	// Resume names the layer in which a run under --review continues.
	Resume string
	// OverBus says that this process exits before the sandbox starts.
	OverBus bool
}

// Prepare takes the run's first snapshot, adds the mounts that hide secrets and hold back changes to its plan, and
// returns notes for the user.
func Prepare(p *plan.Plan, places paths.User, options Options) (notes []string, err error) {
	isWhole := func(pattern string) bool { return filepath.Clean(pattern) == "." }
	patterns := slices.Concat(p.Guard.Hide, p.Guard.AlwaysHide, p.Guard.Protect, p.Guard.AlwaysProtect)
	if slices.ContainsFunc(patterns, isWhole) {
		return nil, fail.New(fail.InvalidPolicy, "hide and protect cannot name the whole project").
			WithHint("to hold every change, start with --review")
	}
	store := layer.StoreOf(places, p.Project.Key)
	phase, running := dryRun, 0
	if !options.DryRun {
		phase = planning
		if _, err := store.Make("runs"); err != nil {
			return nil, fmt.Errorf("cannot make the folder for held changes: %w", err)
		}
		if err := reclaimForStart(p, places); err != nil {
			return nil, err
		}
		notes, running = Recover(store)
	}
	var resumed *layer.Overlay
	if options.Resume != "" && !options.DryRun {
		if resumed, err = openToResume(store, options.Resume, p.Project.Dir, options.Backend); err != nil {
			return nil, err
		}
		defer resumed.Close()
	}
	var first *firstSnapshot
	if p.Snapshot && !options.DryRun {
		if first, err = takeFirstSnapshot(p, places, options.Progress); err != nil {
			return nil, err
		}
		defer first.close()
	}
	p.Guard.Writable = append(p.Guard.Writable, string(store))
	p.Guard.Found = plan.Found{Store: string(store), Began: safefs.Now(), Roots: rootsOf(p, store)}
	p.Guard.Found.Resumes = options.Resume
	files := newProject(p, rules.New(p.Project.Dir, p.Guard), phase, planned{p})
	defer files.closeTrackers()
	if err = files.start(); err == nil {
		err = files.finishPlan(resumed, options)
	}
	if err == nil && first != nil {
		files.rules.Found.Hidden = sortedKeys(files.secrets.hidden)
		err = first.save(files.rules, running+len(files.others()) > 0)
	}
	if err != nil {
		if files.lock() {
			files.returnBorrowed()
		}
		files.endBatch()
		return nil, err
	}
	if phase == planning && running == 0 {
		files.dropShown()
	}
	if p.Review {
		notes = append(notes, foreignNotes(p, first, options.Backend)...)
	}
	return slices.Concat(notes, files.startNotes(), files.exposedNotes()), nil
}

// rootsOf lists the host's folders that a plan can write, the project first.
func rootsOf(p *plan.Plan, store layer.Store) []string {
	roots := []string{p.Project.Dir}
	for _, m := range p.Mounts {
		isRoot := reachesHost(m, store) && m.Source == m.Target && safefs.Plain.Stat(m.Source).IsDir()
		if isRoot && !slices.Contains(roots, m.Source) {
			roots = append(roots, m.Source)
		}
	}
	return roots
}

// reachesHost reports whether a mount is writable and is not part of sbx's own state for this project.
func reachesHost(m plan.Mount, store layer.Store) bool {
	return m.Kind == plan.Write && !m.IsMonitors() && !plan.Under(m.Source, filepath.Dir(string(store)))
}

// start examines everything as it is before the run.
func (p *project) start() error {
	const tries, pause = 20, 50 * time.Millisecond
	moved := p.findMovedSecrets()
	for try := 1; try < tries && errors.As(p.fatal, new(errLostSecret)); try++ {
		p.fatal = nil
		p.endBatch() // so that the other run's monitor can say where the file is
		time.Sleep(pause)
		moved = p.findMovedSecrets()
	}
	p.loadScanCache()
	p.scanner.first = true
	p.coverOrphans()
	if top := git.Top(p.rules.Dir); top != "" {
		p.shieldOtherCheckouts(top)
		moved = append(moved, p.noticeCheckout(top, earlier)...)
	}
	// The monitor knows files by their paths on the host, so the sandbox must not move a writable folder.
	for _, root := range p.rules.Found.Roots {
		p.pinParents(root+"/x", originProtect, "")
	}
	// Nor may it move another file to where the next start reads a secret.
	for _, path := range p.rules.SecretFiles {
		p.pinParents(path, originHide, "")
	}
	for _, path := range p.history.keys(pathKey) {
		if p.phase == running && !p.access.Stat(path).Exists() {
			moved = append(moved, change{path: path, by: earlier}) // it has been removed since the last run
		}
	}
	p.examine(append(moved, p.scanRoots(earlier)...))
	p.scanner.first = false
	p.firstRules = *p.rules
	p.saveScanCache()
	clear(p.repos.parsed)
	if p.repos.cacheChanged {
		_ = p.repos.cache.Save(p.store.Path("indexes")) // a cache may be lost
	}
	p.repos.cache = safefs.Table{}
	p.endBatch()
	return p.fatal
}

func (p *project) finishPlan(resumed *layer.Overlay, options Options) error {
	// Drop the policy's mounts from inside a hidden folder, which would otherwise lie on top of the mask.
	p.plan.Mounts = slices.DeleteFunc(p.plan.Mounts, func(m plan.Mount) bool {
		shows := m.Kind == plan.Copy && m.Source != "" || m.Source == m.Target
		return shows && p.isHidden(filepath.Dir(m.Source))
	})
	found := &p.rules.Found
	for _, m := range p.given {
		if m.Kind == plan.Redirect {
			found.Links = append(found.Links, m.Target)
		}
	}
	found.GitDirs = slices.DeleteFunc(sortedKeys(p.repos.covered), func(dir string) bool {
		return !p.repos.covered[dir] || !safefs.Plain.Stat(dir).IsDir()
	})
	p.plan.Guard.Found = *found
	var err error
	if resumed != nil {
		err = p.resumeLayer(resumed, options)
	} else if p.plan.Review {
		err = p.addLayer(options.Backend)
	}
	if len(p.secrets.also) > 0 && p.lock() {
		for path, level := range p.secrets.also {
			p.history.noteContent(p.access, path, level)
		}
		p.endBatch()
	}
	plan.SortMounts(p.plan.Mounts)
	return err
}
