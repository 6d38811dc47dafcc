package gateway

import (
	"errors"
	"io"
	"net/http"
	"net/http/httputil"
	"strings"
	"sync/atomic"

	"golang.org/x/net/http/httpguts"

	"sbx/internal/gateway/inject"
	"sbx/internal/gateway/verdict"
)

// exchange is one allowed request and its response. It supplies ReverseProxy's hooks, which mostly undo
// what a reverse proxy normally changes: client and server should see each other's messages as they were sent.
type exchange struct {
	http.ResponseWriter
	server  *httpServer
	request *http.Request
	verdict verdict.Verdict
	proxy   httputil.ReverseProxy
	// body is nil if the request has none.
	body *requestBody
	// secrets must be masked in the response.
	secrets inject.Masks
	// managed holds the managed keys that the request carries.
	managed inject.Keys
}

// forward sends an allowed request to the server and streams the response back.
func (h *httpServer) forward(w http.ResponseWriter, r *http.Request, v verdict.Verdict) {
	e := &exchange{ResponseWriter: w, server: h, request: r, verdict: v}
	e.proxy = httputil.ReverseProxy{
		Rewrite:        e.rewrite,
		Transport:      e,
		ModifyResponse: e.modifyResponse,
		ErrorHandler:   e.fail,
		ErrorLog:       discardLog,
	}
	e.proxy.ServeHTTP(e, r)
	e.secrets.MaskHeader(w.Header()) // the trailers, which are sent after the handler returns
}

func (e *exchange) rewrite(r *httputil.ProxyRequest) {
	e.rewriteURL(r)
	r.Out.Close = r.In.Close

	// ReverseProxy has removed these. Two of them can name another host, which an inspected request must not.
	restored := []string{"X-Forwarded-For", "X-Forwarded-Proto"}
	if !e.server.inspected {
		restored = append(restored, "X-Forwarded-Host", "Forwarded")
	}
	for _, name := range restored {
		if values, ok := r.In.Header[name]; ok {
			r.Out.Header[name] = values
		}
	}

	if r.Out.Body != nil {
		e.body = newRequestBody(r, e.checkManaged)
		r.Out.Body = e.body
	}
}

// rewriteURL addresses the request to the target that was checked, whatever host its URL has.
func (e *exchange) rewriteURL(r *httputil.ProxyRequest) {
	out := r.Out.URL
	out.Scheme = e.server.transport.scheme()
	out.Host = e.server.target.String()
	out.User = nil
	out.RawQuery = r.In.URL.RawQuery // ReverseProxy re-encodes a query that it cannot parse

	// net/url re-encodes a path that has characters such as | or {. On an inspected connection,
	// that form is the one that was checked. On any other, the client's own is sent.
	path := pathOf(r.In)
	if !e.server.inspected && out.RawPath != "" {
		path = out.RawPath
	}
	// Opaque is written to the request line as it is, except that a leading // gets the scheme in front.
	switch {
	case e.server.transport.forwardProxy() != nil:
		out.Opaque = "//" + strings.TrimSuffix(out.Host, ":80") + strings.TrimPrefix(path, "*")
	case !strings.HasPrefix(path, "//"):
		out.Opaque = path
	}
}

// RoundTrip adds the credentials. It runs after ReverseProxy has removed the headers that
// the client's Connection header names, so the client cannot have a credential removed.
func (e *exchange) RoundTrip(r *http.Request) (*http.Response, error) {
	t := e.server.transport
	if proxy := t.forwardProxy(); proxy != nil {
		proxy.Authorize(r.Header)
	}
	keys := t.keys()
	secrets, err := keys.Inject(r)
	if err != nil {
		return nil, err
	}
	e.secrets, e.managed = secrets, keys.ManagedIn(r)
	secrets.LimitCompression(r.Header)
	return t.roundTrip(r)
}

func (e *exchange) modifyResponse(response *http.Response) error {
	if response.StatusCode == http.StatusSwitchingProtocols {
		if !isWebSocket(response.Request.Header) || !isWebSocket(response.Header) {
			return errors.New("the server switched to a protocol that the client did not request")
		}
		if conn, ok := response.Body.(io.ReadWriteCloser); ok {
			response.Body = revocable{conn, e.checkManaged}
		}
	} else if !e.server.http2 && (response.Close || e.body.unfinished()) {
		// Pass on the server's close. Also, net/http cannot reuse a full-duplex connection whose body is unread.
		response.Header.Set("Connection", "close")
	}
	// Any cookie may be a credential, so a client of an exclusive secret's host must have none to send back.
	if len(e.server.rules.current().Exclusive(e.server.target)) > 0 {
		response.Header.Del("Set-Cookie")
	}
	// Flush after every write. An empty response is not flushed, because gRPC needs it to be a single frame.
	if response.ContentLength != 0 {
		e.proxy.FlushInterval = -1
	}
	return e.secrets.MaskResponse(response)
}

// WriteHeader also sees informational responses, which ModifyResponse does not.
func (e *exchange) WriteHeader(status int) {
	if status == http.StatusContinue && httpguts.HeaderValuesContainsToken(e.request.Header["Expect"], "100-continue") {
		return // net/http sends its own when the transport starts to read the body
	}
	header := e.Header()
	e.secrets.MaskHeader(header)
	for _, name := range []string{"Content-Type", "Content-Length", "Date"} {
		if _, ok := header[name]; !ok {
			header[name] = nil // stops net/http from adding it
		}
	}
	e.ResponseWriter.WriteHeader(status)
}

// Unwrap lets ReverseProxy flush the response, and hijack the connection for a WebSocket.
func (e *exchange) Unwrap() http.ResponseWriter { return e.ResponseWriter }

func (e *exchange) fail(w http.ResponseWriter, _ *http.Request, err error) {
	if e.request.Context().Err() != nil || e.server.ctx.Err() != nil {
		panic(http.ErrAbortHandler) // the client has left, so there is nothing to log or send
	}
	if errors.Is(err, errReusedClosed) {
		// The server may have closed an idle connection just as the request was sent. Pass on the close,
		// because clients retry after that, and take a 502 as final.
		e.server.recordRequest(e.request, e.server.target, e.verdict, err)
		e.server.conn.Close()
		panic(http.ErrAbortHandler)
	}
	e.server.failRequest(w, e.request, e.verdict, err)
}

// requestBody notes the end of a request's body, and then passes on its trailers, which ReverseProxy does not.
type requestBody struct {
	io.ReadCloser
	in, out  *http.Request
	finished atomic.Bool
	// check says whether more may be sent.
	check func() error
}

func newRequestBody(r *httputil.ProxyRequest, check func() error) *requestBody {
	// Out.Trailer has the names that the client announced. Drop those, such as Host, that belong in the header.
	removeOverrides(r.Out.Trailer)
	for name := range r.Out.Trailer {
		if !httpguts.ValidTrailerHeader(name) {
			delete(r.Out.Trailer, name)
		}
	}
	if len(r.Out.Trailer) > 0 && r.Out.ContentLength < 0 {
		// Otherwise the transport may probe the body in another goroutine while it lists the trailers.
		r.Out.TransferEncoding = []string{"chunked"}
	}
	return &requestBody{ReadCloser: r.Out.Body, in: r.In, out: r.Out, check: check}
}

func (b *requestBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err := b.check(); err != nil {
		return 0, err
	}
	if errors.Is(err, io.EOF) {
		for name := range b.out.Trailer {
			b.out.Trailer[name] = b.in.Trailer[name]
		}
		b.finished.Store(true)
	}
	return n, err
}

func (b *requestBody) unfinished() bool { return b != nil && !b.finished.Load() }
