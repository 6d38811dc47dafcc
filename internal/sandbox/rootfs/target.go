package rootfs

import (
	"errors"
	"fmt"
	"path"
	"time"

	"golang.org/x/sys/unix"
)

var errNotOurs = errors.New("it would have to be made in a folder of the host's")

// place attaches a detached mount, and makes its target if need be.
func (r *Root) place(tree int, target string) error {
	fd, err := r.ensure(target, examine(tree).dir)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return attach(tree, fd)
}

// ensure opens the target, which is a folder or is not, as dir says.
func (r *Root) ensure(target string, dir bool) (int, error) {
	fd, err := openBelow(r.fd, target)
	inTheWay := err == nil
	if inTheWay {
		if examine(fd).dir == dir {
			return fd, nil
		}
		unix.Close(fd)
	}
	parent, err := r.ourParent(target)
	if err != nil {
		return -1, err
	}
	defer unix.Close(parent)
	name := path.Base(target)
	if inTheWay {
		if err := moveAside(parent, name); err != nil {
			return -1, err
		}
	}
	// Another start of the same project may be making it too.
	if err := create(parent, name, dir, 0o755); err != nil && !errors.Is(err, unix.EEXIST) {
		return -1, err
	}
	return openBelow(parent, name)
}

// ourParent opens the folder in which target is to be made.
func (r *Root) ourParent(target string) (int, error) {
	if target == "/" {
		return -1, unix.EINVAL
	}
	parent, err := r.ensure(path.Dir(target), true)
	if err != nil {
		return -1, err
	}
	if !r.ours[examine(parent).mount] {
		unix.Close(parent)
		return -1, errNotOurs
	}
	return parent, nil
}

// moveAside clears the way of what an earlier run left in its home, such as a
// symlink where a folder must be. That is neither followed nor lost.
func moveAside(dir int, name string) error {
	err := unix.Renameat(dir, name, dir, fmt.Sprintf("%s.moved-%d", name, time.Now().UnixNano()))
	if errors.Is(err, unix.ENOENT) {
		return nil
	}
	return err
}

func create(parent int, name string, dir bool, mode uint32) error {
	if dir {
		return unix.Mkdirat(parent, name, mode)
	}
	return unix.Mknodat(parent, name, unix.S_IFREG|mode&0o666, 0)
}

func (r *Root) link(target, text string) error {
	parent, err := r.ourParent(target)
	if errors.Is(err, errNotOurs) {
		return nil // the host's own folder shows there, with its own links
	} else if err != nil {
		return err
	}
	defer unix.Close(parent)
	name := path.Base(target)
	if err := unix.Symlinkat(text, parent, name); !errors.Is(err, unix.EEXIST) {
		return err
	}
	buffer := make([]byte, unix.PathMax)
	switch n, err := unix.Readlinkat(parent, name, buffer); {
	case err == nil && string(buffer[:n]) == text:
		return nil
	case err == nil:
		_ = unix.Unlinkat(parent, name, 0)
	default:
		if err := moveAside(parent, name); err != nil {
			return err
		}
	}
	if err := unix.Symlinkat(text, parent, name); !errors.Is(err, unix.EEXIST) {
		return err
	}
	return nil
}
