// Package mount wraps the kernel's descriptor-based mount API. Nothing here mounts by name or follows a
// symlink, so what was opened and checked is what gets mounted. It knows nothing of plans.
package mount

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

// Flags are MOUNT_ATTR_* bits to add to a mount.
type Flags uint64

// The flags of nearly every mount in a sandbox.
const (
	Writable Flags = unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV
	ReadOnly Flags = Writable | unix.MOUNT_ATTR_RDONLY
)

// Restrict adds flags to a mount and to all mounts below it. It never clears a flag, so the host's noexec or
// read-only holds in a sandbox too.
func Restrict(fd int, flags Flags) error {
	return unix.MountSetattr(fd, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: uint64(flags)})
}

// Clone returns a detached bind mount of what fd names. It is always recursive, because a copy without the
// mounts below it would uncover what they hide.
func Clone(fd int, flags Flags) (int, error) {
	tree, err := unix.OpenTree(fd, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE|unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC)
	if err != nil {
		return -1, err
	}
	err = Restrict(tree, flags)
	if err == nil && flags&unix.MOUNT_ATTR_RDONLY != 0 && !IsReadOnly(tree) {
		err = errors.New("a read-only mount is writable")
	}
	if err != nil {
		unix.Close(tree)
		return -1, err
	}
	return tree, nil
}

// Attach mounts a detached tree on the target.
func Attach(tree, target int) error {
	return unix.MoveMount(tree, "", target, "", unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH)
}

// Bind makes the source appear at the target, with more flags.
func Bind(source, target int, flags Flags) error {
	tree, err := Clone(source, flags)
	if err != nil {
		return err
	}
	defer unix.Close(tree)
	return Attach(tree, target)
}

// Direct mounts in this process's own mount namespace.
type Direct struct{}

// Bind is the function Bind.
func (Direct) Bind(source, target int, flags Flags) error { return Bind(source, target, flags) }

// Move moves the mount whose root is source.
func (Direct) Move(source, target int) error { return Attach(source, target) }

// SetPropagation gives every mount of this namespace the propagation type MS_PRIVATE or MS_SLAVE.
func SetPropagation(kind uintptr) error {
	if err := unix.Mount("", "/", "", unix.MS_REC|kind, ""); err != nil {
		return fmt.Errorf("cannot separate the mounts from the host's: %w", err)
	}
	return nil
}

// IsReadOnly reports whether fd is known to lie on a read-only mount.
func IsReadOnly(fd int) bool {
	var stat unix.Statfs_t
	return unix.Fstatfs(fd, &stat) == nil && stat.Flags&unix.ST_RDONLY != 0
}
