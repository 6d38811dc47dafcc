package gateway

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"sbx/internal/gateway/inject"
	"sbx/internal/gateway/upstream"
)

const tlsHandshakeTimeout = 30 * time.Second

var (
	errProxyChanged = errors.New("the proxy settings changed while the connection was open")
	errBadResponse  = errors.New("the exchange with the server was invalid or interrupted")
	errReusedClosed = errors.New("a reused connection to the server closed before the response")
)

// transport sends the requests of one session to its target, whatever their URLs say. It follows no redirect
// and ignores proxy variables. Sessions share no connections, since some authentication is bound to a connection.
type transport struct {
	session *session
	http    *http.Transport
	// tlsConfig is nil for plain HTTP.
	tlsConfig *tls.Config
	// connectOnce makes the first connection to the server. It must succeed before roundTrip is called.
	connectOnce func() error
	// firstUsed is true once dial has handed out that connection.
	firstUsed atomic.Bool
}

func (s *session) newTransport(tlsConfig *tls.Config) *transport {
	t := &transport{session: s, tlsConfig: tlsConfig, connectOnce: sync.OnceValue(s.connect)}
	t.http = &http.Transport{
		DialContext:            t.dial,
		DialTLSContext:         t.dial,
		ForceAttemptHTTP2:      tlsConfig != nil,
		DisableCompression:     true,
		ExpectContinueTimeout:  time.Second,
		IdleConnTimeout:        90 * time.Second,
		MaxIdleConnsPerHost:    32,
		MaxResponseHeaderBytes: 1 << 20,
		HTTP2:                  &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
	}
	return t
}

// keys returns the target's keys as they are now. Plain HTTP has none, so that no key can be sent unencrypted.
// Nor has a trial's connection, whose requests may name another host, if its target gets a key during one of them.
func (t *transport) keys() inject.Keys {
	if t.tlsConfig == nil || t.session.openedForTrial {
		return nil
	}
	s := t.session
	policy := s.rules.current()
	keys := s.keys.under(policy).For(s.target)
	// A key is added after the checks, and the user chooses its header and value.
	if policy.Guarded(s.target) || keys.HasManaged() {
		keys = keys.NotIn(changesMeaning)
	}
	if exclusive := policy.Exclusive(s.target); len(exclusive) > 0 {
		return keys.Among(exclusive)
	}
	return keys
}

func (t *transport) scheme() string {
	if t.tlsConfig == nil {
		return "http"
	}
	return "https"
}

// offersHTTP2 is true only if the client uses HTTP/2.
func (t *transport) offersHTTP2() bool {
	return t.tlsConfig != nil && slices.Contains(t.tlsConfig.NextProtos, "h2")
}

// forwardProxy returns the proxy that requests must be addressed to, or nil.
func (t *transport) forwardProxy() *upstream.Proxy { return t.session.server.route.forwardProxy() }

// roundTrip returns only errors that are safe to log. net/http's parse errors quote what the server sent,
// which could be a key, a header or a query.
func (t *transport) roundTrip(r *http.Request) (*http.Response, error) {
	// awaitingReused is true while the request is on a reused connection and nothing has come back.
	var awaitingReused atomic.Bool
	ctx := httptrace.WithClientTrace(r.Context(), &httptrace.ClientTrace{
		GetConn:              func(string) { awaitingReused.Store(false) },
		GotConn:              func(info httptrace.GotConnInfo) { awaitingReused.Store(info.Reused) },
		GotFirstResponseByte: func() { awaitingReused.Store(false) },
	})
	ctx = context.WithValue(ctx, requestContextKey{}, r.Context())
	response, err := t.http.RoundTrip(r.WithContext(ctx))
	if err == nil {
		return response, nil
	}
	if failure, ok := errors.AsType[dialError](err); ok {
		return nil, failure.cause
	}
	if errors.Is(err, errRevoked) {
		return nil, errRevoked
	}
	if awaitingReused.Load() && !t.offersHTTP2() {
		return nil, errReusedClosed
	}
	if failure, ok := errors.AsType[*net.OpError](err); ok {
		return nil, failure.Err // without the local port, which would make every log entry different
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, errors.New("the server closed the connection")
	}
	return nil, errBadResponse
}

// dialError marks an error from before a request was sent.
type dialError struct{ cause error }

func (e dialError) Error() string { return e.cause.Error() }

// requestContextKey passes a request's context to dial. http.Transport removes the cancellation from
// the context that it dials with, so that a later request can use the connection, but it keeps the values.
type requestContextKey struct{}

func (t *transport) dial(ctx context.Context, _, _ string) (net.Conn, error) {
	if request, ok := ctx.Value(requestContextKey{}).(context.Context); ok {
		ctx = request
	}
	conn, err := t.nextConn(ctx)
	if err != nil {
		return nil, dialError{err}
	}
	if t.tlsConfig == nil {
		return newResponseFirstConn(conn), nil
	}
	ctx, cancel := context.WithTimeout(ctx, tlsHandshakeTimeout)
	defer cancel()
	secure := tls.Client(conn, t.tlsConfig)
	if err := secure.HandshakeContext(ctx); err != nil {
		conn.Close()
		return nil, dialError{err}
	}
	if secure.ConnectionState().NegotiatedProtocol == "h2" {
		return secure, nil // http.Transport uses HTTP/2 only on a *tls.Conn
	}
	return newResponseFirstConn(secure), nil
}

// nextConn returns the session's first connection. Later calls resolve and check the target again.
func (t *transport) nextConn(ctx context.Context) (*serverConn, error) {
	s := t.session
	if t.firstUsed.CompareAndSwap(false, true) {
		return s.server, nil
	}
	r, err := s.findRoute(ctx, s.target)
	if err != nil {
		return nil, err
	}
	// The request already carries the first proxy's credentials, which nobody else may receive.
	if !r.forwardProxy().Equal(t.forwardProxy()) {
		return nil, errProxyChanged
	}
	return s.dial(ctx, r)
}
