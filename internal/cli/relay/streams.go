package relay

import (
	"errors"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"sbx/internal/proto/control"
	"sbx/internal/proto/wire"
)

// plain hides a file's ReadFrom and WriteTo, which would try splice and its kin on terminals and sockets.
type plain struct{ io.ReadWriter }

// connectStreams decides how each standard stream reaches the command, and returns the pipes to send.
// No descriptor of the caller's goes in, not even a pipe: through /proc the command could open
// it again the other way, and write to the script that the host's shell is reading from it.
func (s *session) connectStreams(run *control.Run, streams Streams) (pipes []*os.File, err error) {
	if t := newTerminal(streams); t.device != nil {
		s.terminal, run.Terminal = t, t.describe()
	}
	for i, file := range []*os.File{streams.In, streams.Out, streams.Err} {
		var pipe *os.File
		switch {
		case s.terminal != nil && s.terminal.is(file):
			run.OnTerminal[i] = true
			continue
		case i == 0:
			pipe, err = s.feed(file)
		case i == 2 && sameFile(file, streams.Out):
			pipe = pipes[len(pipes)-1] // one pipe keeps the two in order
		default:
			pipe, err = s.collect(file)
		}
		if err != nil {
			return nil, err
		}
		pipes = append(pipes, pipe)
	}
	return pipes, nil
}

func sameFile(a, b *os.File) bool {
	first, errA := a.Stat()
	second, errB := b.Stat()
	return errA == nil && errB == nil && os.SameFile(first, second)
}

// newPipe makes a pipe whose end for the sandbox blocks, as programs expect.
func (s *session) newPipe(theirEnd int) (ours, theirs *os.File, err error) {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return nil, nil, os.NewSyscallError("pipe", err)
	}
	_ = unix.SetNonblock(ends[1-theirEnd], true)
	theirs = os.NewFile(uintptr(ends[theirEnd]), "pipe")
	s.theirs = append(s.theirs, theirs)
	return os.NewFile(uintptr(ends[1-theirEnd]), "pipe"), theirs, nil
}

func (s *session) feed(from *os.File) (*os.File, error) {
	ours, theirs, err := s.newPipe(0)
	if err != nil {
		return nil, err
	}
	if from == nil {
		return theirs, ours.Close()
	}
	switch info, err := from.Stat(); {
	case err == nil && info.Mode().IsRegular():
		return theirs, s.feedFile(from, ours, theirs)
	case err == nil && info.Mode().Type() == os.ModeNamedPipe:
		return theirs, s.feedPipe(from, ours)
	}
	go func() {
		defer ours.Close()
		_, _ = io.Copy(plain{ours}, plain{from})
	}()
	return theirs, nil
}

// feedFile leaves the file's offset after what the command read, as `while read` over a file needs.
func (s *session) feedFile(from, ours, theirs *os.File) error {
	offset, _ := from.Seek(0, io.SeekCurrent)
	unread, err := unix.FcntlInt(uintptr(wire.Descriptor(theirs)), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return err
	}
	written := make(chan int64, 1)
	go func() {
		defer ours.Close()
		n, _ := io.Copy(plain{ours}, plain{from})
		written <- n
	}()
	s.finishers = append(s.finishers, func() {
		defer unix.Close(unread)
		_ = ours.SetWriteDeadline(time.Now())
		sent := <-written
		left, _ := unix.IoctlGetUint32(unread, unix.TIOCINQ)
		// The command can write into its own pipe, which must not move the offset before the start.
		_, _ = from.Seek(offset+max(sent-int64(left), 0), io.SeekStart)
	})
	return nil
}

func (s *session) collect(to *os.File) (*os.File, error) {
	ours, theirs, err := s.newPipe(1)
	if err != nil {
		return nil, err
	}
	var sink io.Writer = to
	if to == nil {
		sink = io.Discard
	}
	// If the file takes no more, the pipe closes, so that the command stops writing.
	s.finishers = append(s.finishers, pump(ours, sink, func(err error) {
		if ours.Close(); err != nil && !errors.Is(err, unix.EPIPE) {
			s.lost.Store(&err)
		}
	}))
	return theirs, nil
}

// pump copies until finish is called, which then delivers what has been written
// so far. It does not wait for the end, since a process left behind may hold that off.
func pump(from *os.File, to io.Writer, stopped func(writeErr error)) (finish func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		buffer := make([]byte, 64<<10)
		for {
			n, err := from.Read(buffer)
			if errors.Is(err, os.ErrDeadlineExceeded) {
				stopped(drain(wire.Descriptor(from), to, buffer))
				return
			} else if err != nil {
				stopped(nil)
				return
			}
			if _, err := to.Write(buffer[:n]); err != nil {
				stopped(err)
				return
			}
		}
	}()
	return func() {
		_ = from.SetReadDeadline(time.Now())
		<-done
	}
}

func drain(fd int, to io.Writer, buffer []byte) error {
	const most = 2 << 20 // more than a pipe holds
	for total := 0; total < most; {
		n, _ := unix.Read(fd, buffer)
		if n <= 0 {
			break
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return err
		}
		total += n
	}
	return nil
}
