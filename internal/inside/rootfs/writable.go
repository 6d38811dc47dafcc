package rootfs

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"sbx/internal/hostns"
	"sbx/internal/plan"
	"sbx/internal/privilege"
)

// opening is one path that becomes writable: where it is in the unit, and a copy of the host's mounts there.
type opening struct {
	path         string
	target, tree int
}

// MakeWritable gives paths back the flags that they have on the host, in a unit that systemd has made read-only throughout.
//
// ReadWritePaths would do that as root and by name. A caller who swaps a folder for a symlink meanwhile could have
// any folder mounted on any other, their own on that of sbx-init among them. Here a path is looked up with the
// caller's rights and through no symlink, and only descriptors are mounted.
func MakeWritable(paths []string, who plan.Identity) error {
	var openings []*opening
	defer func() {
		for _, o := range openings {
			unix.Close(o.target)
			unix.Close(o.tree)
		}
	}()
	err := hostns.Visit(func(enter func() error) error {
		if err := privilege.OpenAs(who, privilege.Of(unix.CAP_SYS_ADMIN, unix.CAP_SYS_CHROOT)); err != nil {
			return err
		}
		for _, path := range paths {
			target, err := openSource(path, unix.O_PATH)
			switch {
			case err == nil:
				openings = append(openings, &opening{path: path, target: target, tree: -1})
			case errors.Is(err, unix.ENOENT): // PID 1 knows whether that matters
			case errors.Is(err, unix.EACCES): // FUSE lets in only a process that is wholly its owner's
				return mountFailure(path, err).WithHint("a sandbox gets only what you can open yourself. On FUSE, such as sshfs, use `--backend rootless`")
			default:
				return mountFailure(path, err)
			}
		}
		if err := enter(); err != nil {
			return err
		}
		for _, o := range openings {
			if err := o.cloneFromHost(); err != nil {
				return mountFailure(o.path, err)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, o := range openings {
		if err := attach(o.tree, o.target); err != nil {
			return mountFailure(o.path, err)
		}
	}
	return nil
}

func (o *opening) cloneFromHost() error {
	source, err := openSource(o.path, unix.O_PATH)
	if err != nil {
		return err
	}
	defer unix.Close(source)
	// Only ever a file on itself, since root goes on to use this namespace.
	if found := examine(source).identity; found == (identity{}) || found != examine(o.target).identity {
		return errors.New("it was replaced during the start")
	}
	if o.tree, err = clone(source, 0); err != nil {
		return err
	}
	// The copy is a peer of the host's mount: what was mounted on it would appear on the host.
	if err := unix.MountSetattr(o.tree, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &unix.MountAttr{Propagation: unix.MS_PRIVATE}); err != nil {
		return fmt.Errorf("cannot make it private: %w", err)
	}
	return nil
}
