// Package safefs reads and writes folders that a sandbox can change at the same time.
//
// Paths must be clean and absolute. No symlink is followed in any component of a path. The package knows nothing about
// what the files mean.
package safefs

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

// Access performs file operations. Plain respects file permissions. An Access from Force temporarily adds the owner's
// permissions to the user's own files where needed, because a sandbox could otherwise use chmod to hide a file from sbx
// or to keep it from being moved.
type Access struct {
	// lifted maps each path whose permissions were widened to its original mode.
	lifted map[string]uint32
	// cleaned holds the folders from which leftover temporary files have been removed.
	cleaned map[string]bool
}

// Plain is the Access that never changes permissions.
var Plain *Access

// Force returns an Access that overrides permissions. The caller must close it.
func Force() *Access { return &Access{lifted: map[string]uint32{}, cleaned: map[string]bool{}} }

// Close restores the original permissions, children first. The Access can still be used afterwards.
func (a *Access) Close() {
	for _, path := range slices.Backward(slices.Sorted(maps.Keys(a.lifted))) {
		_ = chmod(path, a.lifted[path]) // it may be gone
	}
	clear(a.lifted)
}

func open(path string, flags int) (int, error) {
	fd, err := openAt(unix.AT_FDCWD, path, flags)
	if err == unix.EROFS {
		return openInTwin(path, flags)
	}
	if err != nil {
		return fd, err
	}
	return inTwin(fd, path, flags), nil
}

func openAt(dir int, path string, flags int) (int, error) {
	how := unix.OpenHow{Flags: uint64(flags | unix.O_CLOEXEC | unix.O_NOFOLLOW), Resolve: unix.RESOLVE_NO_SYMLINKS}
	for {
		if fd, err := unix.Openat2(dir, path, &how); err != unix.EINTR {
			return fd, err
		}
	}
}

// Works reports whether the kernel lets this process call openat2, without which nothing here can be opened.
func Works() bool {
	_, err := openAt(-1, "", unix.O_PATH)
	return err != unix.ENOSYS && err != unix.EPERM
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

// try runs op. If that fails with EACCES and a is from Force, it adds the rights to path and runs op again.
func (a *Access) try(verb, path string, rights uint32, op func() error) error {
	err := op()
	if err == unix.EACCES && a != nil {
		a.lift(path, rights)
		err = op()
		// Restore a file's mode at once, because the change also shows through its other hard links.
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

// lift adds the rights to path, and search permission to the folders above it.
func (a *Access) lift(path string, rights uint32) {
	if path == "/" {
		return
	}
	a.lift(filepath.Dir(path), unix.S_IXUSR)
	entry := Plain.Stat(path)
	if !entry.Exists() || !entry.Own() || entry.Mode&rights == rights {
		return
	}
	if err := chmod(path, entry.Mode|rights); err != nil {
		return
	}
	if _, known := a.lifted[path]; !known {
		a.lifted[path] = entry.Mode
	}
}

// with opens path and runs op on the descriptor.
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

// inParent opens the folder that contains path and runs op, which must create, remove or replace the entry.
func (a *Access) inParent(verb, path string, op func(dir int, name string) error) error {
	const rights = unix.S_IWUSR | unix.S_IXUSR
	err := a.with(verb, filepath.Dir(path), unix.O_PATH|unix.O_DIRECTORY, rights, func(dir int) error {
		return op(dir, filepath.Base(path))
	})
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		failure.Path = path
	} else if a != nil {
		delete(a.lifted, path)
	}
	return err
}

// Lock takes an exclusive flock on a file or folder, waiting if necessary. Closing the file releases the lock.
func Lock(path string) (*os.File, error) { return lock(path, unix.LOCK_EX) }

// TryLock is like Lock, but fails instead of waiting.
func TryLock(path string) (*os.File, error) { return lock(path, unix.LOCK_EX|unix.LOCK_NB) }

// Share takes a lock that only keeps Lock and TryLock out.
func Share(path string) (*os.File, error) { return lock(path, unix.LOCK_SH) }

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
