package planner

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/sys/unix"

	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/model/text"
	"sbx/internal/workspace/safefs"
	"sbx/policies"
)

// obstacles maps each real folder that could not be searched to the reason.
type obstacles map[string]error

// follow resolves a path and keeps the sandbox from replacing any symlink in it, which would send the next start
// somewhere else.
func (b *builder) follow(path string, origin plan.Origin, blocked obstacles) resolved {
	f, err := b.host.walk(path)
	if err != nil && !safefs.Missing(err) {
		blocked[f.real] = err
	}
	for _, l := range f.links {
		if b.host.sandboxWritable(l.Path) {
			b.host.history.addFact(fact{factLink, b.dir.real, l.Path})
		}
		if b.writable(l.Path) {
			b.pinParents(l.Path, origin)
			target := []byte(l.Target)
			b.add(plan.Mount{Kind: plan.Redirect, Target: l.Path, Data: target, Keep: true, Origin: origin})
		}
	}
	return f
}

// matches searches for an absolute pattern that starts outside the project.
func (b *builder) matches(pattern policies.Text) ([]string, obstacles) {
	blocked := obstacles{}
	start, glob := doublestar.SplitPattern(pattern.Value)
	base := b.follow(start, pattern.Origin, blocked)
	if !base.exists || plan.Under(base.real, b.dir.real) {
		return nil, blocked
	}
	files := watchedFS{base.real, func(name string, err error) {
		if safefs.Missing(err) {
			return
		}
		if f := b.follow(filepath.Join(base.real, name), pattern.Origin, blocked); f.isDir() {
			blocked[f.real] = cmp.Or(errors.Unwrap(err), err)
		}
	}}
	// The pattern is valid, and files has already seen every other error.
	list, _ := doublestar.Glob(files, glob, doublestar.WithNoFollow())
	for i, name := range list {
		list[i] = filepath.Join(base.real, name)
	}
	return list, blocked
}

// watchedFS reports the errors that a glob ignores. Unlike os.DirFS, it accepts names that are not UTF-8.
type watchedFS struct {
	dir    string
	failed func(name string, err error)
}

// Open is not called, since a glob prefers ReadDir and Stat.
func (watchedFS) Open(string) (fs.File, error) { return nil, errors.ErrUnsupported }

func (w watchedFS) ReadDir(name string) ([]fs.DirEntry, error) {
	entries, err := os.ReadDir(filepath.Join(w.dir, name))
	if err != nil {
		w.failed(name, err)
	}
	return entries, err
}

func (w watchedFS) Stat(name string) (fs.FileInfo, error) {
	info, err := os.Stat(filepath.Join(w.dir, name))
	if err != nil {
		w.failed(name, err)
	}
	return info, err
}

// coverUnsearched hides or protects all of a folder that the user owns but cannot search, because a sandbox could open
// it with chmod. If a symlink in it may lead to a match elsewhere, that is not enough, and the start fails.
func (b *builder) coverUnsearched(kind plan.MountKind, dir string, cause error, origin plan.Origin) error {
	closed := errors.Is(cause, fs.ErrPermission)
	switch {
	case closed && !isOwnDir(dir):
		return nil
	case b.host.history.linkBelow(dir), plan.Under(b.dir.real, dir), !closed && b.visible(dir):
		return cite(unsearched(dir, cause), origin)
	}
	b.coverPath(kind, dir, origin)
	return nil
}

func isOwnDir(path string) bool {
	entry := safefs.Plain.Stat(path)
	return entry.IsDir() && entry.Own()
}

func unsearched(dir string, cause error) error {
	hint := "fix or unmount it, or use a pattern that does not lead there"
	if errors.Is(cause, fs.ErrPermission) {
		hint = "run chmod u+rx on it"
	}
	return fail.New(fail.Failed, "cannot search %s for what to hide or protect: %v", text.Line(dir), cause).
		WithHint("%s", hint)
}

// trackLinks records the symlinks that package monitor followed. It fails if one that was followed at an earlier start
// is now in an unsearchable folder, because its target would no longer be covered.
func (b *builder) trackLinks() error {
	followed := b.plan.Guard.Found.Links
	for _, f := range b.host.history.facts {
		if f.kind != factLink || f.dir != b.dir.real || slices.Contains(followed, f.path) {
			continue
		}
		for dir := filepath.Dir(f.path); plan.Under(dir, b.dir.real); dir = filepath.Dir(dir) {
			if err := unix.Access(dir, unix.R_OK|unix.X_OK); errors.Is(err, fs.ErrPermission) && isOwnDir(dir) {
				return unsearched(dir, err)
			}
		}
	}
	for _, path := range followed {
		b.host.history.addFact(fact{factLink, b.dir.real, path})
	}
	return b.record(nil)
}
