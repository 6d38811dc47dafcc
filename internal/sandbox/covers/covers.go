// Package covers makes and keeps the mounts that lie over existing files: the masks, pins and private copies
// that hide and protect are made of.
//
// Such a mount disappears when the host replaces the file below it, as editors and git do. So PID 1 makes the
// first ones and then hands the Set to the supervisor, which remounts them through the mount helper. The package
// works only on descriptors, so it gives the same results inside and outside the sandbox's mount namespace.
package covers

import (
	"errors"
	"fmt"
	"os"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"sbx/internal/host/mount"
	"sbx/internal/model/plan"
	"sbx/internal/proto/launch"
	"sbx/internal/proto/wire"
)

// BindFunc is mount.Bind, in the sandbox's mount namespace.
type BindFunc func(source, target int, flags mount.Flags) error

// Set is one sandbox's covers. Its methods must not be called concurrently.
type Set struct {
	// root is the sandbox's root folder. stage is a tmpfs in its mount namespace that it cannot reach.
	root, stage int
	bind        BindFunc
	state       launch.Covers
}

// New returns an empty Set.
func New(root, stage int, bind BindFunc) *Set {
	return &Set{root: root, stage: stage, bind: bind, state: launch.Covers{Stash: map[string]string{}}}
}

// HandOver has send pass the Set to another process, and closes its descriptors here.
func (s *Set) HandOver(send func(state launch.Covers, descriptors ...int) error) error {
	defer unix.Close(s.root)
	defer unix.Close(s.stage)
	return send(s.state, s.root, s.stage)
}

// TakeOver continues with a Set that was handed over. It closes the files.
func TakeOver(state launch.Covers, files []*os.File, bind BindFunc) (*Set, error) {
	defer wire.CloseAll(files)
	if len(files) != 2 {
		return nil, errors.New("the sandbox did not hand over its root")
	}
	root, err := unix.FcntlInt(files[0].Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	stage, err := unix.FcntlInt(files[1].Fd(), unix.F_DUPFD_CLOEXEC, 0)
	return &Set{root: root, stage: stage, bind: bind, state: state}, err
}

// NextStageName returns a name that is not in use on the stage.
func (s *Set) NextStageName() string {
	s.state.Staged++
	return strconv.Itoa(s.state.Staged)
}

// Stash mounts one of the host's folders on the stage, so that covers can be made from it later.
func (s *Set) Stash(dir string, fd int) (err error) {
	s.state.Stash[dir], err = s.putOnStage(fd, mount.Writable)
	return err
}

// IsStashed reports whether the source lies in a stashed folder.
func (s *Set) IsStashed(source string) bool { return s.stashed(source) != "" }

// stashed returns the source's path on the stage, or "".
func (s *Set) stashed(source string) string {
	for dir, name := range s.state.Stash {
		if plan.Under(source, dir) {
			return name + strings.TrimPrefix(source, dir)
		}
	}
	return ""
}

// Add makes a Mask, a Pin, or a Read or Write whose source is stashed. It skips a target that does not exist.
func (s *Set) Add(m plan.Mount) error { return s.add(launch.Cover{Mount: m}) }

// AddFrom is Add for a mount whose source could not be opened again later. It keeps a copy on the stage.
func (s *Set) AddFrom(m plan.Mount, source int, flags mount.Flags) error {
	spare, err := s.putOnStage(source, flags)
	if err != nil {
		return err
	}
	m.Data = nil // it is on the stage now
	return s.add(launch.Cover{Mount: m, Spare: spare})
}

func (s *Set) add(c launch.Cover) error {
	err := s.apply(&c)
	if c.Mount.Keep {
		s.state.Kept = append(s.state.Kept, c)
	}
	return err
}

// apply makes a cover. The host may replace the target between the open and the mount, as git does when it writes
// a file twice in a row. The mount then fails, and it is tried again on the new file.
func (s *Set) apply(c *launch.Cover) (err error) {
	const maxTries = 100
	for range maxTries {
		var target int
		target, err = mount.OpenTarget(s.root, c.Mount.Target)
		switch {
		case mount.Missing(err):
			return nil
		case errors.Is(err, unix.EACCES):
			return s.maskClosedFolder(path.Dir(c.Mount.Target))
		case err != nil:
			return err
		}
		err = s.cover(c, target)
		retry := err != nil && !s.isAt(c.Mount.Target, target)
		unix.Close(target)
		if !retry {
			break
		}
	}
	return err
}

// isAt reports whether the open file is still the one at this path.
func (s *Set) isAt(inside string, fd int) bool {
	current, err := mount.OpenTarget(s.root, inside)
	if err != nil {
		return false
	}
	defer unix.Close(current)
	return mount.Stat(current) == mount.Stat(fd)
}

func (s *Set) cover(c *launch.Cover, target int) error {
	switch kind := c.Mount.Kind; {
	case c.Spare != "":
		return s.bindSpare(c.Spare, target)
	case kind == plan.Mask:
		return s.mask(target)
	case kind == plan.Pin:
		pinned := mount.Stat(target)
		c.Device, c.Inode = pinned.Device, pinned.Inode
		return s.pin(target)
	case kind == plan.Read:
		return s.bindStashed(c.Mount.Source, target, mount.ReadOnly)
	case kind == plan.Write:
		return s.bindStashed(c.Mount.Source, target, mount.Writable)
	}
	return fmt.Errorf("a %s mount cannot be a cover", c.Mount.Kind)
}

func (s *Set) bindSpare(name string, target int) error {
	source, err := mount.OpenTarget(s.stage, name)
	if err != nil {
		return err
	}
	defer unix.Close(source)
	return s.bind(source, target, 0) // it has its flags already
}

func (s *Set) bindStashed(hostPath string, target int, flags mount.Flags) error {
	if !s.IsStashed(hostPath) {
		return errors.New("it is not a private copy")
	}
	source, err := mount.OpenBelow(s.stage, s.stashed(hostPath), unix.O_PATH)
	if err != nil {
		return err
	}
	defer unix.Close(source)
	if err := mount.RefuseProc(source); err != nil {
		return err
	}
	return s.bind(source, target, flags)
}

// mask covers the target with an empty file or folder of mode 0.
func (s *Set) mask(target int) error {
	_, empty, err := s.createOnStage(mount.Stat(target).IsDir, 0)
	if err != nil {
		return err
	}
	defer unix.Close(empty)
	return s.bind(empty, target, mount.ReadOnly)
}

// maskClosedFolder masks a folder that cannot be searched now, because its owner could chmod it later.
func (s *Set) maskClosedFolder(dir string) error {
	fd, err := mount.OpenTarget(s.root, dir)
	if errors.Is(err, unix.EACCES) {
		return s.maskClosedFolder(path.Dir(dir))
	}
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	if mount.Stat(fd).Device == mount.Stat(s.stage).Device && mount.IsReadOnly(fd) {
		return nil // it is masked already
	}
	return s.mask(fd)
}

// pin keeps the target from being renamed or removed. The kernel refuses that while any mount of the namespace
// sits on the file, even through another bind mount, so the mount goes on a twin on the stage. A mount on the
// target itself would make rename and link across it fail with EXDEV.
func (s *Set) pin(target int) error {
	if mount.Stat(target).IsMountRoot {
		return nil
	}
	name, err := s.putOnStage(target, mount.ReadOnly)
	if err != nil {
		return err
	}
	twin, err := mount.OpenTarget(s.stage, name)
	if err != nil {
		return err
	}
	defer unix.Close(twin)
	return s.mask(twin)
}

// putOnStage bind-mounts the source on the stage, and returns its name there.
func (s *Set) putOnStage(source int, flags mount.Flags) (string, error) {
	name, target, err := s.createOnStage(mount.Stat(source).IsDir, 0o700)
	if err != nil {
		return "", err
	}
	defer unix.Close(target)
	return name, s.bind(source, target, flags)
}

func (s *Set) createOnStage(isDir bool, mode uint32) (name string, fd int, err error) {
	name = s.NextStageName()
	if err := mount.CreateTarget(s.stage, name, isDir, mode); err != nil {
		return "", -1, err
	}
	fd, err = mount.OpenTarget(s.stage, name)
	return name, fd, err
}
