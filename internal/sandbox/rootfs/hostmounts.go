package rootfs

import (
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"sbx/internal/host/mount"
	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/model/text"
)

// A folder is shown with the mounts below it. Some of those, as in a build chroot, hold no files but lead to the
// host's processes or kernel. This file calls them host interfaces, and keeps them out of the sandbox.

// kernelFilesystems lists the types of file system that are host interfaces.
var kernelFilesystems = []string{
	"proc", "sysfs", "cgroup", "cgroup2", "cpuset", "devpts", "devtmpfs", "mqueue", "nsfs", "pidfs",
	"debugfs", "tracefs", "bpf", "securityfs", "selinuxfs", "smackfs", "apparmorfs", "binfmt_misc", "configfs",
	"efivarfs", "pstore", "fusectl", "resctrl", "nfsd", "rpc_pipefs", "binder", "functionfs", "gadgetfs", "xenfs",
}

// usualPlaces says where a plan may show parts of such a file system. The planner checks those paths by name.
var usualPlaces = map[string]string{"sysfs": "/sys", "efivarfs": "/sys", "devtmpfs": "/dev", "binder": "/dev"}

// hostInterfaces tells host interfaces from other mounts.
type hostInterfaces struct {
	// own holds the devices of the sandbox's own /proc and /dev/pts.
	own []uint64
	// runtime holds the devices of the tmpfs mounts that have the host's buses, sockets and shared memory.
	runtime []uint64
}

func isRuntimeFolder(dir string) bool {
	return dir == "/run" || dir == "/dev" || dir == "/dev/shm" || path.Dir(dir) == "/run/user"
}

func (h *hostInterfaces) includes(m *mountinfo.Info) bool {
	if slices.Contains(h.runtime, deviceOf(m)) {
		// One folder of such a tmpfs is ordinary: people keep build output there.
		return m.Root == "/" && !isRuntimeFolder(m.Mountpoint)
	}
	if place, found := usualPlaces[m.FSType]; found {
		return !plan.Under(m.Mountpoint, place)
	}
	return slices.Contains(kernelFilesystems, m.FSType) && !slices.Contains(h.own, deviceOf(m))
}

// maskHostInterfaces masks the host interfaces below the plan's sources. It does so in this namespace's copy of
// the host's mounts, before any source is cloned, so every clone has the masks, even one that is made during the
// run. No mount arrives later, since the namespace is private.
//
// It finds the mounts by path, and a running sandbox can rename a path. checkHostInterfaces catches what it missed.
func (r *Root) maskHostInterfaces(p *plan.Plan) error {
	table, err := readMountTable(r.procFD)
	if err != nil {
		return err
	}
	for _, m := range table {
		if m.FSType == "tmpfs" && isRuntimeFolder(m.Mountpoint) {
			r.interfaces.runtime = append(r.interfaces.runtime, deviceOf(m))
		}
	}
	sources := p.Writable()
	for _, m := range p.Mounts {
		if m.Source != "" {
			sources = append(sources, m.Source)
		}
	}
	for _, m := range table {
		if !r.interfaces.includes(m) || !plan.UnderAny(path.Dir(m.Mountpoint), sources) {
			continue
		}
		if err := r.maskHostInterface(table, m.Mountpoint); err != nil {
			return fmt.Errorf("cannot mask the %s mount at %s: %w", m.FSType, m.Mountpoint, err)
		}
	}
	return nil
}

func (r *Root) maskHostInterface(table mountTable, mountpoint string) error {
	target, err := mount.Open(mountpoint, unix.O_PATH|unix.O_NOFOLLOW)
	if errors.Is(err, unix.EACCES) {
		return r.maskClosedAncestor(mountpoint)
	}
	if err != nil {
		return nil //nolint:nilerr // it is covered or was moved, and checkHostInterfaces tells which
	}
	defer unix.Close(target)
	found := mount.Stat(target)
	top := table.find(int(found.MountID))
	if top == nil || !found.IsMountRoot || !r.interfaces.includes(top) {
		return nil
	}
	return r.maskOnHost(target)
}

// maskClosedAncestor masks the folder that keeps the caller from reaching a path, if it is another user's. A
// folder of the caller's own is left for checkHostInterfaces to refuse, because a running sandbox could open it
// again and move the mount out from under the mask.
func (r *Root) maskClosedAncestor(below string) error {
	dir, err := mount.Open(path.Dir(below), unix.O_PATH|unix.O_DIRECTORY)
	if errors.Is(err, unix.EACCES) {
		return r.maskClosedAncestor(path.Dir(below))
	}
	if err != nil {
		return nil //nolint:nilerr // as in maskHostInterface
	}
	defer unix.Close(dir)
	var stat unix.Stat_t
	if err := unix.Fstat(dir, &stat); err != nil {
		return err
	}
	if int(stat.Uid) == os.Getuid() || !errors.Is(unix.Fstatat(dir, ".", &stat, 0), unix.EACCES) {
		return nil
	}
	return r.maskOnHost(dir)
}

func (r *Root) maskOnHost(target int) error {
	empty, err := r.stage(func(name string) error {
		r.hostMasks = append(r.hostMasks, "/"+name)
		return mount.CreateTarget(r.stageFD, name, mount.Stat(target).IsDir, 0)
	})
	if err != nil {
		return err
	}
	defer unix.Close(empty)
	return mount.Bind(empty, target, mount.ReadOnly)
}

// checkHostInterfaces fails if the finished sandbox's mount table has a host interface that is not covered.
func (r *Root) checkHostInterfaces() error {
	table, err := readMountTable(r.procFD)
	if err != nil {
		return err
	}
	stage := mount.Stat(r.stageFD).Device
	lasts := func(cover, parent *mountinfo.Info) bool {
		isMask := deviceOf(cover) == stage && slices.Contains(r.hostMasks, cover.Root)
		return isMask || strings.HasPrefix(parent.Options, "ro")
	}
	for _, m := range table {
		if r.interfaces.includes(m) && !table.isCovered(m, lasts) {
			const format = "cannot show %s: it is a %s mount that leads to the host's processes or kernel"
			return fail.New(fail.Failed, format, m.Mountpoint, m.FSType).
				WithHint("remove it from the policy, or unmount it: sudo umount %s", text.Shell(m.Mountpoint))
		}
	}
	return nil
}
