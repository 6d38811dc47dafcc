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

// obstacles has the real folders in which a search could not go on, with the reasons.
type obstacles map[string]error

// follow walks a path, and keeps the sandbox from swapping a symlink on the way, which would lead the next start elsewhere.
func (b *builder) follow(path string, origin plan.Origin, met obstacles) found {
	f, err := b.host.walk(path)
	if err != nil && !safefs.Missing(err) {
		met[f.real] = err
	}
	for _, l := range f.links {
		if b.host.tainted(l.at) {
			b.host.ledger.learn(fact{factLink, b.dir.real, l.at})
		}
		if b.writable(l.at) {
			b.pinParents(l.at, origin)
			b.add(plan.Mount{Kind: plan.Redirect, Target: l.at, Data: []byte(l.text), Keep: true, Origin: origin})
		}
	}
	return f
}

// matches searches for an absolute pattern that starts outside the project.
func (b *builder) matches(pattern policies.Text) ([]string, obstacles) {
	met := obstacles{}
	start, glob := doublestar.SplitPattern(pattern.Value)
	base := b.follow(start, pattern.Origin, met)
	if !base.exists || plan.Under(base.real, b.dir.real) {
		return nil, met
	}
	files := watchedFS{base.real, func(name string, err error) {
		if safefs.Missing(err) {
			return
		}
		if f := b.follow(filepath.Join(base.real, name), pattern.Origin, met); f.isDir() {
			met[f.real] = cmp.Or(errors.Unwrap(err), err)
		}
	}}
	list, _ := doublestar.Glob(files, glob, doublestar.WithNoFollow()) // the pattern is valid, and files has seen every other error
	for i, name := range list {
		list[i] = filepath.Join(base.real, name)
	}
	return list, met
}

// watchedFS tells of the errors that a glob passes over. Unlike os.DirFS, it takes names that are not UTF-8.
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

// coverUnsearched covers the whole of a closed folder of the user's own, since a sandbox could open it with chmod.
// That is not enough where a symlink in it leads to what is to be covered.
func (b *builder) coverUnsearched(kind plan.MountKind, dir string, cause error, origin plan.Origin) error {
	closed := errors.Is(cause, fs.ErrPermission)
	switch {
	case closed && !isOwnDir(dir):
		return nil
	case b.host.ledger.linkBelow(dir), plan.Under(b.dir.real, dir), !closed && b.visible(dir):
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
	hint := "mend or unmount it, or write a pattern that does not lead there"
	if errors.Is(cause, fs.ErrPermission) {
		hint = "let yourself read and search it, as with chmod u+rx"
	}
	return fail.New(fail.Failed, "cannot search %s for what to hide or protect: %v", text.Line(dir), cause).WithHint("%s", hint)
}

// trackLinks remembers the symlinks that package review has followed, and refuses a closed folder that keeps one from it now.
func (b *builder) trackLinks() error {
	followed := b.plan.Guard.Found.Links
	for _, f := range b.host.ledger.facts {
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
		b.host.ledger.learn(fact{factLink, b.dir.real, path})
	}
	return b.record(nil)
}
