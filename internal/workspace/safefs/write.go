package safefs

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// TempName is what a new entry is called for the moment before it replaces the
// old one. It is constant, so the next write clears one that a crash left.
const TempName = ".sbx-being-written"

// Write replaces path by a file, in one step.
func (a *Access) Write(path string, perm uint32, content io.Reader) error {
	return a.create(path, perm, func(file *os.File) error {
		_, err := io.Copy(file, content)
		return err
	})
}

func (a *Access) replace(path string, makeTemp func(dir int) error) error {
	return a.inParent("write", path, func(dir int, name string) error {
		// One that a kill left behind may lie in a folder that has to be made writable first.
		if err := unix.Unlinkat(dir, TempName, 0); err == unix.EACCES {
			return err
		}
		err := makeTemp(dir)
		if err == nil {
			err = unix.Renameat(dir, TempName, dir, name)
		}
		if err != nil {
			_ = unix.Unlinkat(dir, TempName, 0)
		}
		return err
	})
}

// create fills a file that has no name yet, where the file system can do that.
func (a *Access) create(path string, perm uint32, fill func(*os.File) error) error {
	return a.replace(path, func(dir int) error {
		fd, err := unix.Openat(dir, ".", unix.O_WRONLY|unix.O_TMPFILE|unix.O_CLOEXEC, 0o600)
		unnamed := err == nil
		if !unnamed {
			if fd, err = unix.Openat(dir, TempName, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600); err != nil {
				return err
			}
		}
		file := os.NewFile(uintptr(fd), path)
		if err = fill(file); err == nil {
			err = unix.Fchmod(fd, perm)
		}
		if err == nil && unnamed {
			err = unix.Linkat(unix.AT_FDCWD, procPath(fd), dir, TempName, unix.AT_SYMLINK_FOLLOW)
		}
		if err = errors.Join(err, file.Close()); err != nil {
			return cause(err)
		}
		return nil
	})
}

// cause drops the paths that package os wraps around an errno.
func cause(err error) error {
	if errno, ok := errors.AsType[unix.Errno](err); ok {
		return errno
	}
	return err
}

// Overwrite gives a file new content and keeps its inode, and so every mount of it or over it.
func (a *Access) Overwrite(path string, data []byte) error {
	return a.with("write", path, unix.O_WRONLY|unix.O_NONBLOCK, unix.S_IWUSR, func(fd int) error {
		// With the room taken first, a full disk leaves the old content whole.
		if err := unix.Fallocate(fd, unix.FALLOC_FL_KEEP_SIZE, 0, int64(len(data))+1); err == unix.ENOSPC || err == unix.EDQUOT {
			return err
		}
		for done := 0; done < len(data); {
			n, err := unix.Pwrite(fd, data[done:], int64(done))
			if err != nil {
				return err
			}
			done += n
		}
		return unix.Ftruncate(fd, int64(len(data)))
	})
}

// WriteBytes is Write for a private file.
func (a *Access) WriteBytes(path string, data []byte) error {
	return a.Write(path, 0o600, bytes.NewReader(data))
}

// Symlink replaces path by a symlink.
func (a *Access) Symlink(text, path string) error {
	return a.replace(path, func(dir int) error { return unix.Symlinkat(text, dir, TempName) })
}

// Put makes to like from. A folder is made empty, and one that is in the way must be empty.
func (a *Access) Put(from, to string) error {
	entry, old := a.Stat(from), a.Stat(to)
	if old.Exists() && old.IsDir() != entry.IsDir() {
		if err := a.Remove(to); err != nil {
			return err
		}
	}
	switch {
	case !entry.Exists():
		return a.Remove(to)
	case entry.IsDir():
		if err := a.Mkdir(to); err != nil {
			return err
		}
		return a.Chmod(to, entry.Perm())
	case entry.IsLink():
		text, err := a.Readlink(from)
		if err != nil {
			return err
		}
		return a.Symlink(text, to)
	case entry.IsPipe():
		if err := a.replace(to, func(dir int) error { return unix.Mkfifoat(dir, TempName, 0o600) }); err != nil {
			return err
		}
		return a.Chmod(to, entry.Perm())
	}
	source, err := a.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	return a.create(to, entry.Perm(), func(file *os.File) error { return copySparse(file, source, entry.Size) })
}

// copySparse skips holes, so that a file that only looks huge fills no disk.
func copySparse(to, from *os.File, size int64) error {
	for at := int64(0); at < size; {
		start, err := from.Seek(at, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) {
			break
		}
		end, endErr := from.Seek(start, unix.SEEK_HOLE)
		if err != nil || endErr != nil || end <= at {
			start, end = at, size
		}
		_, fromErr := from.Seek(start, io.SeekStart)
		_, toErr := to.Seek(start, io.SeekStart)
		if _, err := io.Copy(to, io.LimitReader(from, end-start)); errors.Join(fromErr, toErr, err) != nil {
			return errors.Join(fromErr, toErr, err)
		}
		at = end
	}
	return to.Truncate(size)
}

// Chmod sets the permissions of a file or folder.
func (a *Access) Chmod(path string, perm uint32) error {
	if a != nil {
		delete(a.lifted, path)
	}
	return a.try("chmod", path, 0, func() error { return chmod(path, perm) })
}

// SetMtime dates a file.
func (a *Access) SetMtime(path string, nanos int64) error {
	return a.with("touch", path, unix.O_PATH, 0, func(fd int) error {
		return unix.UtimesNano(procPath(fd), []unix.Timespec{unix.NsecToTimespec(nanos), unix.NsecToTimespec(nanos)})
	})
}

// Mkdir makes a folder and its parents, as the umask allows.
func (a *Access) Mkdir(path string) error {
	if a.Stat(path).IsDir() {
		return nil
	}
	if err := a.Mkdir(filepath.Dir(path)); err != nil {
		return err
	}
	err := a.inParent("mkdir", path, func(dir int, name string) error { return unix.Mkdirat(dir, name, 0o777) })
	if errors.Is(err, fs.ErrExist) && a.Stat(path).IsDir() {
		return nil
	}
	return err
}

// Sync waits until what was written at these paths is on disk.
func Sync(paths []string) error {
	const few = 100 // beyond that, one sync of each file system is faster
	synced := map[uint64]bool{}
	for _, path := range paths {
		for _, each := range []string{path, filepath.Dir(path)} {
			err := Plain.with("sync", each, unix.O_RDONLY|unix.O_NONBLOCK, 0, func(fd int) error {
				var st unix.Stat_t
				if err := unix.Fstat(fd, &st); err != nil || synced[st.Dev] {
					return err
				}
				if len(paths) <= few {
					return unix.Fsync(fd)
				}
				synced[st.Dev] = true
				return unix.Syncfs(fd)
			})
			if errors.Is(err, unix.EIO) || errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) {
				return err
			}
		}
	}
	return nil
}
