package rootfs

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path"

	"golang.org/x/sys/unix"

	"sbx/internal/host/mount"
	"sbx/internal/host/privilege"
	"sbx/internal/model/plan"
)

// maxCopied limits what Copy and File mounts put in memory, in total. Each entry counts as at least entrySize.
const (
	maxCopied = 256 << 20
	entrySize = 4096
)

var errTooMuch = fmt.Errorf("the copies come to more than %d MiB: use read instead", maxCopied>>20)

// stage has fill create an entry on the stage, and opens it.
func (r *Root) stage(fill func(name string) error) (int, error) {
	name := r.covers.NextStageName()
	// Some files, such as a PCI device's in /sys, reveal more to a process that opens them with CAP_SYS_ADMIN.
	if err := privilege.Without(func() error { return fill(name) }); err != nil {
		return -1, err
	}
	return mount.OpenTarget(r.stageFD, name)
}

// writeInRoot writes a new File straight into the root's own tmpfs, which becomes read-only, so it needs no mount.
func (r *Root) writeInRoot(m plan.Mount) (done bool, err error) {
	parent, err := r.ourParent(m.Target)
	if err != nil {
		return false, nil //nolint:nilerr // a mount on an existing target may still work
	}
	defer unix.Close(parent)
	if mount.Stat(parent).MountID != r.mountID {
		return false, nil
	}
	write := func() error { return r.writeFile(parent, path.Base(m.Target), m) }
	if err := privilege.Without(write); !errors.Is(err, unix.EEXIST) {
		return true, err
	}
	return false, nil
}

// writeFile creates a file with the content of m's Source, if it has one, followed by its Data.
func (r *Root) writeFile(dir int, name string, m plan.Mount) error {
	var source *os.File
	mode := uint32(0o644)
	if m.Source != "" {
		fd, err := mount.Open(m.Source, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY)
		if err != nil {
			return err
		}
		source = os.NewFile(uintptr(fd), m.Source)
		defer source.Close()
	}
	switch {
	case plan.Under(m.Target, plan.SecretsDir):
		mode = 0o400
	case len(m.Data) > 1 && string(m.Data[:2]) == "#!":
		mode = 0o755
	}
	return r.fillFile(dir, name, mode, source, m.Data)
}

func (r *Root) fillFile(dir int, name string, mode uint32, source *os.File, data []byte) error {
	var stat unix.Stat_t
	if source != nil {
		if err := unix.Fstat(int(source.Fd()), &stat); err != nil {
			return err
		}
		if stat.Mode&unix.S_IFMT != unix.S_IFREG {
			return errors.New("it is not a plain file")
		}
		mode = stat.Mode&0o777 | 0o600
	}
	r.copied += stat.Size + entrySize
	if r.copied > maxCopied {
		return errTooMuch
	}
	fd, err := unix.Openat(dir, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, mode)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), name)
	defer file.Close()
	if source != nil {
		if _, err := io.Copy(file, io.LimitReader(source, stat.Size)); err != nil {
			return err
		}
	}
	_, err = file.Write(data)
	return err
}

func (r *Root) copy(m plan.Mount, name string) error {
	if m.Source == "" {
		return r.writeFile(r.stageFD, name, m)
	}
	parent, err := mount.Open(path.Dir(m.Source), unix.O_PATH)
	if err != nil {
		return err
	}
	defer unix.Close(parent)
	var stat unix.Stat_t
	if err := unix.Fstatat(parent, path.Base(m.Source), &stat, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return err
	}
	if stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		return r.writeFile(r.stageFD, name, m)
	}
	return r.copyEntry(parent, path.Base(m.Source), os.ModeDir, r.stageFD, name)
}

// copyEntry copies symlinks as symlinks, and leaves out sockets, pipes and devices.
func (r *Root) copyEntry(fromDir int, from string, kind os.FileMode, toDir int, to string) error {
	r.copied += entrySize
	if r.copied > maxCopied {
		return errTooMuch
	}
	if kind == os.ModeSymlink {
		buffer := make([]byte, unix.PathMax)
		n, err := unix.Readlinkat(fromDir, from, buffer)
		if err != nil {
			return err
		}
		return unix.Symlinkat(string(buffer[:n]), toDir, to)
	}
	if !kind.IsDir() && !kind.IsRegular() {
		return nil
	}
	fd, err := mount.OpenBelow(fromDir, from, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY)
	if err != nil {
		return fmt.Errorf("%s: %w", from, err)
	}
	source := os.NewFile(uintptr(fd), from)
	defer source.Close()
	if kind.IsDir() {
		return r.copyFolder(source, toDir, to)
	}
	return r.fillFile(toDir, to, 0, source, nil)
}

func (r *Root) copyFolder(source *os.File, toDir int, to string) error {
	entries, err := source.ReadDir(-1)
	if err != nil {
		return err
	}
	if err := unix.Mkdirat(toDir, to, 0o700); err != nil {
		return err
	}
	folder, err := mount.OpenTarget(toDir, to)
	if err != nil {
		return err
	}
	defer unix.Close(folder)
	for _, entry := range entries {
		if err := r.copyEntry(int(source.Fd()), entry.Name(), entry.Type(), folder, entry.Name()); err != nil {
			return err
		}
	}
	return nil
}

// Listen creates a unix socket that appears at target, and returns its listener.
func (r *Root) Listen(target string) (*os.File, error) {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	listener := os.NewFile(uintptr(fd), target)
	socket, err := r.stage(func(name string) error {
		return unix.Bind(fd, &unix.SockaddrUnix{Name: fdPath(r.stageFD) + "/" + name})
	})
	if err == nil {
		defer unix.Close(socket)
		err = unix.Listen(fd, unix.SOMAXCONN)
	}
	if err == nil {
		_, err = r.bind(socket, target, mount.ReadOnly, false)
	}
	if err != nil {
		listener.Close()
		return nil, fmt.Errorf("cannot create the socket %s: %w", target, err)
	}
	return listener, nil
}
