package stream

import (
	"bytes"
	"crypto/tls"
	"errors"
	"net"
	"slices"
)

// Protocol is what a client appears to speak.
type Protocol int

// The protocols that Sniff recognizes.
const (
	Other Protocol = iota
	TLS
	HTTP
	SSH
)

// The first two bytes of a TLS ClientHello.
const (
	tlsHandshake    = 0x16
	tlsMajorVersion = 3
)

// Sniff guesses the protocol from the buffered bytes alone. Waiting for more would stall an unknown protocol.
func (c *Conn) Sniff() Protocol { return sniff(c.buffered) }

func sniff(data []byte) Protocol {
	line, _, complete := bytes.Cut(data, []byte("\n"))
	method, rest, _ := bytes.Cut(line, []byte(" "))
	isMethod := len(method) > 0 && len(bytes.Trim(method, "ABCDEFGHIJKLMNOPQRSTUVWXYZ-")) == 0
	switch {
	case len(data) > 0 && data[0] == tlsHandshake && (len(data) == 1 || data[1] == tlsMajorVersion):
		return TLS
	case bytes.Contains(rest, []byte(" HTTP/1.")), isMethod && !complete && bytes.HasPrefix(rest, []byte("/")):
		return HTTP
	case complete && bytes.HasPrefix(line, []byte("SSH-2.0-")):
		return SSH
	}
	return Other
}

// ServerName reads ahead to the end of a TLS ClientHello and returns its server name (SNI), if it has one.
// crypto/tls does the parsing, so the message may be split across records and packets in any way.
func (c *Conn) ServerName() (string, error) {
	hello, err := c.clientHello()
	if hello == nil {
		return "", err
	}
	return hello.ServerName, nil
}

// OffersHTTP reports whether the TLS ClientHello names HTTP as a protocol (ALPN).
func (c *Conn) OffersHTTP() bool {
	hello, _ := c.clientHello()
	isHTTP := func(protocol string) bool { return protocol == "h2" || protocol == "http/1.1" }
	return hello != nil && slices.ContainsFunc(hello.SupportedProtos, isHTTP)
}

func (c *Conn) clientHello() (*tls.ClientHelloInfo, error) {
	var hello *tls.ClientHelloInfo
	err := tls.Server(&peeker{Conn: c, source: c}, &tls.Config{
		MinVersion: tls.VersionTLS12,
		GetConfigForClient: func(info *tls.ClientHelloInfo) (*tls.Config, error) {
			hello = info
			return nil, errors.ErrUnsupported // ends the handshake
		},
	}).Handshake()
	return hello, err
}

// peeker reads a connection without consuming its bytes, and discards writes.
type peeker struct {
	net.Conn
	source *Conn
	offset int
}

func (p *peeker) Read(into []byte) (int, error) {
	if p.offset == len(p.source.buffered) {
		if err := p.source.ReadAhead(); err != nil {
			return 0, err
		}
	}
	n := copy(into, p.source.buffered[p.offset:])
	p.offset += n
	return n, nil
}

func (p *peeker) Write(data []byte) (int, error) { return len(data), nil }
