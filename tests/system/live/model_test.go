//go:build system

package live_test

import (
	"crypto/sha1"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sbx/tests/bed"
)

type side string

const (
	onHost side = "host"
	inside side = "sandbox"
)

// model is a checkout that sbx never sees, in which plain git runs the same steps. It departs from plain git only
// where sbx promises to hold a change: before a step, it puts that side's version of each held file in place.
type model struct {
	t   *testing.T
	dir *bed.Project
	// copied are the protected folders that exist at the start. inPlace are the other protected paths.
	copied, inPlace []string
	knowsWriters    bool

	disk  tree
	views map[side]tree
	index index
	// users has the version of each path in inPlace that the end of the run restores. doubtful marks those that sbx
	// may not count as the user's, for which git's version is right too.
	users    tree
	doubtful map[string]bool
	// written has the last version of each path that sbx knows the host to have written.
	written tree
}

func newModel(t *testing.T, dir *bed.Project, backend string) *model {
	m := &model{t: t, dir: dir, knowsWriters: backend == bed.Systemd, doubtful: map[string]bool{}}
	if backend != "" {
		m.setCopied([]string{".claude", ".husky"})
	}
	m.disk = workTree(t, dir)
	m.views = map[side]tree{onHost: maps.Clone(m.disk), inside: maps.Clone(m.disk)}
	m.users = maps.Clone(m.disk)
	m.written = maps.Clone(m.disk)
	return m
}

func (m *model) setCopied(folders []string) {
	all := []string{".claude", ".husky", ".envrc", ".mcp.json", ".pre-commit-config.yaml", ".vscode"}
	m.copied = folders
	m.inPlace = slices.DeleteFunc(all, func(name string) bool { return slices.Contains(folders, name) })
}

func workTree(t *testing.T, p *bed.Project) tree { return readTree(t, p.Dir, ".git", ".sbx-keep") }

func below(path string, tops []string) bool {
	top, _, _ := strings.Cut(path, "/")
	return slices.Contains(tops, top)
}

// show puts one side's versions on disk, and reports whether that changed anything.
func (m *model) show(where side) bool {
	paths := differences(m.disk, m.views[where])
	for _, path := range paths {
		version, full := m.views[where][path], m.dir.Path(path)
		bed.Check(m.t, os.RemoveAll(full))
		switch version.mode {
		case "":
			_ = os.Remove(filepath.Dir(full)) // It stays unless it is empty.
		case "120000":
			m.dir.User.Mkdir(filepath.Dir(full))
			bed.Check(m.t, os.Symlink(version.data, full))
		case "100755":
			bed.Check(m.t, os.Chmod(m.dir.Write(path, version.data), 0o755))
		default:
			m.dir.Write(path, version.data)
		}
	}
	for _, folder := range m.copied { // It cannot be removed inside, which docs/files.md lists as an exception.
		m.dir.User.Mkdir(m.dir.Path(folder))
	}
	m.disk = m.views[where]
	return len(paths) > 0
}

// record takes in what a step has done to the disk and the index.
func (m *model) record(where side, now index) {
	before := m.index
	m.index = now
	m.disk = workTree(m.t, m.dir)
	for _, path := range differences(m.views[where], m.disk) {
		m.views[inside].set(path, m.disk[path])
		if where == onHost || !below(path, m.copied) {
			m.views[onHost].set(path, m.disk[path])
		}
		if where == onHost && m.knowsWriters {
			m.users.set(path, m.disk[path])
			m.doubtful[path] = false
		}
		if where == onHost && (m.knowsWriters || below(path, m.copied)) {
			m.written.set(path, m.disk[path])
		}
	}
	isGits := func(path string) bool {
		version := m.views[inside][path]
		if now.inConflict(path) {
			return true
		}
		if version == (file{}) {
			return len(before[path]) > 0 && len(now[path]) == 0
		}
		return now.staged(path, version)
	}
	for _, path := range m.held() {
		if isGits(path) {
			m.views[onHost].set(path, m.views[inside][path])
		}
	}
	for _, path := range differences(m.users, m.views[inside]) {
		if isGits(path) {
			m.users.set(path, m.views[inside][path])
			m.doubtful[path] = true
		}
	}
}

// held lists the files of which the sandbox has its own version.
func (m *model) held() []string { return differences(m.views[onHost], m.views[inside]) }

// allowStaged accepts a held file on the host after git has applied a stash, which stages it for a moment.
func (m *model) allowStaged(actual tree) {
	for _, path := range m.held() {
		if actual[path] == m.views[inside][path] {
			m.views[onHost].set(path, actual[path])
		}
	}
}

// allowKnown accepts two other versions of a held file on the host: the one that a step has put in git's index, as
// `git mv` of an edited file does, and the user's own if the sandbox has returned to it.
func (m *model) allowKnown(actual tree, before index) {
	for _, path := range m.held() {
		restaged := !slices.Equal(before[path], m.index[path]) && m.index.staged(path, actual[path])
		returned := m.views[inside][path] == m.written[path] && actual[path] == m.written[path]
		if restaged || returned {
			m.views[onHost].set(path, actual[path])
		}
	}
}

// afterTheRun returns the host's tree once the sandbox's changes to the paths in inPlace have been set aside. Where
// two versions are right, it picks the one in actual.
func (m *model) afterTheRun(actual tree) tree {
	want := maps.Clone(m.views[onHost])
	for path := range m.doubtful {
		if below(path, m.inPlace) && m.doubtful[path] && m.index.has(path, actual[path]) {
			m.users.set(path, actual[path])
		}
	}
	// What was written through is taken back if git no longer has it.
	for _, path := range differences(m.written, want) {
		restored := actual[path] == m.written[path] || m.index.has(path, actual[path])
		gits := m.index.staged(path, want[path]) || m.index.inConflict(path)
		if below(path, m.copied) && !gits && restored {
			want.set(path, actual[path])
		}
	}
	for _, path := range differences(m.users, want) {
		switch {
		case !below(path, m.inPlace):
		case want[path] == m.written[path] && actual[path] == want[path]: // it has come back to the user's version
		default:
			want.set(path, m.users[path])
		}
	}
	return want
}

type entry struct{ mode, id, stage string }

// index has the entries of each path in git's index.
type index map[string][]entry

// parseIndex reads the output of git ls-files --stage.
func parseIndex(text string) index {
	entries := index{}
	for line := range strings.Lines(text) {
		fields := strings.Fields(line)
		entries[fields[3]] = append(entries[fields[3]], entry{fields[0], fields[1], fields[2]})
	}
	return entries
}

func (x index) inConflict(path string) bool { return len(x[path]) > 0 && x[path][0].stage != "0" }

// staged reports whether a version is the only one in the index.
func (x index) staged(path string, version file) bool {
	return !x.inConflict(path) && x.has(path, version)
}

// has reports whether a version is in the index, at any stage. A missing file is, if one side of a conflict lacks it.
func (x index) has(path string, version file) bool {
	if version == (file{}) {
		return len(x[path]) == 0 || x.inConflict(path) && len(x[path]) < 3
	}
	blob := fmt.Appendf(nil, "blob %d\x00%s", len(version.data), version.data)
	ids := []string{fmt.Sprintf("%x", sha1.Sum(blob)), fmt.Sprintf("%x", sha256.Sum256(blob))}
	return slices.ContainsFunc(x[path], func(e entry) bool {
		return e.mode == version.mode && slices.Contains(ids, e.id)
	})
}
