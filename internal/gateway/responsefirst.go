package gateway

import (
	"context"
	"net"

	"sbx/internal/gateway/stream"
)

// responseFirstConn is an HTTP/1 connection to a server. It holds back a write error until reading has ended or the
// connection is closed. A server may refuse an upload and close at once, and http.Transport would then discard
// the response if it saw the write error first. The wait is short, since a socket that cannot be written has ended.
type responseFirstConn struct {
	*stream.Conn
	readDone context.Context
	endRead  context.CancelFunc
}

func newResponseFirstConn(conn net.Conn) *responseFirstConn {
	readDone, endRead := context.WithCancel(context.Background())
	return &responseFirstConn{Conn: stream.New(conn), readDone: readDone, endRead: endRead}
}

func (c *responseFirstConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 {
		return n, nil // TLS can return the last data together with EOF, which the next Read returns again
	}
	if err != nil {
		c.endRead()
	}
	return 0, err
}

func (c *responseFirstConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	if err != nil {
		<-c.readDone.Done()
	}
	return n, err
}

func (c *responseFirstConn) Close() error {
	c.endRead()
	return c.Conn.Close()
}
