package relay

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"sbx/internal/proto/wire"
)

const (
	// peekSize is how much input is consumed from the caller's pipe only after the command has read it,
	// so that unread input stays for the next reader. Beyond it the relay reads ahead, like any buffered program.
	peekSize = 64 << 10
	pipeSize = 256 << 10
)

// pipeFeed moves input from the caller's pipe to the sandbox's. Its fields are file descriptors.
type pipeFeed struct{ from, to, stop int }

func (s *session) feedPipe(from, ours *os.File) error {
	stop, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	if err != nil {
		return os.NewSyscallError("eventfd", err)
	}
	feed := pipeFeed{wire.Descriptor(from), wire.Descriptor(ours), stop}
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer ours.Close()
		more := feed.peek()
		if more {
			feed.move()
		}
	}()
	s.finishers = append(s.finishers, func() {
		_, _ = unix.Write(stop, []byte{1, 1, 1, 1, 1, 1, 1, 1})
		<-done
		unix.Close(stop)
	})
	return nil
}

// await waits until fd is ready. It returns false if the command has exited or closed its input.
func (f pipeFeed) await(fd int, events int16) bool {
	for {
		polled := []unix.PollFd{
			{Fd: int32(f.stop), Events: unix.POLLIN},
			{Fd: int32(f.to)},
			{Fd: int32(fd), Events: events},
		}
		if _, err := unix.Poll(polled, -1); !errors.Is(err, unix.EINTR) {
			return err == nil && polled[0].Revents == 0 && polled[1].Revents == 0
		}
	}
}

// peek copies input with tee(2), and then consumes from the caller's pipe only what the command has read.
// It reports whether the relay should go on.
func (f pipeFeed) peek() (more bool) {
	// With room for one buffer, the pipe is writable exactly when it is empty.
	page := os.Getpagesize()
	if _, err := unix.FcntlInt(uintptr(f.to), unix.F_SETPIPE_SZ, page); err != nil {
		return true
	}
	for total := 0; total < peekSize; {
		if !f.await(f.from, unix.POLLIN) || !f.await(f.to, unix.POLLOUT) {
			return false
		}
		copied, err := unix.Tee(f.from, f.to, page, unix.SPLICE_F_NONBLOCK)
		if errors.Is(err, unix.EAGAIN) {
			continue
		} else if copied <= 0 {
			return false
		}
		more = f.await(f.to, unix.POLLOUT)
		unread, _ := unix.IoctlGetUint32(f.to, unix.TIOCINQ)
		f.discard(int(copied) - int(unread))
		total += int(copied)
		if !more {
			return false
		}
	}
	return true
}

// discard drops count bytes of input. Unlike read, splice does not block if another process has taken them meanwhile.
func (f pipeFeed) discard(count int) {
	if null, err := unix.Open(os.DevNull, unix.O_WRONLY|unix.O_CLOEXEC, 0); err == nil {
		defer unix.Close(null)
		_, _ = unix.Splice(f.from, nil, null, nil, max(count, 0), unix.SPLICE_F_NONBLOCK)
	}
}

// move forwards the rest of the input.
func (f pipeFeed) move() {
	_, _ = unix.FcntlInt(uintptr(f.to), unix.F_SETPIPE_SZ, pipeSize)
	for f.await(f.from, unix.POLLIN) && f.await(f.to, unix.POLLOUT) {
		moved, err := unix.Splice(f.from, nil, f.to, nil, pipeSize, unix.SPLICE_F_NONBLOCK)
		if moved <= 0 && !errors.Is(err, unix.EAGAIN) {
			return
		}
	}
}
