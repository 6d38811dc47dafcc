// Package safefs reads and writes folders that a sandbox can change at the same time.
//
// Paths are clean and absolute, and no symlink is followed in any part of one.
// The package knows nothing of what the files mean.
package safefs

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

// Access reaches files. A nil Access keeps to their modes. One from Force
// lifts the modes of the user's own files where they are in the way, since a
// sandbox could otherwise hide or hold on to a file with chmod.
type Access struct {
	// lifted holds the modes to put back.
	lifted map[string]uint32
}

// Plain keeps to the modes of files.
var Plain *Access

// Force returns an Access that must be closed.
func Force() *Access { return &Access{lifted: map[string]uint32{}} }

// Close puts back the modes that were lifted, children first.
func (a *Access) Close() {
	for _, path := range slices.Backward(slices.Sorted(maps.Keys(a.lifted))) {
		_ = chmod(path, a.lifted[path]) // it may be gone
	}
	clear(a.lifted)
}

func open(path string, flags int) (int, error) {
	how := unix.OpenHow{Flags: uint64(flags | unix.O_CLOEXEC | unix.O_NOFOLLOW), Resolve: unix.RESOLVE_NO_SYMLINKS}
	for {
		if fd, err := unix.Openat2(unix.AT_FDCWD, path, &how); err != unix.EINTR {
			return fd, err
		}
	}
}

func procPath(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

func chmod(path string, mode uint32) error {
	fd, err := open(path, unix.O_PATH)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	if entryOf(fd).IsLink() {
		return unix.ELOOP
	}
	return unix.Chmod(procPath(fd), mode&0o7777)
}

// try runs op, and once more with the owner's rights on path if a mode refused it.
func (a *Access) try(verb, path string, rights uint32, op func() error) error {
	err := op()
	if err == unix.EACCES && a != nil {
		a.lift(path, rights)
		err = op()
		// A file gets its mode back at once, since that shows under its other names too.
		if mode, lifted := a.lifted[path]; lifted && mode&unix.S_IFMT != unix.S_IFDIR {
			_ = Plain.Chmod(path, mode) // it may be gone
			delete(a.lifted, path)
		}
	}
	if err != nil {
		return &fs.PathError{Op: verb, Path: path, Err: err}
	}
	return nil
}

func (a *Access) lift(path string, rights uint32) {
	if path == "/" {
		return
	}
	a.lift(filepath.Dir(path), unix.S_IXUSR)
	entry := Plain.Stat(path)
	if !entry.Exists() || !entry.Own() || entry.Mode&rights == rights || chmod(path, entry.Mode|rights) != nil {
		return
	}
	if _, known := a.lifted[path]; !known {
		a.lifted[path] = entry.Mode
	}
}

// with runs op on a descriptor of path.
func (a *Access) with(verb, path string, flags int, rights uint32, op func(fd int) error) error {
	return a.try(verb, path, rights, func() error {
		fd, err := open(path, flags)
		if err != nil {
			return err
		}
		defer unix.Close(fd)
		return op(fd)
	})
}

// inParent runs op on the folder that holds path. What was at path is then gone or replaced.
func (a *Access) inParent(verb, path string, op func(dir int, name string) error) error {
	err := a.with(verb, filepath.Dir(path), unix.O_PATH|unix.O_DIRECTORY, unix.S_IWUSR|unix.S_IXUSR, func(dir int) error {
		return op(dir, filepath.Base(path))
	})
	if failure, ok := err.(*fs.PathError); ok { //nolint:errorlint // try makes it
		failure.Path = path
	} else if a != nil {
		delete(a.lifted, path)
	}
	return err
}

// Lock waits until it has a file or folder to itself. Closing the result lets go.
func Lock(path string) (*os.File, error) { return lock(path, unix.LOCK_EX) }

// TryLock is Lock, but fails if another process has the lock.
func TryLock(path string) (*os.File, error) { return lock(path, unix.LOCK_EX|unix.LOCK_NB) }

func lock(path string, how int) (*os.File, error) {
	fd, err := open(path, unix.O_RDONLY)
	if err == nil {
		for err = unix.EINTR; err == unix.EINTR; {
			err = unix.Flock(fd, how)
		}
		if err == nil {
			return os.NewFile(uintptr(fd), path), nil
		}
		_ = unix.Close(fd)
	}
	return nil, &fs.PathError{Op: "lock", Path: path, Err: err}
}
