package monitor

import (
	"fmt"
	"path/filepath"
	"slices"

	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/model/text"
	"sbx/internal/workspace/rules"
	"sbx/internal/workspace/safefs"
)

// A cover stays on a file that is renamed, but the next run would look for the file by its old name. A sandbox can
// rename the folders above a hidden file and, from a user namespace of its own, the file itself. So each hidden file
// is recorded by its identity, for as long as any run could move it.

// secretRecord is a hidden file in the history.
type secretRecord struct {
	Identity safefs.Identity
	Level    rules.Level
	// Moved is true if no rule hides the file where it is now.
	Moved bool `cbor:",omitempty"`
	// Followers are the runs that keep the record up to date while they last.
	Followers []string `cbor:",omitempty"`
}

// rememberSecret records a file that this run follows. Once a record at a path is moved, it stays so.
func (p *project) rememberSecret(key string, s *secret, moved bool) {
	var old secretRecord
	p.history.decode(key, &old)
	followers := append(p.otherFollowers(old), p.plan.ID)
	p.history.encode(key, secretRecord{s.Identity, s.level, moved || old.Moved, followers})
}

func (p *project) otherFollowers(record secretRecord) []string {
	irrelevant := func(run string) bool { return run == p.plan.ID || !Running(p.store, run) }
	return slices.DeleteFunc(slices.Clone(record.Followers), irrelevant)
}

// followSecret is for a hidden file that has left its path. followStrays hides it under its new name.
func (p *project) followSecret(path string, old *secret) {
	if p.secrets.also[path] != rules.None && p.access.Stat(path).Exists() && !p.isLinkTarget(path) {
		p.history.encode(secretKey+path, secretRecord{Level: old.level, Moved: true}) // an editor has saved it
	}
	if p.secrets.closed[path] {
		old.Close()
		return
	}
	key := p.addStray(path, old)
	p.rememberSecret(key, old, true)
	// Its cover has gone with it. That of a file that has been removed may have been made on its successor.
	if old.Exists() {
		p.mounts.Retarget(hideCover(path), key)
	}
}

// addStray has followStrays look for a file that was last seen at a path, and returns the key for its record.
func (p *project) addStray(path string, s *secret) (key string) {
	key = fmt.Sprintf("%s%s/%d", secretKey, path, s.Inode)
	if old := p.secrets.strays[key]; old != nil {
		old.Close()
	}
	p.secrets.strays[key] = s
	return key
}

// followStrays gives up a moved file only once it is hidden again, or is gone. It may move while it is being looked
// for.
func (p *project) followStrays() {
	for _, key := range sortedKeys(p.secrets.strays) {
		stray := p.secrets.strays[key]
		now := stray.Path(p.access)
		if !p.lock() || now == "" && stray.Exists() {
			continue
		}
		if p.rules.InRoots(now) && !p.isHiddenAt(now, stray) {
			p.hideMoved(now, stray)
			if !p.isHiddenAt(now, stray) && !p.needsNoCover(now, stray) {
				continue
			}
		}
		switch {
		case p.isHiddenAt(now, stray):
			p.mounts.Retarget(hideCover(key), now)
		case p.rules.InRoots(now) && !p.isHidden(now) && p.onlyGits(now, stray):
			p.mounts.Retarget(hideCover(key), now)
			p.report.problem(p.mounts.Release(hideCover(now)))
		default:
			p.mounts.Forget(hideCover(key))
		}
		delete(p.secrets.strays, key)
		p.history.set(key, "")
		stray.Close()
	}
}

func (p *project) isHiddenAt(path string, stray *secret) bool {
	s := p.secrets.hidden[path]
	return s != nil && s.Identity == stray.Identity && s.level >= stray.level
}

// needsNoCover reports whether a stray is at a path where it does not have to be hidden anew.
func (p *project) needsNoCover(path string, stray *secret) bool {
	level, _ := p.hiddenAs(path, stray.Stat().IsDir())
	s := p.secrets.hidden[path]
	covered := s != nil && s.Identity == stray.Identity || p.isHidden(filepath.Dir(path)) || p.denied(path)
	harmless := level == rules.None || stray.Stat().IsLink() || p.onlyGits(path, stray)
	return p.access.Identify(path) == stray.Identity && (covered || harmless)
}

func (p *project) isLinkTarget(path string) bool {
	for _, target := range p.secrets.links {
		if target == path {
			return true
		}
	}
	return false
}

func (p *project) hideMoved(path string, stray *secret) {
	if byName, _ := p.rules.Hidden(path, stray.Stat().IsDir()); byName < stray.level {
		p.secrets.also[path] = stray.level
		p.history.encode(secretKey+path, secretRecord{Identity: stray.Identity, Level: stray.level, Moved: true})
	}
	for dir := filepath.Dir(path); p.rules.InRoots(dir) && dir != "/"; dir = filepath.Dir(dir) {
		p.watch(dir)
	}
	p.decideSecret(change{path: path, by: host, hostToo: true})
}

// checkSecretLink keeps a file hidden after the sandbox has removed the symlink through which it was found.
func (p *project) checkSecretLink(c change) {
	target, found := p.secrets.links[c.path]
	if !found {
		return
	}
	if now, _ := resolve(c.path); now == target {
		return
	}
	delete(p.secrets.links, c.path)
	p.mounts.Forget(hideCover(c.path))
	if c.by.byUser() || c.by == unknown && !p.plan.Nested {
		return
	}
	p.lock()
	for path, s := range p.secrets.hidden {
		if plan.Under(path, target) {
			p.rememberSecret(secretKey+path, s, true)
		}
	}
}

// findMovedSecrets hides the files that were renamed in earlier runs, or in those that are still going.
func (p *project) findMovedSecrets() (found []change) {
	p.lock()
	lost := map[safefs.Identity]string{}
	records := map[safefs.Identity]secretRecord{}
	for _, path := range p.history.keys(secretKey) {
		var record secretRecord
		p.history.decode(secretKey+path, &record)
		if !p.rules.InRoots(path) {
			continue
		}
		if record.Moved && p.access.Stat(path).Exists() {
			p.secrets.also[path] = record.Level
			found = append(found, change{path: path, by: earlier})
		}
		if !p.keepInSight(path, record.Identity) {
			lost[record.Identity] = path
			record.Followers = append(record.Followers, records[record.Identity].Followers...)
			records[record.Identity] = record
		}
	}
	delete(lost, safefs.Identity{})
	for identity, path := range p.search(lost) {
		record := records[identity]
		p.history.set(secretKey+lost[identity], "")
		if byName, _ := p.rules.Hidden(path, p.access.Stat(path).IsDir()); byName < record.Level {
			p.secrets.also[path] = record.Level
		}
		record.Moved = p.secrets.also[path] != rules.None
		p.history.encode(secretKey+path, record)
		found = append(found, change{path: path, by: earlier, hostToo: true})
		lost[identity] = path
		if p.keepInSight(path, identity) {
			delete(lost, identity)
		}
	}
	for identity, path := range lost {
		// A follower drops the record of a file that has been removed.
		if len(p.otherFollowers(records[identity])) > 0 {
			return p.lostSecret(path)
		}
		p.history.set(secretKey+path, "")
		if level := p.secrets.also[path]; level != rules.None { // an editor has saved it
			p.history.encode(secretKey+path, secretRecord{Identity: p.access.Identify(path), Level: level, Moved: true})
		}
	}
	return found
}

// keepInSight reports whether a recorded file is at a path. If it must be hidden there, it counts as a stray until it
// is, because another sandbox may move it out of the way of the scan.
func (p *project) keepInSight(path string, identity safefs.Identity) bool {
	tracker, err := p.access.Track(path)
	if err != nil {
		return false
	}
	level, _ := p.hiddenAs(path, tracker.Stat().IsDir())
	if tracker.Identity == identity && level != rules.None && p.phase == running {
		p.addStray(path, &secret{Tracker: tracker, level: level})
	} else {
		tracker.Close()
	}
	return tracker.Identity == identity
}

// errLostSecret makes Prepare and Begin try again.
type errLostSecret struct{ error }

func (e errLostSecret) Unwrap() error { return e.error }

func (p *project) lostSecret(path string) []change {
	const format = "cannot find the hidden file %s, which may have been moved by a sandbox that is still running"
	p.fail(errLostSecret{fail.New(fail.Failed, format, text.Line(p.rules.Rel(path))).
		WithHint("stop the project's other sandboxes, and start again")})
	return nil
}

// search looks through all writable folders for files by their identities.
func (p *project) search(wanted map[safefs.Identity]string) map[safefs.Identity]string {
	found := map[safefs.Identity]string{}
	for queue := slices.Clone(p.rules.Found.Roots); len(queue) > 0 && len(found) < len(wanted); queue = queue[1:] {
		entries, _ := p.access.List(queue[0])
		for _, entry := range entries {
			path := queue[0] + "/" + entry.Name()
			if identity := p.access.Identify(path); wanted[identity] != "" {
				found[identity] = path
			}
			if entry.IsDir() && path != p.stateFolder() {
				queue = append(queue, path)
			}
		}
	}
	return found
}

// dropSecretRecords is for the end of the last run. From then on only the user moves files.
func (p *project) dropSecretRecords() {
	for _, path := range p.history.keys(secretKey) {
		var record secretRecord
		p.history.decode(secretKey+path, &record)
		inPlace := p.access.Identify(path) == record.Identity
		if inPlace && !record.Moved {
			p.history.set(secretKey+path, "")
		}
	}
}

// closeTrackers releases the descriptors of the hidden files.
func (p *project) closeTrackers() {
	for _, all := range []map[string]*secret{p.secrets.hidden, p.secrets.strays} {
		for _, s := range all {
			s.Close()
		}
		clear(all)
	}
}
