package relay

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"sbx/internal/proto/wire"
)

// lentSize is how much input is only lent to the command: what it leaves unread
// of that stays in the caller's pipe. After that it may read ahead, as any buffered program does.
const (
	lentSize = 64 << 10
	pipeSize = 256 << 10
)

// pipeFeed moves input from the caller's pipe to the sandbox's. All are descriptors.
type pipeFeed struct{ from, to, stop int }

func (s *session) feedPipe(from, ours *os.File) error {
	stop, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	if err != nil {
		return os.NewSyscallError("eventfd", err)
	}
	feed, done := pipeFeed{wire.Descriptor(from), wire.Descriptor(ours), stop}, make(chan struct{})
	go func() {
		defer close(done)
		defer ours.Close()
		if feed.lend() {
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

// await reports whether the descriptor became ready while the command still runs and reads.
func (f pipeFeed) await(fd int, events int16) bool {
	for {
		polled := []unix.PollFd{{Fd: int32(f.stop), Events: unix.POLLIN}, {Fd: int32(f.to)}, {Fd: int32(fd), Events: events}}
		if _, err := unix.Poll(polled, -1); !errors.Is(err, unix.EINTR) {
			return err == nil && polled[0].Revents == 0 && polled[1].Revents == 0
		}
	}
}

// lend shows input with tee, and takes from the caller's pipe only what the command has then read.
func (f pipeFeed) lend() (more bool) {
	// With room for one buffer, the pipe is writable exactly when it is empty.
	page := os.Getpagesize()
	if _, err := unix.FcntlInt(uintptr(f.to), unix.F_SETPIPE_SZ, page); err != nil {
		return true
	}
	for total := 0; total < lentSize; {
		if !f.await(f.from, unix.POLLIN) || !f.await(f.to, unix.POLLOUT) {
			return false
		}
		shown, err := unix.Tee(f.from, f.to, page, unix.SPLICE_F_NONBLOCK)
		if errors.Is(err, unix.EAGAIN) {
			continue
		} else if shown <= 0 {
			return false
		}
		more = f.await(f.to, unix.POLLOUT)
		left, _ := unix.IoctlGetUint32(f.to, unix.TIOCINQ)
		f.discard(int(shown) - int(left))
		if total += int(shown); !more {
			return false
		}
	}
	return true
}

// discard uses splice, which need not block even if another process has read the input meanwhile.
func (f pipeFeed) discard(count int) {
	if null, err := unix.Open(os.DevNull, unix.O_WRONLY|unix.O_CLOEXEC, 0); err == nil {
		defer unix.Close(null)
		_, _ = unix.Splice(f.from, nil, null, nil, max(count, 0), unix.SPLICE_F_NONBLOCK)
	}
}

func (f pipeFeed) move() {
	_, _ = unix.FcntlInt(uintptr(f.to), unix.F_SETPIPE_SZ, pipeSize)
	for f.await(f.from, unix.POLLIN) && f.await(f.to, unix.POLLOUT) {
		if moved, err := unix.Splice(f.from, nil, f.to, nil, pipeSize, unix.SPLICE_F_NONBLOCK); moved <= 0 && !errors.Is(err, unix.EAGAIN) {
			return
		}
	}
}
