// Package pump copies a command's output from a pipe or a terminal to where the caller wants it.
// It knows nothing of sandboxes.
package pump

import (
	"errors"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// The ends of a pipe.
const (
	ReadEnd  = 0
	WriteEnd = 1
)

// Pipe creates a pipe. The command's end is blocking, as programs expect, and ours is not.
func Pipe(theirEnd int) (ours, theirs *os.File, err error) {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return nil, nil, os.NewSyscallError("pipe", err)
	}
	_ = unix.SetNonblock(ends[1-theirEnd], true)
	return os.NewFile(uintptr(ends[1-theirEnd]), "pipe"), os.NewFile(uintptr(ends[theirEnd]), "pipe"), nil
}

// Start copies in the background until finish is called, which delivers what has been written so far.
// It does not wait for end of file, since a background process may keep the pipe open.
func Start(from *os.File, to io.Writer, stopped func(writeErr error)) (finish func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		buffer := make([]byte, 64<<10)
		for {
			n, err := from.Read(buffer)
			if errors.Is(err, os.ErrDeadlineExceeded) {
				stopped(drain(from, to, buffer))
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

func drain(from *os.File, to io.Writer, buffer []byte) error {
	const limit = 2 << 20 // more than a pipe holds
	raw, err := from.SyscallConn()
	for total := 0; total < limit && err == nil; {
		var n int
		_ = raw.Control(func(fd uintptr) { n, _ = unix.Read(int(fd), buffer) })
		if n <= 0 {
			break
		}
		_, err = to.Write(buffer[:n])
		total += n
	}
	return err
}
