package monitor

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/model/text"
	"sbx/internal/workspace/layer"
	"sbx/internal/workspace/rules"
	"sbx/internal/workspace/safefs"
	"sbx/internal/workspace/snapshot"
)

// Extension is a change to the mounts of a running sandbox, which sees nothing of it before Show.
type Extension interface {
	// Stage makes the new mounts. From then on, their covers are made in them.
	Stage() error
	// Reopen stages the folder that lies below a cover, and AddStashed mounts a private copy at a new target.
	Reopen(cover plan.Mount) error
	AddStashed(plan.Mount) error
	Show() error
	End(shown bool) error
}

// Extend gives the sandbox more files, or other patterns. Whatever is new to it is recorded, examined and covered as
// at a start, and only then shown. denied holds the real paths that a ceiling denies now.
func (m *Monitor) Extend(change *plan.FileChange, denied []string, mounts Extension) error {
	m.mutex.Lock()
	next := *m.files.plan
	guard := change.Guard
	guard.Found = m.files.rules.Found
	excludes := plan.MountAt(m.files.given, guard.Excludes)
	m.mutex.Unlock()
	next.Mounts = slices.DeleteFunc(slices.Clone(change.Mounts), plan.Mount.IsMonitors)
	for i, now := range next.Mounts {
		if now.Target == guard.Excludes && now.Data == nil { // a backend does not keep the content of files
			next.Mounts[i] = excludes
		}
	}
	// The monitor leaves denied paths to their masks. A newer deny has one only in what is added.
	var unmasked []string
	for _, path := range denied {
		holds := func(m plan.Mount) bool { return m.IsMirror() && plan.Under(path, m.Source) }
		switch {
		case slices.Contains(next.Bounds.Deny, path):
		case slices.ContainsFunc(change.Added, holds):
			next.Bounds.Deny = append(slices.Clip(next.Bounds.Deny), path)
		default:
			unmasked = append(unmasked, path)
		}
	}
	store := m.files.store
	for _, root := range rootsOf(&next, store) {
		if !next.Review && !slices.Contains(guard.Found.Roots, root) {
			guard.Found.Roots = append(slices.Clip(guard.Found.Roots), root)
		}
	}
	// This can take long, so the project stays watched meanwhile.
	recorded, err := extendSnapshot(&next, change.Added, store)
	if err != nil {
		return err
	}
	defer recorded.close()

	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.stopped {
		return fmt.Errorf("the sandbox %s has ended", next.ID)
	}
	m.stepOrAbort()
	defer m.interrupt()
	if err := m.files.refuseRevealing(rules.New(next.Project.Dir, guard), unmasked); err != nil {
		return err
	}
	return m.extend(&next, guard, mounts, recorded)
}

func (m *Monitor) extend(next *plan.Plan, guard plan.Guard, mounts Extension, recorded *firstSnapshot) (err error) {
	p := m.files
	defer p.endBatch()
	before := *p
	oldRules, oldDeny := *p.rules, p.plan.Bounds.Deny
	before.rules = &oldRules
	defer func() {
		p.fail(mounts.End(err == nil))
		if err != nil {
			p.plan.Bounds.Deny = oldDeny
			m.retract(&before, recorded)
		}
		m.watchCovers("/")
	}()
	if err := mounts.Stage(); err != nil {
		return err
	}
	p.given = next.Mounts
	p.plan.Bounds.Deny = next.Bounds.Deny
	p.rules.Replace(guard)
	revealed := p.examineNew(&before, mounts)
	p.refuseHidden(&before)
	if err, p.fatal = p.fatal, nil; err != nil {
		return err
	}
	if err := m.saveRules(recorded); err != nil {
		return err
	}
	if err := mounts.Show(); err != nil {
		return err
	}
	p.firstRules.Replace(guard)
	m.trackRoots()
	p.uncover(revealed)
	return nil
}

// examineNew is start for what the sandbox could not reach before, or under other rules. Everything else may be the
// sandbox's work by now. It returns the hidden paths that are to be revealed.
func (p *project) examineNew(before *project, mounts Extension) (revealed []string) {
	p.lock()
	p.scanner.first, p.addStashed = true, mounts.AddStashed
	defer func() { p.scanner.first, p.addStashed = false, nil }()
	revealed, changes := p.reveal(mounts)
	for _, root := range p.rules.Found.Roots {
		isNew := !slices.Contains(before.rules.Found.Roots, root)
		if isNew {
			p.forgetPins(root, before)
		}
		p.pinParents(root+"/x", originProtect, "")
		if !isNew && !p.rules.Narrows(before.rules) {
			continue
		}
		for _, c := range p.scan(root, earlier) {
			wasProtected := before.rules.Protected(c.path).Level != rules.None || p.observed[c.path]
			switch {
			case !before.writable(c.path), !wasProtected && p.rules.Protected(c.path).Level != rules.None:
				changes = append(changes, c)
			case p.hidesMore(before, c.path):
				p.followLink(c)
				p.decideSecret(c)
				if target, found := p.secrets.links[c.path]; found {
					p.decideSecret(change{path: target, by: earlier})
				}
			}
		}
	}
	for _, path := range p.rules.SecretFiles {
		p.pinParents(path, originHide, "")
	}
	p.examine(slices.Concat(changes, p.newFiles(before), p.namedInNew(before)))
	for _, m := range p.given {
		if p.writable(m.Target) && !before.writable(m.Target) && p.coverOf(filepath.Dir(m.Target)) != "" {
			p.coverWritableBelow(m.Target)
		}
	}
	p.secrets.stale = true
	return revealed
}

// newFiles returns the single files that have become writable in a root. Without a history, a protected one would pass
// for the sandbox's own, and be removed when the run ends.
func (p *project) newFiles(before *project) (changes []change) {
	for _, m := range p.given {
		isNew := p.writable(m.Target) && !before.writable(m.Target)
		if isNew && p.rules.InRoots(m.Target) && !slices.Contains(p.rules.Found.Roots, m.Target) {
			changes = append(changes, p.scanAlong(m.Target, earlier)...)
		}
	}
	return changes
}

// namedInNew extends the rules to the newly writable paths that the older folders' symlinks and git configuration
// lead to, and returns what must be examined there.
func (p *project) namedInNew(before *project) (changes []change) {
	isNew := func(path string) bool { return p.writable(path) && !before.writable(path) }
	if !slices.ContainsFunc(p.given, func(m plan.Mount) bool { return isNew(m.Target) }) {
		return nil
	}
	defer clear(p.repos.parsed)
	for _, root := range before.rules.Found.Roots {
		for _, c := range p.scan(root, earlier) {
			if target, _ := resolve(c.path); target != c.path && isNew(target) {
				changes = append(changes, p.followLink(c)...)
			}
		}
	}
	for _, top := range sortedKeys(p.repos.tops) {
		changes = append(changes, p.protectConfigured(p.repos.tops[top], top)...)
	}
	// Whatever else turns up may be the sandbox's work, and must not pass for the user's.
	return slices.DeleteFunc(changes, func(c change) bool { return !isNew(c.path) })
}

// refuseRevealing fails if the next rules reveal a hidden path that is, holds or lies in a denied one.
func (p *project) refuseRevealing(next *rules.Rules, denied []string) error {
	for path := range p.secrets.hidden {
		overlaps := func(deny string) bool { return plan.Under(path, deny) || plan.Under(deny, path) }
		if next.Revealed(path) && slices.ContainsFunc(denied, overlaps) {
			return fail.New(fail.Denied, "revealing %s would show what a ceiling denies", text.Line(path)).
				WithHint("ask your administrator")
		}
	}
	return nil
}

// refuseHidden fails if a new mount would show something that is hidden.
func (p *project) refuseHidden(before *project) {
	for _, m := range p.given {
		if m.Source != "" && !m.IsCover() && p.isHidden(m.Source) && !slices.ContainsFunc(before.given, m.Same) {
			p.fail(fail.New(fail.Denied, "%s is hidden, or lies in a hidden folder", text.Line(m.Source)).
				WithHint("reveal it first"))
		}
	}
}

func (p *project) hidesMore(before *project, path string) bool {
	isDir := p.access.Stat(path).IsDir()
	was, _ := before.rules.Hidden(path, isDir)
	now, _ := p.rules.Hidden(path, isDir)
	return now > was
}

// forgetPins has the folders of a new root pinned again, if an extension that failed has left them marked.
func (p *project) forgetPins(root string, before *project) {
	maps.DeleteFunc(p.pinned, func(dir string, _ bool) bool { return plan.Under(dir, root) && !before.writable(dir) })
}

// reveal forgets the secrets that the rules no longer hide, and returns them with what must be examined there. The
// cover of a file stays until uncover.
func (p *project) reveal(mounts Extension) (revealed []string, changes []change) {
	for link, target := range p.secrets.links {
		if level, _ := p.rules.Hidden(link, false); level == rules.None && p.rules.Revealed(link) {
			delete(p.secrets.links, link)
			if !p.isLinkTarget(target) {
				delete(p.secrets.also, target)
				p.rules.ForgetHiddenTarget(target)
			}
		}
	}
	for _, path := range sortedKeys(p.secrets.hidden) {
		s := p.secrets.hidden[path]
		isDir := s.Stat().IsDir()
		if level, _ := p.hiddenAs(path, isDir); level != rules.None {
			continue
		}
		p.forgetSecret(path)
		s.Close()
		revealed = append(revealed, path)
		if isDir {
			if err := mounts.Reopen(hideCover(path)); err != nil {
				p.fail(fmt.Errorf("cannot reveal %s: %w", path, err))
			}
		}
		for _, c := range p.scan(path, earlier) {
			if p.observed[c.path] && s.planted {
				c.by = unknown
			}
			changes = append(changes, c)
		}
	}
	return revealed, changes
}

func (p *project) uncover(revealed []string) {
	for _, path := range revealed {
		if p.isHidden(path) {
			continue
		}
		p.report.problem(p.mounts.Release(hideCover(path)))
		if root := p.coverOf(filepath.Dir(path)); root != "" {
			p.refreshCopy(root, path)
		}
		delete(p.report.hidden, path)
	}
}

// retract goes back to the rules from before an extension that has failed.
func (m *Monitor) retract(before *project, recorded *firstSnapshot) {
	p := m.files
	failed := *p.rules
	*p.rules, p.given = *before.rules, before.given
	outside := func(path string) bool { return !p.writable(path) && failed.InRoots(path) && !p.rules.InRoots(path) }
	for path, s := range p.secrets.hidden {
		if outside(path) {
			p.forgetSecret(path)
			s.Close()
		}
	}
	maps.DeleteFunc(p.covers, func(path string, _ cover) bool { return outside(path) })
	maps.DeleteFunc(p.observed, func(path string, _ bool) bool { return outside(path) })
	maps.DeleteFunc(p.repos.tops, func(top, _ string) bool { return outside(top) })
	maps.DeleteFunc(p.repos.configs, func(_, config string) bool { return outside(config) })
	for _, c := range p.scanRoots(host) {
		if level, _ := failed.Hidden(c.path, p.access.Stat(c.path).IsDir()); level == rules.None {
			p.decideSecret(change{path: c.path, by: earlier})
		}
	}
	p.coverSecrets()
	p.report.problem(m.saveRules(recorded.retracted()))
}

// saveRules keeps the rules for `changes`, `undo` and `apply`, and for whoever finishes the run if this process dies.
func (m *Monitor) saveRules(recorded *firstSnapshot) error {
	p := m.files
	err := m.run.saveMarker()
	if err == nil && recorded != nil {
		recorded.run.Rules = p.rulesAfter(recorded.run.Rules)
		err = recorded.store.Save(&recorded.run)
	}
	if err != nil || !p.plan.Review {
		return err
	}
	overlay, err := layer.OpenOverlay(p.store, p.plan.ID)
	if err != nil {
		return err
	}
	defer overlay.Close()
	if err := overlay.Lock(); err != nil {
		return err
	}
	overlay.Describe(RulesKey, p.rulesAfter(overlay.About(RulesKey)))
	return overlay.Save()
}

// rulesAfter encodes the present rules in place of stored ones. A path that was hidden stays so unless it is revealed.
func (p *project) rulesAfter(stored string) string {
	hidden := sortedKeys(p.secrets.hidden)
	if old, err := rules.Decode(stored); err == nil {
		hidden = append(hidden, slices.DeleteFunc(old.Found.Hidden, p.rules.Revealed)...)
	}
	slices.Sort(hidden)
	kept := *p.rules
	kept.Found.Hidden = slices.Compact(hidden)
	return kept.Encode()
}

// extendSnapshot adds the newly writable paths to the run's first snapshot, which it does not save yet. It returns
// nil for a run without snapshots.
func extendSnapshot(p *plan.Plan, added []plan.Mount, state layer.Store) (f *firstSnapshot, err error) {
	if !p.Snapshot {
		return nil, nil
	}
	var roots []string
	for _, m := range added {
		entry := safefs.Plain.Stat(m.Source)
		if reachesHost(m, state) && m.Source == m.Target && (entry.IsDir() || entry.IsFile()) {
			roots = append(roots, m.Source)
		}
	}
	f = &firstSnapshot{state: state, store: snapshot.Open(string(state))}
	if f.hold, err = f.store.Hold(); err == nil {
		f.before, err = f.store.Run(p.ID)
	}
	if err == nil {
		f.run, err = f.store.Extend(*f.before, roots, outOfReach(p))
	}
	if err != nil {
		return nil, f.failure(err)
	}
	return f, nil
}

// retracted returns the snapshot as it was before extendSnapshot.
func (f *firstSnapshot) retracted() *firstSnapshot {
	if f != nil {
		f.run = *f.before
	}
	return f
}
