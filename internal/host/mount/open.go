package mount

import (
	"errors"

	"golang.org/x/sys/unix"

	"sbx/internal/model/fail"
)

// Open opens an absolute path, and fails with ELOOP if any part of it is a symlink.
func Open(path string, flags uint64) (int, error) {
	how := unix.OpenHow{Flags: flags | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS}
	return unix.Openat2(unix.AT_FDCWD, path, &how)
}

// OpenBelow opens a path below dir without following any symlink. With O_PATH and O_NOFOLLOW, a symlink in
// the last part is opened itself.
func OpenBelow(dir int, path string, flags uint64) (int, error) {
	how := unix.OpenHow{Flags: flags | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS | unix.RESOLVE_BENEATH}
	return unix.Openat2(dir, "./"+path, &how)
}

// OpenTarget opens whatever is at a path below dir, even a symlink, to mount on it or to clone it.
func OpenTarget(dir int, path string) (int, error) {
	return OpenBelow(dir, path, unix.O_PATH|unix.O_NOFOLLOW)
}

// OpenTop opens the topmost mount on a folder. A descriptor keeps naming the folder below, but ".." at the root of a
// lookup stays where it is and then follows mounts.
func OpenTop(dir int) (int, error) {
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT}
	for {
		// EAGAIN says that something was renamed meanwhile, anywhere on the host.
		if fd, err := unix.Openat2(dir, "..", &how); err != unix.EAGAIN {
			return fd, err
		}
	}
}

// CreateTarget makes an empty folder or file to mount on.
func CreateTarget(parent int, name string, isDir bool, mode uint32) error {
	if isDir {
		return unix.Mkdirat(parent, name, mode)
	}
	return unix.Mknodat(parent, name, unix.S_IFREG|mode&0o666, 0)
}

// Missing reports whether an open failed because nothing is at the path.
func Missing(err error) bool { return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) }

// Info describes an open file.
type Info struct {
	IsDir, IsMountRoot     bool
	MountID, Device, Inode uint64
}

// Stat returns the zero Info for a file that it cannot examine.
func Stat(fd int) Info {
	const wanted = unix.STATX_TYPE | unix.STATX_INO | unix.STATX_MNT_ID
	var stat unix.Statx_t
	if unix.Statx(fd, "", unix.AT_EMPTY_PATH|unix.AT_STATX_DONT_SYNC, wanted, &stat) != nil {
		return Info{}
	}
	return Info{
		IsDir:       stat.Mode&unix.S_IFMT == unix.S_IFDIR,
		IsMountRoot: stat.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0,
		MountID:     stat.Mnt_id,
		Device:      unix.Mkdev(stat.Dev_major, stat.Dev_minor),
		Inode:       stat.Ino,
	}
}

// RefuseProc fails for a source on a procfs, through which a sandbox would reach the host's processes.
func RefuseProc(fd int) error {
	var stat unix.Statfs_t
	if err := unix.Fstatfs(fd, &stat); err != nil {
		return err
	}
	if stat.Type == unix.PROC_SUPER_MAGIC {
		return errors.New("the host's /proc is never shown")
	}
	return nil
}

// Failure explains to the user why a path could not be mounted.
func Failure(path string, err error) *fail.Error {
	failure := fail.New(fail.Failed, "cannot mount %s: %v", path, err)
	failure.Hint = fail.From(err).Hint
	switch {
	case errors.Is(err, unix.ELOOP):
		return fail.New(fail.Failed, "cannot mount %s: a part of the path has become a symlink", path).
			WithHint("look at what changed the path, then start again")
	case errors.Is(err, unix.EACCES):
		failure.Kind = fail.Denied
		failure.Hint = "a sandbox gets only what you can open yourself"
	case errors.Is(err, unix.EPERM):
		failure.Code = fail.NotPermitted
	}
	return failure
}
