package snapshot

import (
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"sbx/internal/workspace/git"
	"sbx/internal/workspace/safefs"
)

// Change is one path at which two states differ.
type Change struct {
	Path          string
	Before, After Entry
	// GitDir is the repository of which it is one of git's own files.
	GitDir string `cbor:",omitempty"`
}

// InGit returns the path relative to the git folder, or "".
func (c Change) InGit() string {
	if c.GitDir == "" {
		return ""
	}
	return c.Path[min(len(c.GitDir)+1, len(c.Path)):]
}

// IsIndex reports whether the path is git's index.
func (c Change) IsIndex() bool { return c.InGit() == "index" }

// RefChange is a ref that differs between two states.
type RefChange struct {
	GitDir string
	git.RefUpdate
}

// Delta is the difference between two states.
type Delta struct {
	// Changes is sorted by path. It includes the files in which the refs are stored.
	Changes []Change    `cbor:",omitempty"`
	Refs    []RefChange `cbor:",omitempty"`
}

// Gap is a path of which a snapshot does not have the content.
type Gap struct {
	Path string
	Why  Omission
	// Changed is true if it was there at the start, and has gone or changed.
	Changed bool
	// Created is true if it was not there at the start, under any name.
	Created bool
}

type comparison struct {
	*Store
	Delta
	gaps []Gap
}

// Compare returns what has changed between two snapshots of a run, and the gaps that are new or have changed.
func (s *Store) Compare(start, end Snapshot) (Delta, []Gap, error) {
	c := comparison{Store: s}
	for _, root := range slices.Sorted(maps.Keys(start.Roots)) {
		if err := c.compare(Change{Path: root, Before: start.Roots[root], After: end.Roots[root]}); err != nil {
			return Delta{}, nil, err
		}
	}
	slices.SortFunc(c.Changes, func(a, b Change) int { return strings.Compare(a.Path, b.Path) })
	return c.Delta, c.gaps, nil
}

// opaque reports whether nothing can be said about the content of an entry.
func (e Entry) opaque() bool { return e.Omitted != 0 && e.Omitted != Partial && e.Omitted != TooMuch }

func (c *comparison) compare(at Change) error {
	before, after := at.Before, at.After
	if before.Omitted == Skipped || after.Omitted == Skipped || before.Same(after) && before.Object == after.Object &&
		before.Omitted == after.Omitted {
		return nil
	}
	if c.noteGap(at) {
		return nil
	}
	if before.opaque() {
		at.Before = Entry{}
	}
	old, err := c.entries(before)
	if err != nil {
		return err
	}
	now, err := c.entries(after)
	if err != nil {
		return err
	}
	if isRepository(at, old, now) {
		at.GitDir = at.Path
	}
	if !at.Before.Same(after) {
		c.Changes = append(c.Changes, at)
	}
	first := len(c.Changes)
	for len(old)+len(now) > 0 {
		child := Change{GitDir: at.GitDir}
		name := firstName(old, now)
		child.Before, old = shift(old, name)
		child.After, now = shift(now, name)
		if child.Before == child.After {
			continue
		}
		child.Path = at.Path + "/" + name
		if at.GitDir == at.Path && !git.InGitDir(at.Path) && !git.OwnsName(name) {
			child.GitDir = ""
		}
		if err := c.compare(child); err != nil {
			return err
		}
	}
	if at.GitDir == at.Path {
		c.compareRefs(at, c.Changes[first:])
	}
	return nil
}

func firstName(a, b []Entry) string {
	if len(b) == 0 || len(a) > 0 && a[0].Name < b[0].Name {
		return a[0].Name
	}
	return b[0].Name
}

// shift takes the first entry off a list if it has this name.
func shift(entries []Entry, name string) (Entry, []Entry) {
	if len(entries) > 0 && entries[0].Name == name {
		return entries[0], entries[1:]
	}
	return Entry{}, entries
}

// noteGap reports whether there is no more to say about a path than that it is not covered.
func (c *comparison) noteGap(at Change) bool {
	before, after := at.Before, at.After
	switch {
	case before.Omitted == Unreadable && after.Omitted == Unreadable && before.IsContainer():
		return true // a database writes to its files in every run
	case before.opaque():
		c.gaps = append(c.gaps, Gap{Path: at.Path, Why: before.Omitted, Changed: true})
		return !before.IsDir() || !after.HasContent() // a file in the place of a folder can be removed
	case before.Omitted == Partial && !after.IsDir():
		c.gaps = append(c.gaps, Gap{Path: at.Path, Why: Partial, Changed: true})
	case after.Omitted == Moved && before.listed():
		c.gaps = append(c.gaps, Gap{Path: at.Path, Why: Moved}) // what was there before has gone
	case after.opaque() && (!before.Exists() || before.IsDir() && !after.HasContent()):
		created := !before.Exists() && after.Omitted != Moved
		c.gaps = append(c.gaps, Gap{Path: at.Path, Why: after.Omitted, Changed: before.Exists(), Created: created})
		return true
	}
	return false
}

// isRepository reports whether a folder's content is summarized as git's own files. A sandbox can make any folder look
// like a repository, so a new one counts only under the name .git. In one of another name, only git's own names count.
func isRepository(at Change, old, now []Entry) bool {
	in := func(entries []Entry) func(string) bool {
		return func(name string) bool { return find(entries, name).Exists() }
	}
	if filepath.Base(at.Path) == ".git" {
		return (at.Before.IsDir() || !at.Before.Exists()) && !at.After.HasContent()
	}
	was := find(old, "HEAD").HasContent() && find(old, "objects").IsDir() && find(old, "refs").IsDir()
	return was || at.GitDir != "" && (git.IsGitDir(in(old)) || git.IsGitDir(in(now)))
}

func (c *comparison) compareRefs(at Change, below []Change) {
	if !slices.ContainsFunc(below, func(change Change) bool {
		return change.GitDir == at.Path && git.StoresRefs(change.InGit())
	}) {
		return
	}
	// Refs that cannot be read count as none. Their files are among the changes all the same.
	before, _ := git.ReadRefs(recorded{c.Store, at.Before, at.Path})
	after, _ := git.ReadRefs(recorded{c.Store, at.After, at.Path})
	names := slices.Concat(slices.Collect(maps.Keys(before)), slices.Collect(maps.Keys(after)))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if before[name] != after[name] {
			update := git.RefUpdate{Name: name, Old: before[name], New: after[name]}
			c.Refs = append(c.Refs, RefChange{at.Path, update})
		}
	}
}

// Gaps lists what a snapshot has left out.
func (s *Store) Gaps(in Snapshot) (gaps []Gap, err error) {
	var visit func(path string, e Entry)
	visit = func(path string, e Entry) {
		if e.Omitted.String() != "" {
			gaps = append(gaps, Gap{Path: path, Why: e.Omitted})
			return
		}
		entries, failure := s.entries(e)
		if failure != nil {
			err = failure
		}
		for _, child := range entries {
			if child.IsDir() || child.Omitted != 0 {
				visit(path+"/"+child.Name, child)
			}
		}
	}
	for root, e := range in.Roots {
		visit(root, e)
	}
	return gaps, err
}

// GitFiles reads a git folder as a snapshot has it. One that cannot be looked up has no files.
func (s *Store) GitFiles(in Snapshot, gitDir string) git.Files {
	folder, _, _ := s.Lookup(in, gitDir)
	return recorded{s, folder, gitDir}
}

// recorded is a git folder in a snapshot.
type recorded struct {
	store  *Store
	folder Entry
	path   string
}

func (r recorded) lookup(name string) (Entry, error) {
	e, _, err := r.store.Lookup(Snapshot{Roots: map[string]Entry{r.path: r.folder}}, r.path+"/"+name)
	return e, err
}

// Read implements git.Files.
func (r recorded) Read(name string) ([]byte, error) {
	e, err := r.lookup(name)
	switch {
	case err != nil:
		return nil, err
	case !e.Stat().IsFile():
		return nil, &fs.PathError{Op: "read", Path: name, Err: syscall.ENOENT}
	case e.Object == "":
		return nil, &fs.PathError{Op: "read", Path: name, Err: syscall.EFBIG}
	case r.store.peeked.Load() && !r.store.Has(e.File):
		return safefs.Plain.Read(r.path+"/"+name, MaxFileSize)
	}
	return r.store.Read(e.File)
}

// Below implements git.Files.
func (r recorded) Below(dir string) (names []string, err error) {
	folder, err := r.lookup(dir)
	if err != nil {
		return nil, err
	}
	entries, err := r.store.entries(folder)
	for _, e := range entries {
		if e.Stat().IsFile() {
			names = append(names, dir+"/"+e.Name)
		} else if e.IsDir() && err == nil {
			var more []string
			more, err = r.Below(dir + "/" + e.Name)
			names = append(names, more...)
		}
	}
	return names, err
}
