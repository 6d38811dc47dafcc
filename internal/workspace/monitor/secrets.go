package monitor

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"sbx/internal/model/plan"
	"sbx/internal/model/text"
	"sbx/internal/workspace/dotenv"
	"sbx/internal/workspace/git"
	"sbx/internal/workspace/rules"
	"sbx/internal/workspace/safefs"
)

const (
	// maxSecretSize is the size of the largest file that is shown with placeholders.
	maxSecretSize = 1 << 20
	// checkoutTime is how long a file that git may be checking out stays visible, before its index says so.
	checkoutTime = 2 * time.Second
)

// secrets is the state of the hidden paths.
type secrets struct {
	hidden map[string]*secret
	// strays holds those that have left their paths and have not been hidden again yet, by the keys of their records.
	strays map[string]*secret
	// vacated says when a hidden file of the user's last left each path.
	vacated map[string]time.Time
	// also holds paths that no rule hides: the targets of hidden symlinks, and hidden files that were renamed.
	also map[string]rules.Level
	// links holds the target of each symlink that leads to a secret.
	links map[string]string
	// closed holds the folders that could not be searched at the start.
	closed map[string]bool
	// shut holds those of them that belong to a container.
	shut map[string]bool
	// due holds the paths whose covers must be made, and stale is true if git's ignore rules are out of date.
	due   map[string]bool
	stale bool
}

// secret is one hidden file or folder.
type secret struct {
	*safefs.Tracker
	level   rules.Level
	pattern string
	// tracked is true if git's index has it, and shown is then the copy of git's version.
	tracked bool
	shown   string
	// inTransit is true from a move of its folder until git's index has the new path.
	inTransit bool
	// away is true for a stray that the sandbox cannot reach.
	away bool
	// planted is true if the sandbox may have put it there before it was hidden.
	planted bool
}

func newSecrets() secrets {
	return secrets{
		hidden: map[string]*secret{}, also: map[string]rules.Level{}, links: map[string]string{},
		strays: map[string]*secret{}, closed: map[string]bool{}, due: map[string]bool{},
		vacated: map[string]time.Time{}, shut: map[string]bool{},
	}
}

// hideCover stands for the cover of the secret at a path.
func hideCover(target string) plan.Mount { return plan.Mount{Target: target, Origin: originHide} }

// hiddenAs says how a path must be hidden if it holds a secret.
func (p *project) hiddenAs(path string, isDir bool) (rules.Level, string) {
	level, pattern := p.rules.Hidden(path, isDir)
	also := p.secrets.also[path]
	if p.secrets.closed[path] {
		also = rules.Always
	}
	if also > level && (also == rules.Always || !p.rules.Revealed(path)) {
		return also, p.rules.Rel(path)
	}
	return level, pattern
}

func (p *project) hasSecretName(path string) bool {
	level, _ := p.hiddenAs(path, false)
	return level != rules.None
}

// hiddenBy returns the hidden file or folder that is or contains a path, or nil.
func (p *project) hiddenBy(path string) *secret {
	for ; path != "/" && len(p.secrets.hidden) > 0; path = filepath.Dir(path) {
		if s := p.secrets.hidden[path]; s != nil {
			return s
		}
	}
	return nil
}

func (p *project) isHidden(path string) bool { return p.hiddenBy(path) != nil }

// decideSecret decides whether a path is hidden. coverSecrets then makes the mounts.
func (p *project) decideSecret(c change) {
	p.checkSecretLink(c)
	old := p.secrets.hidden[c.path]
	if old == nil && !p.hasSecretName(c.path) {
		return
	}
	p.lock()
	cover := hideCover(c.path)
	entry := p.access.Stat(c.path)
	replaced := old != nil && p.access.Identify(c.path) != old.Identity
	if replaced {
		if !old.planted {
			p.secrets.vacated[c.path] = time.Now()
		}
		p.forgetSecret(c.path)
		p.followSecret(c.path, old)
	}
	level, pattern := p.hiddenAs(c.path, entry.IsDir())
	outOfSight := p.isHidden(filepath.Dir(c.path)) || p.denied(c.path)
	switch {
	case !entry.Exists() || entry.IsLink() || level == rules.None || outOfSight:
		if replaced {
			p.mounts.Forget(cover)
		}
	case entry.IsFile() && p.mayStayVisible(c, level, old != nil):
		if old != nil {
			p.report.problem(p.mounts.Release(cover))
		}
		if old != nil && !replaced {
			p.forgetSecret(c.path)
			old.Close()
		}
	case old != nil && !replaced:
		p.secrets.due[c.path] = true
	case p.hide(c, level, pattern) && old == nil && c.by != earlier:
		p.report.hidden[c.path] = true
	}
}

// hide starts to treat what is at a path as a secret, and reports whether it has.
func (p *project) hide(c change, level rules.Level, pattern string) bool {
	cover := hideCover(c.path)
	if len(p.secrets.hidden) >= plan.MaxMounts {
		p.fail(p.cannotCover(cover, pattern, plan.ErrTooManyCovers))
		return false
	}
	tracker, err := p.access.Track(c.path)
	if err != nil {
		// In a folder that a container has shut, a stray keeps its cover, and the sandbox's own file needs none.
		harmless := c.by == sandbox || p.phase > running || p.isStray(c.path)
		if p.access.Stat(c.path).Exists() && (!harmless || !p.isShutAway(c.path)) {
			p.fail(err)
		}
		p.mounts.Forget(cover)
		return false
	}
	// An editor saves a hidden file by replacing it, which the sandbox cannot do.
	planted := c.by == sandbox || c.by == unknown && time.Since(p.secrets.vacated[c.path]) > saveTime
	p.secrets.hidden[c.path] = &secret{Tracker: tracker, level: level, pattern: pattern, planted: planted}
	p.secrets.due[c.path] = true
	if p.phase >= running && !p.secrets.closed[c.path] {
		p.rememberSecret(c.path, p.secrets.hidden[c.path], false)
	}
	return true
}

// mayStayVisible reports whether a file with the name of a secret is known to hold none that the sandbox lacks.
func (p *project) mayStayVisible(c change, level rules.Level, wasHidden bool) bool {
	if level > rules.Default && (wasHidden || c.by == earlier) {
		return false
	}
	top := git.Top(filepath.Dir(c.path))
	index := p.indexOf(top)
	if p.onlyGits(c.path, p.secrets.hidden[c.path]) {
		return true
	}
	byName := level == rules.Default && p.secrets.also[c.path] == rules.None
	if byName && !wasHidden && (p.isOwn(c) || c.by == unknown && p.isHarmless(c.path)) {
		return true
	}
	// git writes the index after the files.
	busy := p.gitBusy(c.path) || p.indexOf(top).Version != index.Version
	return !wasHidden && !c.hostToo && !c.by.byUser() && busy && p.postpone(c, checkoutTime)
}

// isOwn reports whether only sandboxes have written a file, and records that for later runs.
func (p *project) isOwn(c change) bool {
	entry := p.access.Stat(c.path)
	stamp := entry.Stamp()
	run, was, _ := strings.Cut(p.history.get(ownKey+c.path), " ")
	switch {
	case c.hostToo:
		if run == p.plan.ID || was != stamp { // otherwise this may be another sandbox's write
			p.history.set(ownKey+c.path, "")
		}
		return false
	case c.by == sandbox && !entry.ChangedSince(p.rules.Found.Began): // only a folder above it has been moved
		sameFile := func(path string) bool { return strings.HasSuffix(p.history.get(ownKey+path), " "+stamp) }
		if !slices.ContainsFunc(p.history.keys(ownKey), sameFile) {
			return false
		}
		fallthrough
	case c.by == sandbox || c.by == hostMetadata && was != "":
		p.history.set(ownKey+c.path, p.plan.ID+" "+stamp)
		return true
	}
	return was == stamp
}

func (p *project) isHarmless(path string) bool {
	data, err := p.access.Read(path, maxSecretSize)
	return err == nil && dotenv.Harmless(filepath.Base(path), data, p.example(path), p.plan.AllSecrets()...)
}

// exposedNotes names the injected secrets that the sandbox can read all the same, in the files that they came from.
func (p *project) exposedNotes() (notes []string) {
	const format = "the sandbox can read %s in %s, because that file is revealed, is in git, or was written by a " +
		"sandbox\nhint: keep the secret in a file of your own that git does not track"
	for _, path := range p.rules.SecretFiles {
		if !p.visible(path) || p.isHidden(path) {
			continue
		}
		data, _ := p.access.Read(path, maxSecretSize) // the planner has just read it
		for _, s := range p.plan.AllSecrets() {
			if value, _ := dotenv.Value(data, s.Name); s.As == plan.AsInject && value != "" {
				notes = append(notes, fmt.Sprintf(format, s.Name, text.Line(p.rules.Rel(path))))
			}
		}
	}
	return notes
}

// example returns the tracked example file for a secret, or nil.
func (p *project) example(path string) []byte {
	for _, stem := range []string{path, filepath.Dir(path) + "/.env"} {
		for _, extension := range rules.Templates {
			if entry, _ := p.indexed(stem, stem+extension); entry.Object != "" {
				data, err := p.access.Read(stem+extension, maxSecretSize)
				if err == nil && git.Matches(entry.Object, data) {
					return data
				}
			}
		}
	}
	return nil
}

func (p *project) forgetSecret(path string) {
	delete(p.secrets.hidden, path)
	delete(p.secrets.due, path)
	p.secrets.stale = true
	p.dropRecord(path)
}

// coverSecrets makes the covers that decideSecret has asked for.
func (p *project) coverSecrets() {
	for _, path := range sortedKeys(p.secrets.due) {
		delete(p.secrets.due, path)
		s := p.secrets.hidden[path]
		view := p.view(path, s)
		view.Origin = originHide
		view.Needed = true
		p.secrets.stale = true
		if root := p.coverOf(filepath.Dir(path)); root != "" {
			p.refreshCopy(root, path) // which leaves an empty entry to mount on
		}
		targets := p.inCopyMounts(path)
		if p.visible(path) {
			targets = append(targets, path)
		}
		for _, view.Target = range targets {
			p.mount(view, s.pattern)
		}
		if s.level > rules.Default {
			p.pinParents(path, originHide, s.pattern)
		}
	}
}

// view returns what the sandbox sees in place of a secret.
func (p *project) view(path string, s *secret) plan.Mount {
	blobs := p.trackedBelow(path)
	s.inTransit = s.inTransit && s.shown != "" && len(blobs) == 0
	s.tracked = len(blobs) > 0 || s.inTransit
	if !s.inTransit {
		s.shown = ""
	}
	if len(blobs) > 0 {
		s.shown = p.fromGit(path, s, blobs)
	}
	if s.shown != "" { // Anything else would be committed by `git commit -a`.
		return plan.Mount{Kind: plan.Read, Source: s.shown}
	}
	if !s.tracked && s.level == rules.Default {
		if data, err := p.access.Read(path, maxSecretSize); err == nil {
			shown := dotenv.Placeholders(filepath.Base(path), data, p.example(path), p.plan.AllSecrets()...)
			return plan.Mount{Kind: plan.File, Data: shown[:min(len(shown), plan.MaxCoverData)]}
		}
	}
	return plan.Mount{Kind: plan.Mask}
}

// inCopyMounts lists where a host path appears in the sandbox because of filesystem.copy.
func (p *project) inCopyMounts(path string) (targets []string) {
	for _, m := range p.given {
		if m.Kind != plan.Copy || m.Source == "" || !plan.Under(path, m.Source) || p.phase > planning {
			continue
		}
		if target := m.Target + path[len(m.Source):]; plan.MountAt(p.given, target).Kind == plan.Copy {
			targets = append(targets, target)
		}
	}
	return targets
}

// updateExcludes has git in the sandbox ignore the hidden paths that it does not track. It could neither add them
// nor remove them.
func (p *project) updateExcludes() {
	if !p.secrets.stale || p.rules.Excludes == "" {
		return
	}
	p.secrets.stale = false
	data := append(slices.Clone(plan.MountAt(p.given, p.rules.Excludes).Data), '\n')
	for _, path := range sortedKeys(p.secrets.hidden) {
		if !p.secrets.hidden[path].tracked {
			data = append(data, git.IgnoreLine(path, p.rules.Dir)...)
		}
	}
	p.mount(plan.Mount{Kind: plan.File, Target: p.rules.Excludes, Data: data, Origin: originHide}, "")
}
