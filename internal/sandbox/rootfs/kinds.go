package rootfs

import (
	"errors"

	"golang.org/x/sys/unix"

	"sbx/internal/model/plan"
)

func (r *Root) add(m plan.Mount) error {
	switch {
	case m.Kind == plan.Temp:
		return r.addFilesystem(m.Target, "tmpfs", plain, "mode="+tempMode(m.Target))
	case m.Kind == plan.Link:
		return r.link(m.Target, string(m.Data))
	case m.Kind == plan.Mask || m.Kind == plan.Pin || m.Kind == plan.Redirect || (m.Keep && m.Kind != plan.Overlay):
		return r.cover(m)
	case m.Kind == plan.File:
		if done, err := r.writeInRoot(m); done || err != nil {
			return err
		}
	}
	tree, err := r.tree(m)
	if err != nil {
		return err
	}
	defer unix.Close(tree)
	if m.Kind == plan.Copy || (m.Kind == plan.Write && m.Target == r.home) {
		r.ours[examine(tree).mount] = true
	}
	return r.place(tree, m.Target)
}

// tempMode is sticky only where programs expect that: in a sticky /dev, `> /dev/null` would be refused.
func tempMode(target string) string {
	if target == "/tmp" || target == "/var/tmp" || target == "/dev/shm" {
		return "1777"
	}
	return "0755"
}

// tree returns the detached mount that m shows.
func (r *Root) tree(m plan.Mount) (int, error) {
	switch m.Kind {
	case plan.Read:
		return r.cloneSource(m.Source, readOnly)
	case plan.Write:
		return r.cloneSource(m.Source, plain)
	case plan.Device:
		// A device can be written through a read-only mount, but its owner cannot chmod it.
		return r.cloneSource(m.Source, unix.MOUNT_ATTR_NOSUID|unix.MOUNT_ATTR_RDONLY)
	case plan.Overlay:
		if len(r.overlays) == 0 {
			return -1, errors.New("its layer is missing")
		}
		tree := r.overlays[0]
		r.overlays = r.overlays[1:]
		return unix.FcntlInt(uintptr(tree), unix.F_DUPFD_CLOEXEC, 0)
	case plan.Copy:
		return r.staging(plain, func(name string) error { return r.copy(m, name) })
	case plan.File:
		return r.staging(readOnly, func(name string) error { return r.writeFile(r.stage, name, m) })
	case plan.Redirect:
		return r.staging(readOnly, func(name string) error { return unix.Symlinkat(string(m.Data), r.stage, name) })
	default:
		return -1, unix.EINVAL
	}
}

func (r *Root) cloneSource(source string, attributes uint64) (int, error) {
	fd, err := r.open(source)
	if err != nil {
		return -1, err
	}
	defer unix.Close(fd)
	var stat unix.Statfs_t
	if err := unix.Fstatfs(fd, &stat); err != nil {
		return -1, err
	}
	if stat.Type == unix.PROC_SUPER_MAGIC {
		return -1, errors.New("the host's /proc is never shown")
	}
	tree, err := clone(fd, attributes)
	if err == nil && attributes&unix.MOUNT_ATTR_RDONLY != 0 {
		err = checkReadOnly(tree)
	}
	return tree, err
}
