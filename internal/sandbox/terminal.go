package sandbox

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"sbx/internal/proto/control"
	"sbx/internal/proto/wire"
)

// terminal is a new pseudo-terminal of the sandbox's own devpts.
type terminal struct {
	master, slave *os.File
}

// openTerminal uses a descriptor of /dev/pts from before any command ran, because the agent can write to /dev.
func openTerminal(devpts int, like *control.Terminal) (*terminal, error) {
	master, err := unix.Openat(devpts, "ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("cannot open a terminal: %w", err)
	}
	err = unix.IoctlSetPointerInt(master, unix.TIOCSPTLCK, 0)
	const flags = unix.O_RDWR | unix.O_NOCTTY | unix.O_CLOEXEC
	slave, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(master), unix.TIOCGPTPEER, flags)
	if errno != 0 {
		unix.Close(master)
		return nil, fmt.Errorf("cannot open a terminal: %w", errors.Join(err, errno))
	}
	t := &terminal{master: os.NewFile(uintptr(master), "master"), slave: os.NewFile(slave, "terminal")}
	t.resize(like)
	if modes := like.Modes; modes != nil {
		termios := unix.Termios{Iflag: modes.Input, Oflag: modes.Output, Cflag: modes.Control, Lflag: modes.Local}
		copy(termios.Cc[:], modes.Characters)
		_ = unix.IoctlSetTermios(int(slave), unix.TCSETS, &termios)
	}
	return t, nil
}

func (t *terminal) resize(to *control.Terminal) {
	size := unix.Winsize{Row: to.Rows, Col: to.Columns, Xpixel: to.Width, Ypixel: to.Height}
	_ = unix.IoctlSetWinsize(wire.Descriptor(t.master), unix.TIOCSWINSZ, &size)
}

// redraw makes a full-screen program paint again, although its size may be the same.
func (t *terminal) redraw() {
	if group, err := unix.IoctlGetInt(wire.Descriptor(t.master), unix.TIOCGPGRP); err == nil && group > 1 {
		_ = unix.Kill(-group, unix.SIGWINCH)
	}
}
