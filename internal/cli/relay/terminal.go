package relay

import (
	"encoding/binary"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"sbx/internal/proto/control"
	"sbx/internal/proto/wire"
)

// terminal relays between the user's terminal and the sandbox's.
type terminal struct {
	// device is the user's terminal. input is the same, or nil if standard input is something else.
	device, input *os.File
	original      *unix.Termios
	// shared says that standard output goes to another program, such as a pager,
	// which needs the terminal as it is. It is then raw only while the command wants that.
	shared     bool
	detachable bool
	// tidied says that the command ended by itself, and so has put the screen in order.
	tidied bool

	inner    *os.File
	screen   screen
	resized  func()
	finish   func()
	wake     int
	reading  sync.WaitGroup
	mutex    sync.Mutex
	isRaw    bool
	escaping bool
}

func newTerminal(streams Streams) *terminal {
	t := &terminal{}
	for _, file := range []*os.File{streams.Out, streams.Err, streams.In} {
		if modes, err := unix.IoctlGetTermios(wire.Descriptor(file), unix.TCGETS); err == nil && t.device == nil {
			t.device, t.original = file, modes
		}
	}
	if t.is(streams.In) {
		t.input, t.shared = streams.In, !t.is(streams.Out)
	}
	return t
}

// is asks for the device, since /dev/tty is another name for the same terminal.
func (t *terminal) is(file *os.File) bool {
	ours, errOurs := unix.IoctlGetUint32(t.fd(), unix.TIOCGDEV)
	theirs, errTheirs := unix.IoctlGetUint32(wire.Descriptor(file), unix.TIOCGDEV)
	return errOurs == nil && errTheirs == nil && ours == theirs
}

func (t *terminal) fd() int { return wire.Descriptor(t.device) }

func (t *terminal) size() *control.Terminal {
	size, err := unix.IoctlGetWinsize(t.fd(), unix.TIOCGWINSZ)
	if err != nil {
		return &control.Terminal{Rows: 24, Columns: 80}
	}
	return &control.Terminal{Rows: size.Row, Columns: size.Col, Width: size.Xpixel, Height: size.Ypixel}
}

func (t *terminal) describe() *control.Terminal {
	like, modes := t.size(), t.original
	if !t.foreground() {
		return like // the modes are those of the shell's line editor
	}
	like.Modes = &control.Modes{Input: modes.Iflag, Output: modes.Oflag, Control: modes.Cflag, Local: modes.Lflag, Characters: modes.Cc[:]}
	if t.input == nil || t.shared {
		like.Modes.Output &^= unix.OPOST // the user's terminal does that
	}
	if t.shared { // a pager may have been the first to change the modes
		like.Modes.Input, like.Modes.Local = modes.Iflag|unix.ICRNL, modes.Lflag|unix.ICANON|unix.ECHO
	}
	return like
}

// foreground is also true of a terminal that is not this process's controlling one.
func (t *terminal) foreground() bool {
	group, err := unix.IoctlGetUint32(t.fd(), unix.TIOCGPGRP)
	return err != nil || int(group) == unix.Getpgrp()
}

// start takes over the sandbox's end. The channel tells that the user has left.
func (t *terminal) start(inner *os.File, resized func()) <-chan struct{} {
	defer inner.Close()
	fd, _ := unix.FcntlInt(uintptr(wire.Descriptor(inner)), unix.F_DUPFD_CLOEXEC, 0)
	_ = unix.SetNonblock(fd, true)
	t.inner, t.resized, t.screen.out = os.NewFile(uintptr(fd), "terminal"), resized, t.device
	left := make(chan struct{}, 2)
	t.adjust()
	t.finish = pump(t.inner, &t.screen, func(err error) {
		if err != nil {
			left <- struct{}{}
		}
	})
	if t.input != nil {
		t.wake, _ = unix.Eventfd(0, unix.EFD_CLOEXEC)
		t.reading.Go(func() {
			if t.readKeys() {
				left <- struct{}{}
			}
		})
	}
	return left
}

// adjust puts the user's terminal into the mode that is due, and reports whether it may be read.
func (t *terminal) adjust() bool {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.input == nil || !t.foreground() || t.takenByPager() {
		return false
	}
	t.setRaw(!t.shared || t.commandWantsKeys())
	return true
}

// takenByPager reports whether a later program of the pipeline reads single keys. They are all its own then.
func (t *terminal) takenByPager() bool {
	if !t.shared || t.isRaw {
		return false
	}
	modes, err := unix.IoctlGetTermios(t.fd(), unix.TCGETS)
	return err == nil && modes.Lflag&unix.ICANON == 0
}

func (t *terminal) setRaw(raw bool) {
	if raw == t.isRaw {
		return
	}
	modes := *t.original
	if t.isRaw = raw; raw {
		// What it was at the start may have been the line editor's, if that was in the background.
		if now, err := unix.IoctlGetTermios(t.fd(), unix.TCGETS); err == nil {
			t.original, modes = now, *now
		}
		modes.Iflag &^= unix.BRKINT | unix.ISTRIP | unix.INLCR | unix.IGNCR | unix.ICRNL | unix.IXON
		modes.Lflag &^= unix.ECHO | unix.ECHONL | unix.ICANON | unix.ISIG | unix.IEXTEN
		modes.Cc[unix.VMIN], modes.Cc[unix.VTIME] = 1, 0
		if !t.shared {
			modes.Oflag &^= unix.OPOST
		}
		t.resized()
	}
	_ = unix.IoctlSetTermios(t.fd(), unix.TCSETS, &modes)
}

// commandWantsKeys reports whether the command has switched off lines or echo. While it
// has not, EXTPROC tells its terminal that the user's has done the editing and echoing.
func (t *terminal) commandWantsKeys() bool {
	const lines = unix.ICANON | unix.ECHO
	modes, err := unix.IoctlGetTermios(wire.Descriptor(t.inner), unix.TCGETS)
	if err != nil {
		return t.isRaw
	}
	wants := modes.Lflag&lines != lines
	if wants == (modes.Lflag&unix.EXTPROC != 0) {
		modes.Lflag ^= unix.EXTPROC
		_ = unix.IoctlSetTermios(wire.Descriptor(t.inner), unix.TCSETS, modes)
	}
	return wants
}

func (t *terminal) whileRestored(work func(wasRaw bool)) {
	t.mutex.Lock()
	wasRaw := t.isRaw
	t.setRaw(false)
	work(wasRaw)
	t.mutex.Unlock()
	if t.inner != nil && !t.adjust() && t.input != nil {
		t.poke(1) // after `bg`, the reader must go back to looking
	}
}

// stopReading is the value for poke that ends readKeys. Any other only wakes it.
const stopReading = 1 << 32

func (t *terminal) poke(value uint64) {
	_, _ = unix.Write(t.wake, binary.NativeEndian.AppendUint64(nil, value))
}

func (t *terminal) close() {
	if t.inner == nil {
		return
	}
	t.finish()
	t.inner.Close()
	if t.input != nil {
		t.poke(stopReading)
		t.reading.Wait()
		unix.Close(t.wake)
	}
	if !t.tidied {
		t.screen.reset()
	}
	t.setRaw(false)
}
