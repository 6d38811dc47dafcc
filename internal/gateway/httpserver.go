package gateway

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"

	"sbx/internal/gateway/stream"
	"sbx/internal/gateway/verdict"
	"sbx/internal/model/authority"
)

// maxRequests limits a sandbox's requests in progress. With HTTP/2 the limit on connections does not.
const maxRequests = maxOutbound

var errTooManyRequests = errors.New("too many requests at once")

// discardLog silences net/http, whose messages can quote requests and responses.
var discardLog = log.New(io.Discard, "", 0)

// httpServer serves one client connection, which is plain HTTP/1, or HTTP/1 or HTTP/2 inside opened TLS.
// It checks every request and forwards those that are allowed.
type httpServer struct {
	*session
	conn      *httpConn
	transport *transport
	http2     bool
}

func (s *session) servePlainHTTP() { s.serveHTTP(s.client, s.newTransport(nil), false) }

// serveOpenedTLS terminates the client's TLS with a certificate from the sandbox's own authority.
func (s *session) serveOpenedTLS() {
	leaf, err := authority.Issue(s.authority, s.target.Host())
	if err != nil {
		s.fail(kindTLS, err)
		return
	}
	conn := tls.Server(s.client, &tls.Config{
		Certificates:           []tls.Certificate{{Certificate: [][]byte{leaf.Certificate}, PrivateKey: leaf.Key}},
		NextProtos:             []string{"h2", "http/1.1"},
		MinVersion:             tls.VersionTLS12,
		SessionTicketsDisabled: true,
	})
	if err := conn.Handshake(); err != nil {
		return
	}
	// The server is offered HTTP/2 only if the client uses it, because a WebSocket upgrade needs HTTP/1.
	http2 := conn.ConnectionState().NegotiatedProtocol == "h2"
	protocols := []string{"http/1.1"}
	if http2 {
		protocols = []string{"h2", "http/1.1"}
	}
	config := &tls.Config{
		ServerName: s.target.Host(),
		RootCAs:    s.roots,
		NextProtos: protocols,
		MinVersion: tls.VersionTLS12,
	}
	s.serveHTTP(stream.New(conn), s.newTransport(config), http2)
}

// serveHTTP returns when the client's connection has ended.
func (s *session) serveHTTP(conn *stream.Conn, t *transport, http2 bool) {
	h := &httpServer{session: s, conn: &httpConn{Conn: conn, session: s}, transport: t, http2: http2}
	server := &http.Server{
		Handler:                      h,
		Protocols:                    new(http.Protocols),
		DisableGeneralOptionsHandler: true,
		ReadHeaderTimeout:            s.headerTimeout,
		MaxHeaderBytes:               stream.MaxBuffered,
		ErrorLog:                     discardLog,
		// These limit the memory that one connection can make the gateway use.
		HTTP2: &http.HTTP2Config{MaxReadFrameSize: 16 << 10, MaxReceiveBufferPerConnection: 256 << 10},
	}
	if http2 {
		server.Protocols.SetUnencryptedHTTP2(true) // conn has already removed the TLS
	} else {
		server.Protocols.SetHTTP1(true)
		h.conn.expectRequest()
		server.ConnState = func(_ net.Conn, state http.ConnState) {
			if state == http.StateIdle {
				h.conn.expectRequest()
			}
		}
	}
	// Serve returns at the second Accept, and leaves the connection running in another goroutine.
	_ = server.Serve(&oneShotListener{conn: h.conn})
	<-s.ctx.Done()
}

func (h *httpServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h.conn.betweenRequests.Store(false)
	if h.http2 {
		h.conn.SetReadTimeout(0) // the header timeout is set on the connection, and would end all its streams
	} else {
		h.conn.bodyPending.Store(r.ContentLength != 0)
		stop := h.client.WhenGone(h.cancel)
		defer stop()
	}
	if !h.http2 && r.ProtoMajor != 1 { // net/http passes on the HTTP/2 preface, PRI * HTTP/2.0
		h.recordMalformed()
		h.sendError(w, errorPage{http.StatusBadRequest, malformedText})
		return
	}
	t, v := h.checkRequest(r)
	if v.Allowed() {
		v = h.checkCredentials(r, v)
	}
	if !v.Allowed() {
		h.denyRequest(w, r, t, v)
		return
	}
	defer func() {
		if h.conn.evicted.Load() {
			h.recordRequest(r, t, v, errHalfClosedEvicted)
		}
	}()
	if !h.requestSlots.acquire(h.ctx) {
		h.failRequest(w, r, v, errTooManyRequests)
		return
	}
	defer h.requestSlots.release()
	r = r.WithContext(r.Context()) // a copy, because net/http must keep the body that it made
	push := &push{server: h, request: r}
	defer push.release()
	if v = push.check(v); !v.Allowed() {
		h.recordRequest(r, t, v, nil)
		if !push.refuse(w, v) {
			h.sendError(w, forbidden(t, v))
		}
		return
	}
	push.commands = nil // the pack may take long
	// Connect first, so that a request to a denied address is never logged as allowed.
	if err := h.transport.connectOnce(); err != nil {
		w.Header().Set("Connection", "close") // the client's next connection tries again
		h.failRequest(w, r, v, err)
		return
	}
	h.recordRequest(r, t, v, nil)
	if h.http2 {
		h.forward(w, r, v)
	} else {
		h.forwardHTTP1(w, r, v)
	}
}

func (h *httpServer) forwardHTTP1(w http.ResponseWriter, r *http.Request, v verdict.Verdict) {
	// The response may begin while the request's body is still being sent.
	_ = http.NewResponseController(w).EnableFullDuplex()

	// net/http cancels a request when its client half-closes. Here only the end of the session does.
	ctx, cancel := context.WithCancel(context.WithoutCancel(r.Context()))
	defer cancel()
	stop := context.AfterFunc(h.ctx, cancel)
	defer stop()

	// ReverseProxy panics if the response is cut off. Reset the connection then, because after
	// a clean close a response that has no length would look complete.
	complete := false
	defer func() {
		if !complete {
			h.client.Abort()
		}
	}()
	h.forward(w, r.WithContext(ctx), v)
	complete = true
}

func (h *httpServer) denyRequest(w http.ResponseWriter, r *http.Request, t verdict.Target, v verdict.Verdict) {
	h.recordRequest(r, t, v, nil)
	h.sendError(w, forbidden(t, v))
}

// failRequest logs why an allowed request got no response, and tells the client.
func (h *httpServer) failRequest(w http.ResponseWriter, r *http.Request, v verdict.Verdict, err error) {
	if denied, ok := errors.AsType[deniedError](err); ok {
		h.denyRequest(w, r, h.target, denied.Verdict)
		return
	}
	h.recordRequest(r, h.target, v, err)
	h.sendError(w, badGateway(h.target, err))
}

// sendError also ends an HTTP/1 connection, where the request's unread body would precede the next request.
func (h *httpServer) sendError(w http.ResponseWriter, page errorPage) {
	if !h.http2 {
		w.Header().Set("Connection", "close")
	}
	page.send(w)
}

// oneShotListener hands http.Server one connection that was accepted elsewhere.
type oneShotListener struct {
	conn     net.Conn
	accepted bool
}

func (l *oneShotListener) Accept() (net.Conn, error) {
	if l.accepted {
		return nil, net.ErrClosed
	}
	l.accepted = true
	return l.conn, nil
}

func (l *oneShotListener) Close() error   { return nil }
func (l *oneShotListener) Addr() net.Addr { return l.conn.LocalAddr() }
