package relay

import (
	"errors"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"sbx/internal/host/pump"
	"sbx/internal/proto/control"
	"sbx/internal/proto/wire"
)

// plain hides a file's ReadFrom and WriteTo, with which io.Copy would try splice or sendfile on terminals and sockets.
type plain struct{ io.ReadWriter }

// connectStreams decides how each standard stream reaches the command, and returns the pipes to send.
// None of the caller's descriptors is passed in, not even a pipe. The command could reopen it for
// writing through /proc, and so append to a script that a shell on the host is reading from that pipe.
func (s *session) connectStreams(run *control.Run, streams Streams) (pipes []*os.File, err error) {
	if t := newTerminal(streams); t.device != nil {
		s.terminal = t
		run.Terminal = t.describe()
		run.WantsFlags = t.is(streams.Out)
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

func (s *session) newPipe(theirEnd int) (ours, theirs *os.File, err error) {
	if ours, theirs, err = pump.Pipe(theirEnd); err == nil {
		s.theirs = append(s.theirs, theirs)
	}
	return ours, theirs, err
}

func (s *session) feed(from *os.File) (*os.File, error) {
	ours, theirs, err := s.newPipe(pump.ReadEnd)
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

// feedFile forwards a regular file, and then sets its offset to just after what the command read.
// A `while read` loop over the file depends on that.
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
	ours, theirs, err := s.newPipe(pump.WriteEnd)
	if err != nil {
		return nil, err
	}
	var sink io.Writer = to
	if to == nil {
		sink = io.Discard
	}
	// After a failed write the pipe is closed, so that the command stops writing.
	s.finishers = append(s.finishers, pump.Start(ours, sink, func(err error) {
		ours.Close()
		if err != nil && !errors.Is(err, unix.EPIPE) {
			s.outputErr.Store(&err)
		}
	}))
	return theirs, nil
}
