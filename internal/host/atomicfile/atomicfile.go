// Package atomicfile replaces a file in one step, so that a reader sees either the old content or all of the new,
// even if the disk fills up or the writer is killed.
//
// The new content is first given a unique temporary name in the same folder. That name starts with a dot and has no
// extension, so programs that load every file in a folder skip it. A symlink at the destination is replaced, not
// followed. Errors do not name the file: the caller adds that.
package atomicfile

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// TempPrefix starts the name of every temporary file. A writer that is killed can leave one behind.
const TempPrefix = ".sbx-being-written"

// Options says how to write a file.
type Options struct {
	// Perm is the file's permissions. The umask does not apply.
	Perm fs.FileMode
	// Inherit gives the file the permissions of the one it replaces, and its owner too if the caller may.
	// Perm then applies only if there is no such file.
	Inherit bool
	// Durable flushes the content to disk before it replaces the old file.
	Durable bool
	// CreateOnly fails with fs.ErrExist instead of replacing a file.
	CreateOnly bool
	// Unnamed keeps the file out of the folder until it is complete, where the file system supports O_TMPFILE.
	// A kill during a long write then leaves nothing behind. It needs /proc.
	Unnamed bool
}

// Write replaces the file at path with data. It follows symlinks in the path of the folder.
func Write(path string, data []byte, options Options) error {
	return WriteFunc(path, options, Bytes(data))
}

// WriteFunc is like Write, but calls fill to write the content.
func WriteFunc(path string, options Options, fill func(*os.File) error) error {
	dir, err := unix.Open(filepath.Dir(path), unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	return WriteAt(dir, filepath.Base(path), options, fill)
}

// Bytes returns a fill function that writes data.
func Bytes(data []byte) func(*os.File) error {
	return func(file *os.File) error {
		_, err := file.Write(data)
		return err
	}
}

// WriteAt is like WriteFunc for a name in the open folder dir, which may be an O_PATH descriptor.
// An error from a system call is returned as a bare unix.Errno.
func WriteAt(dir int, name string, options Options, fill func(*os.File) error) error {
	return install(dir, name, options.CreateOnly, func(temp string) error {
		err := writeTemp(dir, temp, name, options, fill)
		if errno, ok := errors.AsType[unix.Errno](err); ok {
			return errno
		}
		return err
	})
}

// ReplaceAt replaces a name in the open folder dir with any kind of entry, such as a symlink or a FIFO.
// create must make that entry in dir, under the name temp.
func ReplaceAt(dir int, name string, create func(temp string) error) error {
	return install(dir, name, false, create)
}

// IsTemp reports whether name is that of a temporary file. Version 0.1.1 used TempPrefix with no suffix.
func IsTemp(name string) bool {
	return name == TempPrefix || strings.HasPrefix(name, TempPrefix+"-")
}

func install(dir int, name string, createOnly bool, create func(temp string) error) error {
	temp := TempPrefix + "-" + rand.Text()
	err := create(temp)
	switch {
	case err != nil:
	case createOnly:
		err = unix.Linkat(dir, temp, dir, name, 0)
	default:
		err = unix.Renameat(dir, temp, dir, name)
	}
	if err != nil || createOnly {
		_ = unix.Unlinkat(dir, temp, 0) // it may never have been created
	}
	return err
}

func writeTemp(dir int, temp, name string, options Options, fill func(*os.File) error) error {
	fd, unnamed, err := openTemp(dir, temp, options.Unnamed)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), name)
	err = fill(file)
	if err == nil {
		err = setPermissions(fd, dir, name, options)
	}
	if err == nil && options.Durable {
		err = file.Sync()
	}
	if err == nil && unnamed {
		err = unix.Linkat(unix.AT_FDCWD, "/proc/self/fd/"+strconv.Itoa(fd), dir, temp, unix.AT_SYMLINK_FOLLOW)
	}
	return errors.Join(err, file.Close())
}

func openTemp(dir int, temp string, tryUnnamed bool) (fd int, unnamed bool, err error) {
	if tryUnnamed {
		fd, err = unix.Openat(dir, ".", unix.O_WRONLY|unix.O_TMPFILE|unix.O_CLOEXEC, 0o600)
		if err == nil {
			return fd, true, nil
		}
	}
	fd, err = unix.Openat(dir, temp, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
	return fd, false, err
}

// setPermissions sets the mode and owner of fd, which is about to replace name in dir.
func setPermissions(fd, dir int, name string, options Options) error {
	if options.Inherit {
		var old unix.Stat_t
		err := unix.Fstatat(dir, name, &old, 0)
		if err == nil {
			_ = unix.Fchown(fd, int(old.Uid), int(old.Gid)) // only root may give a file away, and only root needs to
			return unix.Fchmod(fd, old.Mode&0o777)
		}
		if err != unix.ENOENT {
			return err
		}
	}
	return unix.Fchmod(fd, uint32(options.Perm.Perm()))
}
