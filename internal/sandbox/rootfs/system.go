package rootfs

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"sbx/internal/host/mount"
	"sbx/internal/model/plan"
)

// addSystem mounts what every sandbox has: /dev, /proc and the temporary folders.
func (r *Root) addSystem() error {
	mounts := []plan.Mount{
		{Kind: plan.Temp, Target: "/dev"},
		{Kind: plan.Temp, Target: "/tmp"},
		{Kind: plan.Temp, Target: "/var/tmp"},
	}
	for _, name := range []string{"null", "zero", "full", "random", "urandom", "tty"} {
		mounts = append(mounts, plan.Mount{Kind: plan.Device, Source: "/dev/" + name, Target: "/dev/" + name})
	}
	for name, to := range map[string]string{
		"ptmx": "pts/ptmx", "fd": "/proc/self/fd",
		"stdin": "/proc/self/fd/0", "stdout": "/proc/self/fd/1", "stderr": "/proc/self/fd/2",
	} {
		mounts = append(mounts, plan.Mount{Kind: plan.Link, Target: "/dev/" + name, Data: []byte(to)})
	}
	for _, m := range append(mounts, plan.Mount{Kind: plan.Temp, Target: "/dev/shm"}) {
		if err := r.Add(m); err != nil {
			return err
		}
	}
	const noExec = unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NOEXEC
	if err := r.addFilesystem("/dev/pts", "devpts", noExec, "ptmxmode=0666", "mode=0600", "max=512"); err != nil {
		return err
	}
	if err := r.addFilesystem("/proc", "proc", noExec|unix.MOUNT_ATTR_NODEV); err != nil {
		return err
	}
	var err error
	if r.procFD, err = mount.OpenTarget(r.fd, "/proc"); err != nil {
		return err
	}
	if os.Getuid() == 0 {
		return r.protectProc()
	}
	return nil
}

func (r *Root) addFilesystem(target, kind string, flags mount.Flags, options ...string) error {
	tree, err := newFilesystem(kind, flags, options...)
	if err != nil {
		return err
	}
	defer unix.Close(tree)
	if err := r.place(tree, target, false); err != nil {
		return err
	}
	if made := mount.Stat(tree); kind == "tmpfs" {
		r.ours[made.MountID] = true
	} else {
		r.interfaces.own = append(r.interfaces.own, made.Device)
	}
	return nil
}

// protectProc makes everything in /proc read-only, except the processes. uid 0 needs no capability to write
// core_pattern, or to change the mode of an entry for the whole host. This is done only for root, because the
// kernel refuses a nested sandbox a new /proc if parts of the old one are covered.
func (r *Root) protectProc() error {
	entries, err := os.ReadDir(fdPath(r.fd) + "/proc")
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if entry.Name() == "1" || entry.Type() == os.ModeSymlink {
			continue
		}
		if err := r.makeReadOnly("/proc/" + entry.Name()); err != nil && !errors.Is(err, unix.ENOENT) {
			return fmt.Errorf("cannot protect /proc/%s: %w", entry.Name(), err)
		}
	}
	return nil
}

func (r *Root) makeReadOnly(target string) error {
	fd, err := mount.OpenTarget(r.fd, target)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return mount.Bind(fd, fd, mount.ReadOnly)
}
