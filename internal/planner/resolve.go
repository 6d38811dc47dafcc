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
	"sbx/internal/host/symlink"
	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
)

// host inspects the file system, and knows which parts of it a sandbox may have written.
type host struct {
	history *history
	// writable lists the real paths that this sandbox can write.
	writable []string
	// homes is the folder that holds the own homes of all projects.
	homes string
	// seen remembers each lstat, so that all checks in one Build see the same state.
	seen map[string]entry
}

// entry is the result of an lstat.
type entry struct {
	mode   fs.FileMode
	target string // of a symlink
	err    error
}

// resolved is where a path leads. If nothing is there, real is where it would be created.
type resolved struct {
	real   string
	exists bool
	mode   fs.FileMode
	links  []symlink.Link
}

func (f resolved) isProgram() bool { return f.exists && f.mode.IsRegular() && f.mode&0o111 != 0 }
func (f resolved) isDir() bool     { return f.exists && f.mode.IsDir() }
func (f resolved) isFile() bool    { return f.exists && f.mode.IsRegular() }

func newHost(places paths.User) (*host, error) {
	history, err := readHistory(places)
	return &host{history: history, seen: map[string]entry{}}, err
}

// resolve follows the symlinks in an absolute path. It rejects a symlink that a sandbox could have made, unless the
// path ends where that sandbox could write anyway.
func (h *host) resolve(path string) (resolved, error) {
	f, err := h.walk(path)
	if err != nil {
		return resolved{}, fmt.Errorf("cannot follow %s: %w", path, err)
	}
	for _, l := range f.links {
		if h.history.replacedThroughGit(l.Path) {
			const format = "the folder %s has become a symlink, which a sandbox could have committed"
			return resolved{}, plantedLinkError(f, format, l.Path)
		}
		for _, area := range h.writableAround(filepath.Dir(l.Path)) {
			if !plan.Under(f.real, area) {
				const format = "the symlink %s leads out of %s, where a sandbox could have made it"
				return resolved{}, plantedLinkError(f, format, l.Path, area)
			}
		}
	}
	return f, nil
}

// resolveGrant is resolve for a path that the policy gives to this sandbox. It is stricter: another sandbox's symlink
// must not even choose among that sandbox's own files, because they would be mounted here without their masks.
func (h *host) resolveGrant(path string) (resolved, error) {
	f, err := h.resolve(path)
	if err == nil && h.attackerControlled(f) && !plan.UnderAny(f.real, h.writable) {
		return resolved{}, plantedLinkError(f, "%s leads through a symlink that a sandbox could have made", path)
	}
	return f, err
}

func plantedLinkError(f resolved, format string, args ...any) error {
	return fail.New(fail.InvalidPolicy, format, args...).
		WithHint("if you made the link, use its target in the policy instead: %s", f.real)
}

// find is resolve for paths that sbx adds by itself. A path that cannot be followed counts as missing.
func (h *host) find(parts ...string) resolved {
	path := strings.Join(parts, "/")
	if !filepath.IsAbs(path) {
		return resolved{}
	}
	f, _ := h.resolve(path)
	return f
}

// walk follows the symlinks in an absolute path, whoever made them. After an error, the result's real is the folder or
// mount that is in the way.
func (h *host) walk(path string) (resolved, error) {
	result, err := symlink.Walk(path, func(path string) (string, error) {
		e := h.lstat(path)
		return e.target, e.err
	})
	f := resolved{real: result.Path, links: result.Links}
	switch {
	case err == nil:
		f.exists = true
		f.mode = h.lstat(f.real).mode
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENOTDIR):
		f.real = filepath.Join(result.Path, result.Rest)
		return f, nil
	case !isInaccessibleMount(f.real):
		f.real = filepath.Dir(f.real)
	}
	return f, err
}

// isInaccessibleMount distinguishes a dead mount, or another user's FUSE mount, from an entry in a folder that lacks
// search permission. It uses a descriptor, because a sandbox could chmod the folder between two calls.
func isInaccessibleMount(path string) bool {
	//nolint:forbidigo // O_PATH gives no access to the file
	fd, err := unix.Open(path, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return errors.Is(err, unix.ESTALE) || errors.Is(err, unix.ENOTCONN)
	}
	defer unix.Close(fd)
	return unix.Fstat(fd, new(unix.Stat_t)) != nil
}

// lstat inspects each path only once.
func (h *host) lstat(path string) entry {
	e, known := h.seen[path]
	if known {
		return e
	}
	info, err := os.Lstat(path)
	if err == nil {
		e.mode = info.Mode()
		if e.mode&fs.ModeSymlink != 0 {
			e.target, err = os.Readlink(path)
		}
	}
	e.err = errors.Unwrap(err)
	h.seen[path] = e
	return e
}

// writableAround lists the folders that contain a real path and that a sandbox can write to, or once could.
func (h *host) writableAround(path string) []string {
	areas := h.history.around(path)
	for _, area := range append(slices.Clip(h.writable), h.homes) {
		if area != "" && plan.Under(path, area) {
			areas = append(areas, area)
		}
	}
	return areas
}

// sandboxWritable reports whether a sandbox could have written what is at the real path.
func (h *host) sandboxWritable(path string) bool { return len(h.writableAround(path)) > 0 }

// attackerControlled reports whether the path passed through a symlink that a sandbox could have made.
func (h *host) attackerControlled(f resolved) bool {
	return slices.ContainsFunc(f.links, func(l symlink.Link) bool { return h.sandboxWritable(filepath.Dir(l.Path)) })
}
