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

// ledgerFile has a line for each path that a sandbox was ever able to write:
// the project's key, a space, and the quoted path. Its other lines are facts: a kind, and
// two quoted paths. The name holds the format's version.
const ledgerFile = "writable.v1"

// The kinds of fact. None is a valid key, so a release that does not know one skips it.
const (
	// factGit names the project's git folder, or with no path says that sbx accepted none.
	factGit = ".git"
	// factLink names a symlink that a pattern has led through.
	factLink = ".link"
)

// ledger remembers where sandboxes have been. The policy files cannot tell:
// they change, and know nothing of flags or of projects that were started by path.
type ledger struct {
	places paths.User
	grants []grant
	facts  []fact
	// learnt has the facts that record is yet to write.
	learnt []fact
}

type grant struct{ key, path string }

// fact is what a start has found out about the project in dir.
type fact struct{ kind, dir, path string }

func parseFact(kind, rest string) (fact, bool) {
	first, err := strconv.QuotedPrefix(rest)
	dir, _ := strconv.Unquote(first)
	path, cutShort := strconv.Unquote(strings.TrimPrefix(rest[len(first):], " "))
	return fact{kind, dir, path}, err == nil && cutShort == nil
}

func readLedger(places paths.User) (*ledger, error) {
	data, err := os.ReadFile(filepath.Join(places.State, ledgerFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot tell where sandboxes have written: %w", err)
	}
	l := &ledger{places: places}
	for line := range strings.SplitSeq(string(data), "\n") {
		// A line that was cut short belongs to a start that then failed.
		key, quoted, _ := strings.Cut(line, " ")
		if strings.HasPrefix(key, ".") {
			if f, whole := parseFact(key, quoted); whole {
				l.facts = append(l.facts, f)
			}
		} else if path, err := strconv.Unquote(quoted); err == nil && plan.ValidKey(key) {
			l.grants = append(l.grants, grant{key, path})
		}
	}
	return l, nil
}

// current reports whether the project has not been forgotten since.
func (l *ledger) current(key string) bool {
	_, err := os.Lstat(l.places.Project(key))
	return !errors.Is(err, fs.ErrNotExist)
}

// around lists the recorded paths that hold the real path.
func (l *ledger) around(path string) []string {
	var zones []string
	for _, g := range l.grants {
		if plan.Under(path, g.path) && l.current(g.key) {
			zones = append(zones, g.path)
		}
	}
	return zones
}

// keysOf lists the projects that were given exactly this path.
func (l *ledger) keysOf(path string) []string {
	var keys []string
	for _, g := range l.grants {
		if g.path == path && l.current(g.key) {
			keys = append(keys, g.key)
		}
	}
	return keys
}

func (l *ledger) has(key, path string) bool { return slices.Contains(l.grants, grant{key, path}) }

// everWritable reports whether any sandbox could write at the real path, if only one of a forgotten project.
func (l *ledger) everWritable(path string) bool {
	return slices.ContainsFunc(l.grants, func(g grant) bool { return plan.Under(path, g.path) })
}

func (l *ledger) knows(f fact) bool { return slices.Contains(l.facts, f) }

// settled reports whether there is a fact about the git folder of the project in dir.
func (l *ledger) settled(dir string) bool {
	return slices.ContainsFunc(l.facts, func(f fact) bool { return f.kind == factGit && f.dir == dir })
}

// linkBelow reports whether a pattern has ever led through a symlink in the folder.
func (l *ledger) linkBelow(dir string) bool {
	return slices.ContainsFunc(l.facts, func(f fact) bool { return f.kind == factLink && plan.Under(f.path, dir) })
}

func (l *ledger) learn(f fact) {
	if !l.knows(f) && !slices.Contains(l.learnt, f) {
		l.learnt = append(l.learnt, f)
	}
}

// record appends what is new in one write, so starts at the same time need no lock.
func (l *ledger) record(key string, writable []string) error {
	var lines []byte
	// Facts come first: without them, the grants would pass for those of release 0.1.0.
	for _, f := range l.learnt {
		lines = fmt.Appendf(lines, "\n%s %q %q", f.kind, f.dir, f.path)
	}
	l.facts, l.learnt = append(l.facts, l.learnt...), nil
	for _, path := range writable {
		if !l.has(key, path) {
			lines = fmt.Appendf(lines, "\n%s %q", key, path)
		}
	}
	if lines == nil {
		return nil
	}
	file, err := os.OpenFile(filepath.Join(l.places.State, ledgerFile), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err == nil {
		_, err = file.Write(lines)
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		return fmt.Errorf("cannot record where the sandbox may write: %w", err)
	}
	return nil
}
