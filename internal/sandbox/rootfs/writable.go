package rootfs

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"sbx/internal/host/privilege"
	"sbx/internal/hostns"
	"sbx/internal/model/plan"
)

// opening is one path that becomes writable: where it is in the unit, and a copy of the host's mounts there.
type opening struct {
	path         string
	identity     identity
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
			o := &opening{path: path, tree: -1}
			var err error
			switch o.target, o.identity, err = identify(path); {
			case err == nil:
				openings = append(openings, o)
			case errors.Is(err, unix.ENOENT): // PID 1 knows whether that matters
			case errors.Is(err, unix.EACCES): // FUSE lets in only a process that is wholly its owner's
				return mountFailure(path, err).WithHint("a sandbox gets only what you can open yourself. On FUSE, such as sshfs, use `--backend rootless`")
			default:
				return mountFailure(path, err)
			}
		}
		if err := enterPrivateCopy(enter); err != nil {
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

// identify opens a path, and says which file it is.
func identify(path string) (int, identity, error) {
	fd, err := openSource(path, unix.O_PATH)
	if err != nil {
		return -1, identity{}, err
	}
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		unix.Close(fd)
		return -1, identity{}, err
	}
	return fd, identity{stat.Dev, stat.Ino}, nil
}

// enterPrivateCopy is needed since a clone of the host's own mount would be its peer, so that what
// was mounted on it would appear on the host. It would also leave out any unbindable mount below.
func enterPrivateCopy(enter func() error) error {
	if err := enter(); err != nil {
		return err
	}
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return fmt.Errorf("cannot copy the host's mounts: %w", err)
	}
	return makePrivate()
}

func (o *opening) cloneFromHost() error {
	source, found, err := identify(o.path)
	if err != nil {
		return err
	}
	defer unix.Close(source)
	// Only ever a file on itself, since root goes on to use the unit's namespace.
	if found != o.identity {
		return errors.New("it was replaced during the start")
	}
	o.tree, err = clone(source, 0)
	return err
}
