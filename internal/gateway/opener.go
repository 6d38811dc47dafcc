package gateway

import (
	"context"
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
	"time"

	"sbx/internal/gateway/inject"
	"sbx/internal/gateway/stream"
	"sbx/internal/model/authority"
	"sbx/internal/model/plan"
)

const (
	maxRequests     = 2048
	maxCertificates = 256
	certificateAge  = 24 * time.Hour
)

// opener ends TLS for the hosts that have a key or http rules, and makes its own to the server.
// It is built when the first such connection comes.
type opener struct {
	authority *plan.Authority
	arrivals  chan net.Conn
	transport transports
	// requests has a value for each request under way.
	requests chan struct{}
	silence  *log.Logger

	mu           sync.Mutex
	certificates map[string]*tls.Certificate
	since        time.Time
}

// openedConn is a session, as the HTTP server sees it.
type openedConn struct {
	net.Conn
	*session
	keys inject.Keys
	// routeErr says why there was no way to the server when the connection was made.
	routeErr func() error
	closed   context.CancelFunc
}

func (c *openedConn) Close() error {
	c.closed()
	return c.Conn.Close()
}

type openedKey struct{}

func newOpener(g *gateway, signer *plan.Authority) *opener {
	o := &opener{
		authority: signer, arrivals: make(chan net.Conn), transport: g.newTransports(),
		requests: make(chan struct{}, maxRequests), certificates: map[string]*tls.Certificate{},
		silence: log.New(io.Discard, "", 0), // net/http's messages quote what it read
	}
	server := &http.Server{
		Handler:           o,
		ReadHeaderTimeout: openingTime,
		MaxHeaderBytes:    stream.MaxPeek,
		HTTP2:             &http.HTTP2Config{MaxReadFrameSize: 16 << 10, MaxReceiveBufferPerConnection: 256 << 10},
		ErrorLog:          o.silence,
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			secure, _ := conn.(*tls.Conn)
			return context.WithValue(ctx, openedKey{}, secure.NetConn())
		},
	}
	go func() { _ = server.Serve(arrivals(o.arrivals)) }()
	return o
}

// serve returns when the client's connection has been closed.
func (o *opener) serve(s *session) {
	certificate, err := o.certificate(s.target.Host())
	if err != nil {
		s.fail(kindTLS, err)
		return
	}
	ctx, closed := context.WithCancel(context.Background())
	defer closed()
	conn := &openedConn{Conn: s.client, session: s, keys: s.keys.For(s.target), closed: closed}
	conn.routeErr = sync.OnceValue(func() error {
		r, err := s.findRoute(ctx, s.target)
		s.wouldRefuse = r.wouldRefuse
		return err
	})
	go func() { _ = conn.routeErr() }()
	o.arrivals <- tls.Server(conn, &tls.Config{
		Certificates: []tls.Certificate{*certificate}, NextProtos: []string{"h2", "http/1.1"},
		MinVersion: tls.VersionTLS12, SessionTicketsDisabled: true,
	})
	<-ctx.Done()
}

func (o *opener) certificate(host string) (*tls.Certificate, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	// The wall clock is what clients go by, and it runs on while a laptop sleeps.
	if now := time.Now().Round(0); len(o.certificates) >= maxCertificates || now.Sub(o.since) > certificateAge {
		clear(o.certificates)
		o.since = now
	}
	if o.certificates[host] == nil {
		leaf, err := authority.Issue(o.authority, host)
		if err != nil {
			return nil, err
		}
		o.certificates[host] = &tls.Certificate{Certificate: [][]byte{leaf.Certificate}, PrivateKey: leaf.Key}
	}
	return o.certificates[host], nil
}

// arrivals is a listener for connections that were accepted elsewhere. It is never closed.
type arrivals <-chan net.Conn

func (a arrivals) Accept() (net.Conn, error) { return <-a, nil }
func (arrivals) Close() error                { return nil }
func (arrivals) Addr() net.Addr              { return &net.TCPAddr{} }
