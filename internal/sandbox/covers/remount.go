package covers

import (
	"errors"
	"fmt"
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"sbx/internal/host/mount"
	"sbx/internal/model/plan"
	"sbx/internal/proto/launch"
)

// Remount makes the kept covers that are missing, parents first. If one cannot be made, its target is masked
// instead. If that fails too, Remount returns an error and the sandbox must end.
func (s *Set) Remount() error {
	remade := map[string]bool{}
	for i := range s.state.Kept {
		c := &s.state.Kept[i]
		target, isPin := c.Mount.Target, c.Mount.Kind == plan.Pin
		if !remade[target] && s.isInPlace(c) {
			continue
		}
		remade[target] = !isPin
		err := s.apply(c)
		if err != nil && !isPin {
			err = s.apply(&launch.Cover{Mount: plan.Mount{Kind: plan.Mask, Target: target}})
		}
		if err != nil && !mount.Missing(err) && !errors.Is(err, unix.ELOOP) {
			return fmt.Errorf("cannot cover %s again: %w", target, err)
		}
	}
	return nil
}

func (s *Set) isInPlace(c *launch.Cover) bool {
	fd, err := mount.OpenTarget(s.root, c.Mount.Target)
	if err != nil {
		// Any other error, such as running out of descriptors, must not pass for a cover that is in place.
		return mount.Missing(err) || errors.Is(err, unix.ELOOP)
	}
	defer unix.Close(fd)
	found := mount.Stat(fd)
	return found.IsMountRoot || (c.Mount.Kind == plan.Pin && found.Device == c.Device && found.Inode == c.Inode)
}

// Keep is Add while the sandbox runs. The cover is kept from then on.
func (s *Set) Keep(m plan.Mount) error {
	same := func(c launch.Cover) bool {
		return c.Mount.Target == m.Target && c.Mount.Kind == m.Kind && c.Mount.Source == m.Source
	}
	if slices.ContainsFunc(s.state.Kept, same) {
		return s.Remount()
	}
	if len(s.state.Kept) >= plan.MaxMounts {
		return fmt.Errorf("cannot cover %s: the sandbox has %d covers, which is the limit", m.Target, plan.MaxMounts)
	}
	m.Keep = true
	return s.Add(m)
}

// Folders lists the folders, by their paths inside, in which a change may call for Remount.
func (s *Set) Folders() []string {
	var folders []string
	for _, c := range s.state.Kept {
		folders = append(folders, path.Dir(c.Mount.Target))
	}
	slices.Sort(folders)
	return slices.Compact(folders)
}

// OpenFolder opens a folder by its path inside.
func (s *Set) OpenFolder(dir string) (int, error) {
	return mount.OpenBelow(s.root, dir, unix.O_RDONLY|unix.O_DIRECTORY)
}
