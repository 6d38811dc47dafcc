package gateway

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"sbx/internal/gateway/stream"
	"sbx/internal/gateway/verdict"
)

// maxHeaderLines limits an HTTP/1 header beyond its size, since short fields take far more memory parsed than as text.
const maxHeaderLines = 500

const malformedText = "sbx: the sandbox's gateway rejected this request. " +
	"It is not valid HTTP/1, or its header is too large.\n"

// httpConn is the client's connection as http.Server sees it. It ends the session, and with it
// every request to the server, when the client leaves.
type httpConn struct {
	*stream.Conn
	session *session
	// betweenRequests is true from the end of one HTTP/1 response until the handler gets the next request.
	betweenRequests atomic.Bool
	// headerLines counts the lines read in that time.
	headerLines atomic.Int64
	// bodyPending is true while the client may still be sending the body of an HTTP/1 request.
	bodyPending atomic.Bool
	// evicted is true once the connection was half-closed and had to make room for another.
	evicted   atomic.Bool
	halfClose sync.Once
}

func (c *httpConn) expectRequest() {
	c.headerLines.Store(0)
	c.bodyPending.Store(false)
	c.betweenRequests.Store(true)
}

func (c *httpConn) Read(p []byte) (int, error) {
	// If net/http reads on between requests, the header has not ended. Its one-byte reads only watch for EOF.
	inHeader := c.betweenRequests.Load() && len(p) > 1
	if inHeader && c.headerLines.Load() > maxHeaderLines {
		c.betweenRequests.Store(false)
		c.session.recordMalformed()
		c.SendFinal(errorPage{http.StatusRequestHeaderFieldsTooLarge, malformedText}.bytes())
		c.Close()
		return 0, net.ErrClosed
	}
	n, err := c.Conn.Read(p)
	if inHeader {
		c.headerLines.Add(int64(bytes.Count(p[:n], []byte("\n"))))
	}
	switch {
	case errors.Is(err, io.EOF):
		c.halfClose.Do(c.noteHalfClose)
	case err != nil && !errors.Is(err, os.ErrDeadlineExceeded): // net/http interrupts its own reads with a deadline
		c.session.cancel()
	}
	return n, err
}

func (c *httpConn) noteHalfClose() {
	c.session.halfClosed.add(c)
	context.AfterFunc(c.session.ctx, func() { c.session.halfClosed.remove(c) })
}

// evict resets the client and ends the session. The handler of the request in progress logs it.
func (c *httpConn) evict() {
	c.evicted.Store(true)
	c.session.client.Abort()
	c.session.cancel()
}

func (c *httpConn) Write(p []byte) (int, error) {
	if !c.betweenRequests.Load() {
		return c.Conn.Write(p)
	}
	// net/http answers a request that it cannot parse by itself, and has no hook for that. It is the only write
	// between requests. The response ends with the connection, so an explanation can be appended.
	c.session.recordMalformed()
	n, err := c.Conn.Write(slices.Concat(p, []byte("\n"+malformedText)))
	return min(n, len(p)), err
}

// Close lets the client finish a body that was answered early. Many clients read the response only after that.
func (c *httpConn) Close() error {
	defer c.session.cancel()
	if c.bodyPending.Swap(false) {
		c.Drain(c.session.headerTimeout)
	}
	return c.Conn.Close()
}

func (s *session) recordMalformed() {
	s.record(kindHTTP, s.target, verdict.Deny("malformed or oversized HTTP request"), nil)
}
