package gateway

import (
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"sbx/internal/gateway/stream"
	"sbx/internal/gateway/verdict"
	"sbx/internal/model/text"
)

const (
	// sniffTimeout is how long a denied client has to send its first bytes, so that the denial can be
	// sent in its protocol. It is short because the client may be waiting for the server to speak first.
	sniffTimeout = 250 * time.Millisecond
	// webSniffTimeout applies on ports 80 and 443, where the client always speaks first.
	webSniffTimeout = 5 * time.Second

	// tlsAccessDenied is a TLS record with the fatal alert access_denied.
	tlsAccessDenied = "\x15\x03\x03\x00\x02\x02\x31"
	plainText       = "text/plain; charset=utf-8"
)

// deny logs a denial and ends the connection, if possible with an error that the client can display.
func (s *session) deny(kind string, t verdict.Target, v verdict.Verdict) {
	s.record(kind, t, v, nil)
	if len(s.client.Buffered()) == 0 {
		timeout := s.sniffTimeout
		if s.isWebPort() {
			timeout = webSniffTimeout
		}
		s.client.SetReadTimeout(timeout)
		_ = s.client.ReadAhead()
	}
	switch s.client.Sniff() {
	case stream.HTTP:
		s.client.SendFinal(forbidden(t, v).bytes())
	case stream.TLS:
		s.client.SendFinal([]byte(tlsAccessDenied))
	case stream.SSH:
		s.client.SendFinal(sshDisconnect("sbx: the sandbox's network policy denied this connection (" + v.Rule + ")"))
	case stream.Other:
		s.client.Abort()
	}
}

// errorPage is an HTTP response that the gateway sends in place of the server's.
type errorPage struct {
	status int
	text   string
}

// forbidden is written for a coding agent, which should stop retrying and tell its user.
func forbidden(t verdict.Target, v verdict.Verdict) errorPage {
	advice := "Only the user or their administrator can change the policy, from outside the sandbox.\n"
	if v.Suggest != "" {
		host := text.Shell(v.Suggest)
		advice = "If you need it, this asks the user and waits for the answer: sbxctl request " + host + "\n" +
			"Or ask the user to run this outside the sandbox: sbxctl allow PROJECT " + host + "\n" +
			"PROJECT is the value of $SBX_PROJECT.\n"
	}
	summary := fmt.Sprintf("sbx: the sandbox's network policy denied this request to %s (%s).\n", t, v.Rule)
	return errorPage{http.StatusForbidden, summary + "It was not sent, and retrying will not help.\n" + advice}
}

func badGateway(t verdict.Target, err error) errorPage {
	message := fmt.Sprintf("sbx: %s is allowed, but the sandbox's gateway got no response from it: %v\n", t, err)
	return errorPage{http.StatusBadGateway, message}
}

// bytes returns the page as an HTTP/1 response, for a connection that is denied before any request is parsed.
func (p errorPage) bytes() []byte {
	const format = "HTTP/1.1 %d %s\r\nContent-Type: %s\r\nContent-Length: %d\r\nConnection: close\r\n\r\n%s"
	return fmt.Appendf(nil, format, p.status, http.StatusText(p.status), plainText, len(p.text), p.text)
}

func (p errorPage) send(w http.ResponseWriter) {
	w.Header().Set("Content-Type", plainText)
	w.Header().Set("Content-Length", strconv.Itoa(len(p.text)))
	w.WriteHeader(p.status)
	_, _ = io.WriteString(w, p.text)
}
