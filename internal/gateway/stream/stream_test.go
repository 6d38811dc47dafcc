package stream

import (
	"bytes"
	"crypto/tls"
	"io"
	"net"
	"strings"
	"testing"
	"testing/iotest"
)

// fakeConn reads from input and records what is written.
type fakeConn struct {
	net.Conn
	input   io.Reader
	written bytes.Buffer
}

func (c *fakeConn) Read(p []byte) (int, error)  { return c.input.Read(p) }
func (c *fakeConn) Write(p []byte) (int, error) { return c.written.Write(p) }

func clientHello(name string) string {
	conn := &fakeConn{input: strings.NewReader("")}
	_ = tls.Client(conn, &tls.Config{ServerName: name}).Handshake()
	return conn.written.String()
}

func TestSniff(t *testing.T) {
	for want, inputs := range map[Protocol][]string{
		TLS:   {clientHello("a.test"), "\x16"},
		HTTP:  {"GET / HTTP/1.1\r\n", "PROPFIND /lo", "get / HTTP/1.0\n"},
		SSH:   {"SSH-2.0-OpenSSH_9 x\r\n"},
		Other: {"", "\x16\x00\x00\x00", "GET key\r\n", "GET /key\r\n", "PRI * HTTP/2.0\r\n", "EHLO a.test\r\n"},
	} {
		for _, input := range inputs {
			if got := (&Conn{buffered: []byte(input)}).Sniff(); got != want {
				t.Errorf("Sniff(%.30q) = %d, want %d", input, got, want)
			}
		}
	}
}

func FuzzServerName(f *testing.F) {
	f.Add(clientHello("a.test"))
	f.Add("\x16\x03\x01\xff\xff")
	f.Fuzz(func(t *testing.T, input string) {
		conn := New(&fakeConn{input: iotest.HalfReader(strings.NewReader(input))})
		_, _ = conn.ServerName()
		if len(conn.Buffered()) > MaxBuffered {
			t.Errorf("%d bytes are buffered", len(conn.Buffered()))
		}
		if rest, _ := io.ReadAll(conn); string(rest) != input {
			t.Errorf("ServerName changed the stream to %q", rest)
		}
	})
}
