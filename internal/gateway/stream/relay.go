package stream

import (
	"errors"
	"io"
	"os"
	"time"
)

const (
	bufferSize = 16 << 10
	// spliceInterval is how long a stream may keep a pipe before it must show again that it is busy.
	spliceInterval = time.Second
	// abortDelay lets one direction deliver what is in flight after the other direction has failed.
	abortDelay = 250 * time.Millisecond
)

// pipeSlots is a semaphore for the streams that use splice(2). io.Copy between two sockets holds a 1 MiB pipe
// even while it is idle. Once a user has 64 MiB of pipes, the kernel shrinks every new pipe of that user,
// on the host too (fs.pipe-user-pages-soft). So only a few busy streams get one.
var pipeSlots = make(chan struct{}, 4)

// Relay copies in both directions until both have ended. It passes on half-closes and resets.
// If the client has left and all its data is delivered, it does not wait for the server.
func Relay(client, server *Conn) {
	abort := func() {
		client.Abort()
		server.Abort()
	}
	relay := func(dst, src *Conn) error {
		if err := copyAll(dst, src); err != nil {
			time.AfterFunc(abortDelay, abort)
			return err
		}
		_ = dst.CloseWrite() // if dst is gone, the other direction notices
		return nil
	}
	done := make(chan error, 1)
	go func() { done <- relay(client, server) }()
	err := relay(server, client)
	stop := client.WhenGone(func() { server.Close() })
	defer stop()
	if err := errors.Join(err, <-done); err != nil {
		abort()
	}
}

// copyAll copies until src ends. A stream that fills the buffer counts as busy, and is spliced in the kernel.
func copyAll(dst, src *Conn) error {
	buffer := make([]byte, bufferSize)
	for {
		n, err := io.ReadAtLeast(src, buffer, 1)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			_, err = dst.Write(buffer[:n])
		}
		if err == nil && n == bufferSize && len(src.buffered) == 0 {
			err = splice(dst, src)
		}
		if err != nil {
			return err
		}
	}
}

// splice copies for up to spliceInterval. It does nothing if no pipe is available.
func splice(dst, src *Conn) error {
	select {
	case pipeSlots <- struct{}{}:
		defer func() { <-pipeSlots }()
	default:
		return nil
	}
	src.SetReadTimeout(spliceInterval)
	defer src.SetReadTimeout(0)
	if _, err := io.Copy(dst.Conn, src.Conn); !errors.Is(err, os.ErrDeadlineExceeded) {
		return err
	}
	return nil
}
