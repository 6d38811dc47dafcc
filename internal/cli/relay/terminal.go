package relay

import (
	"encoding/binary"
	"io"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"sbx/internal/host/pump"
	"sbx/internal/proto/control"
	"sbx/internal/proto/wire"
)

// terminal relays between the user's terminal and the sandbox's.
type terminal struct {
	// device is the user's terminal. input is the same, or nil if standard input is something else.
	device, input *os.File
	original      *unix.Termios
	// shared is true if standard output goes to another program, such as a pager, that also uses the terminal.
	// The terminal is then raw only while the command asks for that.
	shared     bool
	detachable bool
	// cleanExit is true if the command exited on its own, and so has restored the screen.
	cleanExit bool

	inner    *os.File
	keys     io.Writer
	display  display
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
	t.display.out = t.device
	if t.is(streams.Out) { // in a pipeline, another program draws on the terminal
		t.display.inFront = t.foreground
	}
	if t.is(streams.In) {
		t.input = streams.In
		t.shared = !t.is(streams.Out)
	}
	return t
}

// is reports whether file is this terminal. It compares device numbers, since /dev/tty is an alias.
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

// describe returns the size and modes for the sandbox's terminal.
func (t *terminal) describe() *control.Terminal {
	inner := t.size()
	if !t.foreground() {
		return inner // the current modes belong to the shell's line editor
	}
	modes := t.original
	inner.Modes = &control.Modes{
		Input: modes.Iflag, Output: modes.Oflag, Control: modes.Cflag, Local: modes.Lflag, Characters: modes.Cc[:],
	}
	if t.input == nil || t.shared {
		inner.Modes.Output &^= unix.OPOST // the user's terminal does the output processing
	}
	if t.shared { // a pager may already have changed the modes
		inner.Modes.Input |= unix.ICRNL
		inner.Modes.Local |= unix.ICANON | unix.ECHO
	}
	return inner
}

// foreground reports whether this process is in the foreground, or the terminal is not its controlling one.
func (t *terminal) foreground() bool {
	group, err := unix.IoctlGetUint32(t.fd(), unix.TIOCGPGRP)
	return err != nil || int(group) == unix.Getpgrp()
}

// start begins relaying to and from the sandbox's terminal. The channel receives when the user detaches or hangs up.
func (t *terminal) start(inner *os.File, resized func()) <-chan struct{} {
	defer inner.Close()
	fd, _ := unix.FcntlInt(uintptr(wire.Descriptor(inner)), unix.F_DUPFD_CLOEXEC, 0)
	_ = unix.SetNonblock(fd, true)
	t.inner = os.NewFile(uintptr(fd), "terminal")
	t.keys = t.inner
	if t.detachable {
		t.keys = &typeahead{to: t.inner}
	}
	t.resized = resized
	left := make(chan struct{}, 2)
	t.updateMode()
	t.finish = pump.Start(t.inner, &t.display, func(err error) {
		if err != nil {
			left <- struct{}{}
		}
	})
	if t.input != nil {
		t.wake, _ = unix.Eventfd(0, unix.EFD_CLOEXEC)
		t.reading.Go(func() {
			userLeft := t.readKeys()
			if queue, ok := t.keys.(*typeahead); ok {
				queue.finish()
			}
			if userLeft {
				left <- struct{}{}
			}
		})
	}
	return left
}

// updateMode switches the user's terminal in or out of raw mode as needed, and reports whether it may be read.
func (t *terminal) updateMode() bool {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.input == nil || !t.foreground() || t.takenByPager() {
		return false
	}
	t.setRaw(!t.shared || t.commandWantsKeys())
	return true
}

// takenByPager reports whether a later program in the pipeline reads single keys. If so, all input is left to it.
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
	t.isRaw = raw
	if raw {
		// If this process started in the background, the saved modes may be those of the shell's line editor.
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

// commandWantsKeys reports whether the command has turned off canonical mode or echo. As long as it has not,
// this sets EXTPROC on its terminal, because the user's terminal already does the line editing and echoing.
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

// whileRestored runs work with the user's terminal in its original modes.
func (t *terminal) whileRestored(work func(wasRaw bool)) {
	t.mutex.Lock()
	wasRaw := t.isRaw
	t.setRaw(false)
	work(wasRaw)
	t.mutex.Unlock()
	if t.inner == nil {
		return
	}
	readable := t.updateMode()
	if !readable && t.input != nil {
		t.wakeReader(1) // after `bg`, readKeys must go back to polling
	}
}

// stopReading is the value for wakeReader that ends readKeys. Any other only wakes it.
const stopReading = 1 << 32

func (t *terminal) wakeReader(value uint64) {
	_, _ = unix.Write(t.wake, binary.NativeEndian.AppendUint64(nil, value))
}

func (t *terminal) close() {
	t.display.stopNotifying()
	if t.inner == nil {
		return
	}
	t.finish()
	t.inner.Close()
	if t.input != nil {
		t.wakeReader(stopReading)
		t.reading.Wait()
		unix.Close(t.wake)
	}
	if !t.cleanExit {
		t.display.reset()
	}
	t.setRaw(false)
}
