package covers

import (
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"sbx/internal/host/mount"
	"sbx/internal/model/plan"
)

// base is a mount from whose descriptor the targets in it are resolved.
//
// A path from the sandbox's root would not do. The folders above a project belong to the sandbox's own home or to its
// /tmp, where any sandbox of the project can rename them, and the path would then lead nowhere or to a decoy.
type base struct {
	fd int
	// mirror is true if the mount shows the host's files at their own paths.
	mirror bool
}

// AddBase records the mount that was just attached at a target. It does not take over the descriptor.
func (s *Set) AddBase(target string, tree int, mirror bool) error {
	above := s.baseOf(target)
	// Within a mirror, a path means the same as on the host, and stays right if the host removes this mount.
	if mirror && above != target && s.bases[above].mirror {
		return nil
	}
	fd, err := unix.FcntlInt(uintptr(tree), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return err
	}
	for below, b := range s.bases {
		if plan.Under(below, target) {
			unix.Close(b.fd)
			delete(s.bases, below)
		}
	}
	s.bases[target] = base{fd, mirror}
	return nil
}

func (s *Set) baseOf(target string) string {
	for ; target != "/"; target = path.Dir(target) {
		if _, found := s.bases[target]; found {
			break
		}
	}
	return target
}

// OpenTarget opens whatever is at a path inside, even a symlink, to mount on it.
func (s *Set) OpenTarget(target string) (int, error) {
	above := s.baseOf(target)
	if above == target {
		return unix.FcntlInt(uintptr(s.bases[above].fd), unix.F_DUPFD_CLOEXEC, 0)
	}
	return mount.OpenTarget(s.bases[above].fd, strings.TrimPrefix(target, above))
}

// raiseBase makes a base name the cover that was just mounted on top of it, so that later targets are found there.
func (s *Set) raiseBase(target string) error {
	b, found := s.bases[target]
	if !found || !mount.Stat(b.fd).IsDir {
		return nil
	}
	top, err := mount.OpenTop(b.fd)
	if err == nil {
		unix.Close(b.fd)
		s.bases[target] = base{top, b.mirror}
	}
	return err
}
