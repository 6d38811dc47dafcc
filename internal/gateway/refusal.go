package gateway

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"sbx/internal/gateway/stream"
	"sbx/internal/gateway/verdict"
	"sbx/internal/model/text"
)

const (
	// refusalWait is how long a refused client has to show its protocol, so that it can be told why in that.
	refusalWait = 250 * time.Millisecond
	// accessDenied is a fatal TLS alert.
	accessDenied = "\x15\x03\x03\x00\x02\x02\x31"
)

// refuse records a denial and then ends the connection, in a way that the client can explain.
func (s *session) refuse(kind string, t verdict.Target, v verdict.Verdict) {
	s.record(kind, t, v, nil)
	if len(s.client.Pending()) == 0 {
		wait := s.refusalWait
		if s.target.Port == portHTTP || s.target.Port == portHTTPS {
			wait = 5 * time.Second // here the client surely speaks first
		}
		s.client.Within(wait)
		_ = s.client.More()
	}
	switch s.client.Sniff() {
	case stream.HTTP:
		s.client.Finish(denial(t, v).bytes())
	case stream.TLS:
		s.client.Finish([]byte(accessDenied))
	default:
		s.client.Abort()
	}
}

// notice is a response of the gateway's own.
type notice struct {
	status int
	text   string
}

// denial is written for an agent, which should stop trying and tell its user.
func denial(t verdict.Target, v verdict.Verdict) notice {
	advice := "Only the user can change the policy, from outside the sandbox."
	if v.Suggest != "" {
		advice = "If it is needed, ask the user to run this outside the sandbox: sbxctl allow PROJECT " + text.Shell(v.Suggest) +
			"\nPROJECT is the value of $SBX_PROJECT."
	}
	return notice{http.StatusForbidden, fmt.Sprintf(
		"sbx: the sandbox's network policy denied this request to %s (%s).\nThe server did not get it, and to try again will not help.\n%s\n",
		t, v.Rule, advice)}
}

func unreachable(t verdict.Target, err error) notice {
	return notice{http.StatusBadGateway, fmt.Sprintf("sbx: %s is allowed, but the sandbox's gateway got no answer from it: %v\n", t, err)}
}

func unreadable(err error) notice {
	if errors.Is(err, stream.ErrTooLong) {
		return notice{http.StatusRequestHeaderFieldsTooLarge, "sbx: the request's header is too large for the sandbox's gateway.\n"}
	}
	return notice{http.StatusBadRequest, "sbx: the sandbox's gateway lets only HTTP/1 through on this connection.\n"}
}

const plainText = "text/plain; charset=utf-8"

func (n notice) bytes() []byte {
	return fmt.Appendf(nil, "HTTP/1.1 %d %s\r\nContent-Type: %s\r\nContent-Length: %d\r\nConnection: close\r\n\r\n%s",
		n.status, http.StatusText(n.status), plainText, len(n.text), n.text)
}

func (n notice) send(w http.ResponseWriter) {
	w.Header().Set("Content-Type", plainText)
	w.WriteHeader(n.status)
	_, _ = io.WriteString(w, n.text)
}
