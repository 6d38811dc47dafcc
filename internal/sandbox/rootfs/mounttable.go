package rootfs

import (
	"fmt"
	"os"
	"slices"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"sbx/internal/model/plan"
)

// mountTable is the kernel's list of this process's mounts.
type mountTable []*mountinfo.Info

// readMountTable reads the table from a procfs, and fails if something is mounted in the way.
func readMountTable(proc int) (mountTable, error) {
	how := unix.OpenHow{Flags: unix.O_RDONLY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_XDEV}
	fd, err := unix.Openat2(proc, "self/mountinfo", &how)
	if err != nil {
		return nil, fmt.Errorf("cannot open the mount table: %w", err)
	}
	file := os.NewFile(uintptr(fd), "mountinfo")
	defer file.Close()
	table, err := mountinfo.GetMountsFromReader(file, nil)
	if err != nil {
		return nil, fmt.Errorf("cannot read the mount table: %w", err)
	}
	return table, nil
}

// find returns nil if no mount has this id.
func (t mountTable) find(id int) *mountinfo.Info {
	i := slices.IndexFunc(t, func(m *mountinfo.Info) bool { return m.ID == id })
	if i < 0 {
		return nil
	}
	return t[i]
}

// isCovered reports whether no path leads to m, because another mount lies on top of it or of an ancestor.
//
// A mount on a folder that merely leads to m counts only if lasts says so. Otherwise a rename could bring m out
// from under it.
func (t mountTable) isCovered(m *mountinfo.Info, lasts func(cover, parent *mountinfo.Info) bool) bool {
	var child *mountinfo.Info
	for m != nil && m != child {
		for _, other := range t {
			switch {
			case other.Parent != m.ID || other == m || other == child:
			case other.Mountpoint == m.Mountpoint:
				return true
			case child != nil && plan.Under(child.Mountpoint, other.Mountpoint) && lasts(other, m):
				return true
			}
		}
		child, m = m, t.find(m.Parent)
	}
	return false
}

func deviceOf(m *mountinfo.Info) uint64 { return unix.Mkdev(uint32(m.Major), uint32(m.Minor)) }
