package rootfs

import (
	"errors"
	"path"

	"golang.org/x/sys/unix"

	"sbx/internal/model/plan"
)

// covering is a mount over something that is there already, and that the host may replace.
type covering struct {
	plan.Mount
	// spare is a copy on the stage, where the source cannot be opened again. Otherwise it is 0.
	spare int
	// pinned is the file that a Pin holds.
	pinned identity
}

// cover makes a covering if its target is there.
func (r *Root) cover(m plan.Mount) error {
	c := &covering{Mount: m}
	if _, _, stashed := r.stashed(m.Source); m.Keep && m.Kind != plan.Mask && m.Kind != plan.Pin && !stashed {
		tree, err := r.tree(m)
		if err != nil {
			return err
		}
		if err := r.putOnStage(tree); err != nil {
			return err
		}
		c.spare = tree
	}
	if m.Keep {
		r.kept = append(r.kept, c)
	}
	return r.apply(c)
}

func missing(err error) bool { return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) }

func (r *Root) apply(c *covering) error {
	target, err := openBelow(r.fd, c.Target)
	switch {
	case missing(err):
		return nil
	case errors.Is(err, unix.EACCES):
		return r.maskClosedFolder(path.Dir(c.Target))
	case err != nil:
		return err
	}
	defer unix.Close(target)
	var tree int
	switch {
	case c.Kind == plan.Mask:
		return r.mask(target)
	case c.Kind == plan.Pin:
		c.pinned = examine(target).identity
		return r.pin(target)
	case c.spare != 0:
		tree, err = clone(c.spare, 0)
	default:
		tree, err = r.tree(c.Mount)
	}
	if err != nil {
		return err
	}
	defer unix.Close(tree)
	return attach(tree, target)
}

func (r *Root) mask(target int) error {
	tree, err := r.staging(readOnly, func(name string) error { return create(r.stage, name, examine(target).dir, 0) })
	if err != nil {
		return err
	}
	defer unix.Close(tree)
	return attach(tree, target)
}

// maskClosedFolder covers a folder that cannot be searched now, since its owner could chmod it later.
func (r *Root) maskClosedFolder(dir string) error {
	fd, err := openBelow(r.fd, dir)
	if errors.Is(err, unix.EACCES) {
		return r.maskClosedFolder(path.Dir(dir))
	} else if err != nil {
		return err
	}
	defer unix.Close(fd)
	if examine(fd).identity.device == examine(r.stage).identity.device && checkReadOnly(fd) == nil {
		return nil // a mask already
	}
	return r.mask(fd)
}

// pin uses that a name cannot be renamed while any mount of the namespace sits
// on it, even by way of another bind. A mount at the target itself would make
// rename and link across it fail with EXDEV.
func (r *Root) pin(target int) error {
	if examine(target).mountRoot {
		return nil
	}
	twin, err := clone(target, readOnly)
	if err != nil {
		return err
	}
	defer unix.Close(twin)
	if err := r.putOnStage(twin); err != nil {
		return err
	}
	return r.mask(twin)
}

// putOnStage attaches a tree out of sight, since older kernels clone, and mount on, only what is attached.
func (r *Root) putOnStage(tree int) error {
	name := r.nextName()
	if err := create(r.stage, name, examine(tree).dir, 0o700); err != nil {
		return err
	}
	return unix.MoveMount(tree, "", r.stage, name, unix.MOVE_MOUNT_F_EMPTY_PATH)
}
