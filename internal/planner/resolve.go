package planner

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"sbx/internal/host/paths"
	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
)

const maxLinks = 40 // as in the kernel

// host looks at the file system, and knows which parts of it a sandbox may have written.
type host struct {
	ledger *ledger
	// writable lists the real paths that this sandbox can write.
	writable []string
	// homes holds the own homes of all projects.
	homes string
	seen  map[string]entry
}

// entry is one name in a folder.
type entry struct {
	mode fs.FileMode
	text string // of a symlink
	err  error
}

// found is where a path leads. If nothing is there, real is where it would be created.
type found struct {
	real   string
	exists bool
	mode   fs.FileMode
	links  []link
}

// link is a symlink on the way, at a real path, with what was left of the path after it.
type link struct{ at, text, rest string }

func (f found) isProgram() bool { return f.exists && f.mode.IsRegular() && f.mode&0o111 != 0 }
func (f found) isDir() bool     { return f.exists && f.mode.IsDir() }
func (f found) isFile() bool    { return f.exists && f.mode.IsRegular() }

func newHost(places paths.User) (*host, error) {
	ledger, err := readLedger(places)
	return &host{ledger: ledger, seen: make(map[string]entry, 128)}, err
}

// resolve follows an absolute path. It refuses a symlink that a sandbox could
// have made, unless the path ends where that sandbox could write anyway.
func (h *host) resolve(path string) (found, error) {
	f, err := h.walk(path)
	if err != nil {
		return found{}, fmt.Errorf("cannot follow %s: %w", path, err)
	}
	for _, l := range f.links {
		for _, zone := range h.zones(filepath.Dir(l.at)) {
			if !plan.Under(f.real, zone) {
				return found{}, planted(f, "the symlink %s leads out of %s, where a sandbox could have made it", l.at, zone)
			}
		}
	}
	return f, nil
}

// resolveGrant is resolve for a path that policy gives to this sandbox. A link
// of another sandbox's must not choose even among that sandbox's own files,
// since those would come without their masks.
func (h *host) resolveGrant(path string) (found, error) {
	f, err := h.resolve(path)
	if err == nil && h.steered(f) && !slices.ContainsFunc(h.writable, func(zone string) bool { return plan.Under(f.real, zone) }) {
		return found{}, planted(f, "%s leads through a symlink that a sandbox could have made", path)
	}
	return f, err
}

func planted(f found, format string, args ...any) error {
	return fail.New(fail.InvalidPolicy, format, args...).WithHint("if you made the link, write its destination, %s, in its place", f.real)
}

// find is resolve for what sbx adds by itself: a path that cannot be followed does not exist.
func (h *host) find(parts ...string) found {
	path := strings.Join(parts, "/")
	if !filepath.IsAbs(path) {
		return found{}
	}
	f, _ := h.resolve(path)
	return f
}

// walk says, with an error, which real path is in the way.
func (h *host) walk(path string) (found, error) {
	f := found{real: "/", mode: fs.ModeDir}
	for rest := path; rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		next := filepath.Join(f.real, name)
		e := h.lstat(next)
		switch {
		case errors.Is(e.err, fs.ErrNotExist) || errors.Is(e.err, unix.ENOTDIR):
			return found{real: filepath.Join(next, rest), links: f.links}, nil
		case e.err != nil:
			if refusesItself(next) {
				f.real = next
			}
			return f, e.err
		case e.mode&fs.ModeSymlink == 0:
			f.real, f.mode = next, e.mode
		case len(f.links) == maxLinks:
			return f, unix.ELOOP
		default:
			f.links = append(f.links, link{at: next, text: e.text, rest: rest})
			if rest = strings.TrimSuffix(e.text+"/"+rest, "/"); filepath.IsAbs(e.text) {
				f.real = "/"
			}
		}
	}
	f.exists = true
	return f, nil
}

// refusesItself tells a dead mount, or another user's FUSE, from a name in a closed folder. It goes by a
// descriptor, since a sandbox could open the folder between two looks.
func refusesItself(path string) bool {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return errors.Is(err, unix.ESTALE) || errors.Is(err, unix.ENOTCONN)
	}
	defer unix.Close(fd)
	return unix.Fstat(fd, new(unix.Stat_t)) != nil
}

// lstat looks at each name once, so all checks of one Build see the same thing.
func (h *host) lstat(path string) entry {
	e, known := h.seen[path]
	if known {
		return e
	}
	info, err := os.Lstat(path)
	if err == nil {
		if e.mode = info.Mode(); e.mode&fs.ModeSymlink != 0 {
			e.text, err = os.Readlink(path)
		}
	}
	e.err = errors.Unwrap(err)
	h.seen[path] = e
	return e
}

// zones lists the places around a real path that a sandbox can write, or could.
func (h *host) zones(path string) []string {
	zones := h.ledger.around(path)
	for _, zone := range append(slices.Clip(h.writable), h.homes) {
		if zone != "" && plan.Under(path, zone) {
			zones = append(zones, zone)
		}
	}
	return zones
}

// tainted reports whether a sandbox could have written what is at the real path.
func (h *host) tainted(path string) bool { return len(h.zones(path)) > 0 }

// steered reports whether a sandbox could have chosen where the path led.
func (h *host) steered(f found) bool {
	return slices.ContainsFunc(f.links, func(l link) bool { return h.tainted(filepath.Dir(l.at)) })
}
