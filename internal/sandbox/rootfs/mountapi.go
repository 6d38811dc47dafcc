package rootfs

import (
	"fmt"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	plain    = unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV
	readOnly = plain | unix.MOUNT_ATTR_RDONLY
)

// newFilesystem returns a detached mount. Each option is NAME or NAME=VALUE.
func newFilesystem(kind string, attributes int, options ...string) (int, error) {
	context, err := unix.Fsopen(kind, unix.FSOPEN_CLOEXEC)
	if err != nil {
		return -1, fmt.Errorf("cannot mount %s: %w", kind, err)
	}
	defer unix.Close(context)
	for _, option := range append(options, "source="+kind) {
		if name, value, found := strings.Cut(option, "="); found {
			err = unix.FsconfigSetString(context, name, value)
		} else {
			err = unix.FsconfigSetFlag(context, name)
		}
		if err != nil {
			return -1, fmt.Errorf("cannot mount %s with %s: %w", kind, option, err)
		}
	}
	if err := unix.FsconfigCreate(context); err != nil {
		return -1, fmt.Errorf("cannot mount %s: %w", kind, err)
	}
	tree, err := unix.Fsmount(context, unix.FSMOUNT_CLOEXEC, attributes)
	if err != nil {
		return -1, fmt.Errorf("cannot mount %s: %w", kind, err)
	}
	return tree, nil
}

// clone returns a detached copy of what fd names. It is always recursive, since
// a copy without the mounts below would uncover what they hide. It only ever
// adds attributes, so the host's noexec or read-only holds inside too.
func clone(fd int, attributes uint64) (int, error) {
	const flags = unix.AT_EMPTY_PATH | unix.AT_RECURSIVE
	tree, err := unix.OpenTree(fd, "", flags|unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC)
	if err != nil {
		return -1, err
	}
	if err := unix.MountSetattr(tree, "", flags, &unix.MountAttr{Attr_set: attributes}); err != nil {
		unix.Close(tree)
		return -1, err
	}
	return tree, nil
}

// makePrivate cuts off the thread's mount namespace from every other.
func makePrivate() error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("cannot make mounts private: %w", err)
	}
	return nil
}

func attach(tree, target int) error {
	return unix.MoveMount(tree, "", target, "", unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH)
}

// openSource opens a real path of the host's, and fails if any part of it is a symlink.
func openSource(path string, flags uint64) (int, error) {
	return unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: flags | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
}

// openBelow opens a path below dir without following any symlink. A last part that is one is opened itself.
func openBelow(dir int, path string) (int, error) {
	return unix.Openat2(dir, "./"+path, &unix.OpenHow{
		Flags:   unix.O_PATH | unix.O_NOFOLLOW | unix.O_CLOEXEC,
		Resolve: unix.RESOLVE_NO_SYMLINKS | unix.RESOLVE_BENEATH,
	})
}

// node is what matters here of an open file. It is zero if the file cannot be examined.
type node struct {
	dir, mountRoot bool
	mount          uint64
	identity       identity
}

type identity struct{ device, inode uint64 }

func examine(fd int) node {
	var stat unix.Statx_t
	if unix.Statx(fd, "", unix.AT_EMPTY_PATH|unix.AT_STATX_DONT_SYNC, unix.STATX_TYPE|unix.STATX_INO|unix.STATX_MNT_ID, &stat) != nil {
		return node{}
	}
	return node{
		dir:       stat.Mode&unix.S_IFMT == unix.S_IFDIR,
		mountRoot: stat.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0,
		mount:     stat.Mnt_id,
		identity:  identity{unix.Mkdev(stat.Dev_major, stat.Dev_minor), stat.Ino},
	}
}

func fdPath(fd int) string { return fmt.Sprintf("/proc/self/fd/%d", fd) }
