package planner

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"sbx/internal/host/paths"
	"sbx/internal/model/plan"
)

// historyFile stores the write history. The name includes the format's version.
//
// Each path that a sandbox could ever write has a line with the project's key, a space and the quoted path. The other
// lines are facts: a kind and two quoted paths.
const historyFile = "writable.v1"

// The kinds of fact. None is a valid project key, so a version of sbx that does not know one skips it.
const (
	// factGit names the git folder that belongs to the project. Version 0.1.1 also wrote it with an empty path, which
	// matches no folder.
	factGit = ".git"
	// factWorktree names the repository of which a folder is known to be a linked worktree.
	factWorktree = ".worktree"
	// factLink names a symlink that a hide or protect pattern has passed through.
	factLink = ".link"
)

// history is the write history: it remembers where sandboxes could write. The policy files cannot answer that, because
// they change, and know nothing about flags or about projects that were started by path.
type history struct {
	places paths.User
	grants []grant
	facts  []fact
	// unsaved holds the facts that record has not written yet.
	unsaved []fact
}

// grant is a real path that was writable in a sandbox of the project with this key.
type grant struct{ key, path string }

// fact is something that a start found out about the project in dir.
type fact struct{ kind, dir, path string }

func parseFact(kind, rest string) (fact, bool) {
	first, err := strconv.QuotedPrefix(rest)
	dir, _ := strconv.Unquote(first)
	path, pathErr := strconv.Unquote(strings.TrimPrefix(rest[len(first):], " "))
	return fact{kind, dir, path}, err == nil && pathErr == nil
}

func readHistory(places paths.User) (*history, error) {
	data, err := os.ReadFile(filepath.Join(places.State, historyFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot read the record of where sandboxes could write: %w", err)
	}
	h := &history{places: places}
	for line := range strings.SplitSeq(string(data), "\n") {
		// Skip a truncated line. The start that wrote it failed, so no sandbox ran.
		key, quoted, _ := strings.Cut(line, " ")
		if strings.HasPrefix(key, ".") {
			if f, ok := parseFact(key, quoted); ok {
				h.facts = append(h.facts, f)
			}
		} else if path, err := strconv.Unquote(quoted); err == nil && plan.ValidKey(key) {
			h.grants = append(h.grants, grant{key, path})
		}
	}
	return h, nil
}

// current reports whether a project still exists, that is, `sbxctl forget` has not removed it.
func (h *history) current(key string) bool {
	_, err := os.Lstat(h.places.Project(key))
	return !errors.Is(err, fs.ErrNotExist)
}

// around lists the writable paths of current projects that contain a real path.
func (h *history) around(path string) []string {
	var areas []string
	for _, g := range h.grants {
		if plan.Under(path, g.path) && h.current(g.key) {
			areas = append(areas, g.path)
		}
	}
	return areas
}

// replacedThroughGit reports whether a symlink stands where a project's writable folder was, in a checkout to which
// that project could commit. Its sandbox could not write there, but a merge on the host can.
func (h *history) replacedThroughGit(link string) bool {
	return slices.ContainsFunc(h.grants, func(git grant) bool {
		replaced := func(g grant) bool { return g.key == git.key && plan.Under(g.path, link) }
		return filepath.Base(git.path) == ".git" && plan.Under(filepath.Dir(link), filepath.Dir(git.path)) &&
			slices.ContainsFunc(h.grants, replaced) && h.current(git.key)
	})
}

// keysOf lists the current projects that could write to exactly this path.
func (h *history) keysOf(path string) []string {
	var keys []string
	for _, g := range h.grants {
		if g.path == path && h.current(g.key) {
			keys = append(keys, g.key)
		}
	}
	return keys
}

func (h *history) has(key, path string) bool { return slices.Contains(h.grants, grant{key, path}) }

// everWritable reports whether any sandbox could ever write at a real path, including those of forgotten projects.
func (h *history) everWritable(path string) bool {
	return slices.ContainsFunc(h.grants, func(g grant) bool { return plan.Under(path, g.path) })
}

func (h *history) hasFact(f fact) bool { return slices.Contains(h.facts, f) }

// linkBelow reports whether a pattern has ever passed through a symlink in the folder.
func (h *history) linkBelow(dir string) bool {
	return slices.ContainsFunc(h.facts, func(f fact) bool { return f.kind == factLink && plan.Under(f.path, dir) })
}

func (h *history) addFact(f fact) {
	if !h.hasFact(f) && !slices.Contains(h.unsaved, f) {
		h.unsaved = append(h.unsaved, f)
	}
}

// record appends the new entries in a single write, so that concurrent starts need no lock.
func (h *history) record(key string, writable []string) error {
	var lines []byte
	// Facts come first. If the write is cut short, the next start then still knows the project's git folder.
	for _, f := range h.unsaved {
		lines = fmt.Appendf(lines, "\n%s %q %q", f.kind, f.dir, f.path)
	}
	h.facts = append(h.facts, h.unsaved...)
	h.unsaved = nil
	for _, path := range writable {
		if !h.has(key, path) {
			lines = fmt.Appendf(lines, "\n%s %q", key, path)
		}
	}
	if lines == nil {
		return nil
	}
	file, err := os.OpenFile(filepath.Join(h.places.State, historyFile), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err == nil {
		_, err = file.Write(lines)
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		return fmt.Errorf("cannot record where the sandbox may write: %w", err)
	}
	return nil
}
