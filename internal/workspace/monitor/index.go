package monitor

import (
	"bytes"
	"encoding/hex"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"sbx/internal/model/plan"
	"sbx/internal/model/text"
	"sbx/internal/proto/wire"
	"sbx/internal/workspace/git"
	"sbx/internal/workspace/safefs"
)

// maxStagedSize is the size of the largest file that is compared with git's index.
const maxStagedSize = 64 << 20

// unreadableIndex starts the note about an index that cannot be read.
const unreadableIndex = "cannot read git's index"

// index is the part of a checkout's index that concerns hidden and protected paths and nested repositories.
type index struct {
	gitDir, top string
	// Version changes with the file, and with the rules that chose the entries.
	Version string
	// Entries are by their absolute paths.
	Entries map[string]indexEntry
	// known is false if the index cannot be read, and forged is true if git cannot have written it.
	known, forged bool
}

// indexEntry is a path's entry. In a conflict it is our side's.
type indexEntry struct {
	Object string
	// Base and Theirs are the other objects of a conflict.
	Base, Theirs      string `cbor:",omitempty"`
	Mode, Size        uint32
	Mtime             int64
	Conflict, Skipped bool `cbor:",omitempty"`
}

// with adds one stage of a path to its entry.
func (e indexEntry) with(stage git.IndexEntry) indexEntry {
	const base, theirs = 1, 3
	object := hex.EncodeToString(stage.Object)
	e.Conflict = stage.Stage != 0
	switch stage.Stage {
	case base:
		e.Base = object
	case theirs:
		e.Theirs = object
	default:
		e.Object, e.Mode, e.Size, e.Mtime, e.Skipped = object, stage.Mode, stage.Size, stage.Mtime, stage.Skipped
	}
	return e
}

// describes reports whether git has seen a file of this size and time, and so takes it for the entry's object.
func (e indexEntry) describes(file safefs.Entry) bool {
	return file.IsFile() && file.Mtime == e.Mtime && file.Size == int64(e.Size)
}

// content is the entry without what git has noted of the file on disk.
func (e indexEntry) content() indexEntry {
	e.Size = 0
	e.Mtime = 0
	return e
}

// indexOf returns the current index of the checkout at top, which is empty if there is none.
func (p *project) indexOf(top string) *index {
	gitDir := ""
	if top != "" {
		gitDir = git.Dir(p.access, top)
	}
	// A .git file that the sandbox wrote must not bring in another repository's files.
	if gitDir == "" || !p.visible(gitDir) || !p.visible(git.CommonDir(p.access, gitDir)) {
		return &index{}
	}
	version := p.access.Stat(gitDir+"/index").Stamp() + " " + gitDir + " " + p.rules.Version()
	if old := p.repos.indexes[top]; old != nil && old.Version == version {
		return old
	}
	fresh := &index{gitDir: gitDir, top: top}
	if p.repos.cache == nil {
		p.repos.cache, _ = safefs.LoadTable(p.store.Path("indexes")) // a cache may be lost
	}
	fresh.known = wire.Unmarshal([]byte(p.repos.cache[top]), fresh) == nil && fresh.Version == version
	if !fresh.known {
		fresh.Version = version
		p.readIndex(fresh)
	}
	for path, entry := range fresh.Entries {
		p.repos.wasTracked[path] = p.repos.wasTracked[path] || !entry.Skipped
	}
	p.repos.indexes[top] = fresh
	if fresh.known {
		p.noteRestaged(fresh)
	}
	return fresh
}

// noteRestaged lists the entries that differ from those last read. Every reading counts, and not only one that follows
// an event, because something may have been decided on an index that git has since changed back.
func (p *project) noteRestaged(now *index) {
	old, later := p.repos.lastRead[now.top]
	p.repos.lastRead[now.top] = now.Entries
	for _, entries := range []map[string]indexEntry{old, now.Entries} {
		for path := range entries {
			if later && old[path].content() != now.Entries[path].content() {
				p.repos.restaged[path] = true
			}
		}
	}
}

func (p *project) readIndex(x *index) {
	x.Entries = map[string]indexEntry{}
	wanted := p.indexFilter(x.top)
	hashSize, err := git.HashSize(p.access, x.gitDir)
	if err == nil {
		x.forged, err = git.Forged(p.access, x.gitDir+"/index", hashSize, func(e git.IndexEntry) {
			if !e.Intent && (e.Mode == git.ModeGitlink || wanted(e.Path)) {
				path := filepath.Join(x.top, string(e.Path))
				x.Entries[path] = x.Entries[path].with(e)
			}
		})
	}
	x.known = err == nil
	if !x.known {
		clear(x.Entries)
		if errors.Is(err, git.ErrUnknownFormat) || p.phase <= planning {
			p.report.note(unreadableIndex+" in %s: %s\n  so the sandbox's changes to protected paths there are held "+
				"even if they are staged, and files with the names of secrets are hidden even if git tracks them",
				text.Line(x.gitDir), text.Line(err.Error()))
		}
	} else if data, err := wire.Marshal(x); err == nil && p.phase == planning && p.plan.Project.Main == "" {
		p.repos.cache[x.top] = string(data)
		p.repos.cacheChanged = true
	}
}

// indexFilter returns a quick test of whether a path in an index can matter.
func (p *project) indexFilter(top string) func(rel []byte) bool {
	var prefixes [][]byte
	for _, path := range p.rules.DefaultPrefixes() {
		if rel, below := strings.CutPrefix(path, top+"/"); below {
			prefixes = append(prefixes, []byte(rel))
		} else if plan.Under(top, path) {
			prefixes = append(prefixes, nil)
		}
	}
	return func(rel []byte) bool {
		name := rel[bytes.LastIndexByte(rel, '/')+1:]
		dotted := len(name) > 0 && name[0] == '.'
		switch {
		case dotted || slices.ContainsFunc(prefixes, func(prefix []byte) bool { return bytes.HasPrefix(rel, prefix) }):
			return true
		case git.Runs(string(name)) || bytes.Contains(rel, []byte("hooks/")): // in a repository that is test data
			return true
		case p.rules.HidesByPattern() || len(p.secrets.also) > 0:
			return p.hasSecretName(top + "/" + string(rel))
		}
		return false
	}
}

// indexed returns a path's entry in the index of the checkout that contains root, and whether that index is known.
func (p *project) indexed(root, path string) (indexEntry, bool) {
	x := p.indexOf(git.Top(filepath.Dir(root)))
	return x.Entries[path], x.known
}

// staged reports whether git's index has, for path, what is at file. If nothing is there, that means that git has
// removed it. root is the protected path that contains path.
func (p *project) staged(root, path, file string) bool {
	if root == "" {
		return false
	}
	entry, known := p.indexed(root, path)
	now := p.access.Stat(file)
	if !now.Exists() || now.IsDir() {
		return known && !entry.Conflict && (entry.Object == "" || entry.Skipped) && p.repos.wasTracked[path]
	}
	if entry.Object == "" || entry.Conflict || now.IsLink() != (entry.Mode == git.ModeLink) {
		return false
	}
	if now.IsLink() {
		target, err := p.access.Readlink(file)
		return err == nil && git.Matches(entry.Object, []byte(target))
	}
	data, err := p.access.Read(file, maxStagedSize)
	return err == nil && git.Matches(entry.Object, data)
}

// gitBusy reports whether git is changing the checkout that contains a path.
func (p *project) gitBusy(path string) bool {
	top := git.Top(filepath.Dir(path))
	if top == "" {
		return false
	}
	gitDir := git.Dir(p.access, top)
	seen := p.repos.indexes[top]
	// The lock may have become the index since that was read.
	locked := p.access.Stat(gitDir + "/index.lock").Exists()
	return locked || seen != nil && p.indexOf(top) != seen
}

// indexChanged reads an index, and returns the nested repositories that it has gained since the last call.
func (p *project) indexChanged(top string, by author) (more []change) {
	now := p.indexOf(top)
	if now.forged && !by.byUser() && p.access.Stat(now.gitDir+"/index").ChangedSince(p.rules.Found.Began) {
		p.removeIndex(now.gitDir)
	}
	if !now.known {
		return nil
	}
	old := p.repos.searched[top]
	p.repos.searched[top] = now.Entries
	for _, path := range sortedKeys(now.Entries) {
		was, is := old[path], now.Entries[path]
		if is.Mode == git.ModeGitlink && was.Mode != is.Mode && p.rules.InRoots(path) && p.repos.tops[path] == "" {
			more = append(more, p.scanAlong(path+"/.git", by)...)
		}
	}
	return more
}

// checkRestaged acts on the paths whose entries in an index have changed.
func (p *project) checkRestaged() {
	paths := sortedKeys(p.repos.restaged)
	clear(p.repos.restaged)
	for _, path := range paths {
		for dir := path; dir != "/"; dir = filepath.Dir(dir) {
			if p.secrets.hidden[dir] != nil {
				p.decideSecret(change{path: dir, by: unknown})
			}
		}
		if p.observed[path] && p.lock() {
			p.noteIndexed(path)
		}
	}
	if len(paths) > 0 {
		p.followStrays()
	}
	p.coverSecrets()
	p.checkCopies(paths, host)
	for _, path := range paths {
		p.catchUpWithIndex(path)
	}
}
