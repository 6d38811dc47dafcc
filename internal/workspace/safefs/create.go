package safefs

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Create writes a new file with mode 0600. It fails if anything is at path already.
func Create(path string, data []byte) error {
	return Plain.inParent("create", path, func(dir int, name string) error {
		fd, err := unix.Openat(dir, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
		if err != nil {
			return err
		}
		file := os.NewFile(uintptr(fd), path)
		_, err = file.Write(data)
		return cause(errors.Join(err, file.Close()))
	})
}

// Mkfifo atomically replaces path with a FIFO.
func (a *Access) Mkfifo(path string, perm uint32) error {
	if err := a.replace(path, func(dir int, temp string) error { return unix.Mkfifoat(dir, temp, 0o600) }); err != nil {
		return err
	}
	return a.Chmod(path, perm)
}

// MkdirPrivate makes a folder and its missing parents, with mode 0700.
func MkdirPrivate(path string) error {
	if Plain.Stat(path).IsDir() {
		return nil
	}
	if parent := filepath.Dir(path); parent != path {
		if err := MkdirPrivate(parent); err != nil {
			return err
		}
	}
	err := Plain.inParent("mkdir", path, func(dir int, name string) error { return unix.Mkdirat(dir, name, 0o700) })
	if errors.Is(err, fs.ErrExist) && Plain.Stat(path).IsDir() {
		return nil
	}
	return err
}

// MkdirNew makes a folder, subject to the umask. It fails if anything is at path already.
func MkdirNew(path string) error {
	return Plain.inParent("mkdir", path, func(dir int, name string) error { return unix.Mkdirat(dir, name, 0o777) })
}

// OpenFolder opens a folder, for use as the starting point of a path.
func OpenFolder(path string) (*os.File, error) {
	fd, err := open(path, unix.O_PATH|unix.O_DIRECTORY)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(fd), path), nil
}
