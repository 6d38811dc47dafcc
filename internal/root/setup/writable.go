package setup

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"sbx/internal/host/mount"
	"sbx/internal/host/privilege"
	"sbx/internal/proto/handoff"
)

// writablePath is one of the plan's writable paths, opened, and a detached copy of its mounts.
type writablePath struct {
	path         string
	target, tree int
}

// narrowWritable leaves only the plan's writable paths writable in the unit.
//
// systemd resolves ReadWritePaths by name as root, so it is given only anchors: ancestors that no user can
// swap for a symlink, such as /home/dev. Here each path is opened with the caller's rights and through no
// symlink. It is cloned while it is writable, its anchor is made read-only, and the clone is mounted on the
// very descriptor that it was cloned from. So a caller who swaps a folder gains nothing.
func narrowWritable(config handoff.Config) error {
	if err := mount.SetPropagation(unix.MS_SLAVE); err != nil {
		return err
	}
	// Every descriptor here is closed by the execve that ends this program.
	var writable []writablePath
	err := privilege.OpenAs(config.Identity, func() (err error) {
		writable, err = cloneAll(config.Writable)
		return err
	})
	if err != nil {
		return err
	}
	for _, anchor := range config.Anchors {
		if err := makeReadOnly(anchor); err != nil {
			return fmt.Errorf("cannot make %s read-only: %w", anchor, err)
		}
	}
	for _, w := range writable {
		if err := mount.Attach(w.tree, w.target); err != nil {
			return mount.Failure(w.path, err)
		}
	}
	return nil
}

func cloneAll(paths []string) ([]writablePath, error) {
	var all []writablePath
	for _, path := range paths {
		target, err := mount.Open(path, unix.O_PATH)
		if err == nil {
			err = unix.Fstat(target, new(unix.Stat_t))
		}
		switch {
		case errors.Is(err, unix.ENOENT):
			continue // PID 1 knows whether that matters
		case errors.Is(err, unix.EACCES):
			// FUSE admits only a process all of whose ids are its owner's.
			return nil, mount.Failure(path, err).WithHint(
				"a sandbox gets only what you can open yourself. On FUSE, such as sshfs, use `--backend rootless`")
		case err != nil:
			return nil, mount.Failure(path, err)
		}
		tree, err := mount.Clone(target, 0)
		if err != nil {
			return nil, mount.Failure(path, err)
		}
		all = append(all, writablePath{path, target, tree})
	}
	return all, nil
}

func makeReadOnly(anchor string) error {
	fd, err := mount.Open(anchor, unix.O_PATH)
	if err != nil {
		return err
	}
	return mount.Restrict(fd, unix.MOUNT_ATTR_RDONLY)
}
