// Package stream inspects the first bytes of a connection and relays data between two connections.
// It knows nothing of policy.
package stream

import (
	"errors"
	"io"
	"net"
	"slices"
	"time"
)

// MaxBuffered limits how much of a connection is read ahead.
const MaxBuffered = 64 << 10

const (
	initialBuffer = 2 << 10
	// lingerTimeout limits how long SendFinal waits for the peer to close.
	lingerTimeout = time.Second
)

var errBufferFull = errors.New("the first message is larger than 64 KiB")

// Conn is a connection whose next bytes can be inspected without consuming them.
type Conn struct {
	net.Conn
	buffered []byte
	// CheckFirst, if set, gets the first bytes that Read would return. If it fails, so does that Read.
	CheckFirst func(data []byte) error
}

// New wraps a connection.
func New(conn net.Conn) *Conn { return &Conn{Conn: conn} }

// Buffered returns the bytes that were read ahead. They are valid until the next read.
func (c *Conn) Buffered() []byte { return c.buffered }

// ReadAhead adds at least one byte to the buffer.
func (c *Conn) ReadAhead() error {
	have := len(c.buffered)
	if have >= MaxBuffered {
		return errBufferFull
	}
	if have == cap(c.buffered) {
		c.buffered = slices.Grow(c.buffered, max(have, initialBuffer))
	}
	n, err := io.ReadAtLeast(c.Conn, c.buffered[have:min(cap(c.buffered), MaxBuffered)], 1)
	c.buffered = c.buffered[:have+n]
	return err
}

// Unread puts data back, so that the next Read returns it first.
func (c *Conn) Unread(data []byte) { c.buffered = slices.Concat(data, c.buffered) }

// Read returns the buffered bytes first.
func (c *Conn) Read(p []byte) (int, error) {
	n, err := c.read(p)
	if check := c.CheckFirst; check != nil && n > 0 {
		c.CheckFirst = nil
		if err := check(p[:n]); err != nil {
			return 0, err
		}
	}
	return n, err
}

func (c *Conn) read(p []byte) (int, error) {
	if len(c.buffered) == 0 {
		c.buffered = nil // frees the buffer
		return c.Conn.Read(p)
	}
	n := copy(p, c.buffered)
	c.buffered = c.buffered[n:]
	return n, nil
}

// SetReadTimeout sets the read deadline relative to now. Zero removes the deadline.
func (c *Conn) SetReadTimeout(timeout time.Duration) {
	var deadline time.Time
	if timeout != 0 {
		deadline = time.Now().Add(timeout)
	}
	_ = c.SetReadDeadline(deadline) // fails only on a closed connection, and then so does the read
}

// CloseWrite half-closes the connection, or closes it if it cannot be half-closed.
func (c *Conn) CloseWrite() error {
	if half, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return c.Close()
}

// Abort resets the connection, so that the peer does not mistake a truncated stream for a complete one.
func (c *Conn) Abort() {
	if tcp, ok := c.Conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0)
	}
	c.Close()
}

// SendFinal writes a last message and half-closes the connection. It then briefly discards input, because
// closing a socket with unread data resets the connection, and the peer might never see the message.
func (c *Conn) SendFinal(message []byte) {
	_ = c.SetDeadline(time.Now().Add(lingerTimeout))
	if _, err := c.Write(message); err != nil {
		return
	}
	if err := c.CloseWrite(); err != nil {
		return
	}
	_, _ = io.Copy(io.Discard, c.Conn)
}

// Drain half-closes the connection, and discards input until the peer closes or sends nothing for idleTimeout.
func (c *Conn) Drain(idleTimeout time.Duration) {
	buffer := make([]byte, bufferSize)
	err := c.CloseWrite()
	for err == nil {
		c.SetReadTimeout(idleTimeout)
		_, err = c.Conn.Read(buffer)
	}
}

// WaitForEither blocks until one of the two connections has data to read or is closed.
func WaitForEither(a, b *Conn) {
	if len(a.buffered)+len(b.buffered) > 0 {
		return
	}
	// The read that returns first interrupts the other. Errors are ignored, since the next read reports them again.
	const expired = -1
	done := make(chan struct{})
	go func() {
		_ = b.ReadAhead()
		a.SetReadTimeout(expired)
		close(done)
	}()
	_ = a.ReadAhead()
	b.SetReadTimeout(expired)
	<-done
	a.SetReadTimeout(0)
	b.SetReadTimeout(0)
}
