package gateway

import (
	"cmp"
	"context"
	"errors"
	"time"

	"sbx/internal/gateway/logbook"
	"sbx/internal/gateway/stream"
	"sbx/internal/gateway/verdict"
	"sbx/internal/model/record"
)

const (
	portHTTP  = 80
	portHTTPS = 443
	// openingTime is how long a client has for a TLS hello, or for the head of a request.
	openingTime = 60 * time.Second
)

// session is one connection from the sandbox to the outside.
type session struct {
	*gateway
	client *stream.Conn
	target verdict.Target
	// leave is the verdict that let the connection in.
	leave verdict.Verdict
	// answered says that the user gave that leave, which then holds for as long as no rule denies.
	answered bool
	// inspected says that only HTTP may pass, for the sake of a key or of http rules.
	inspected bool
	// server is nil until it is needed.
	server *server
	// wouldRefuse names a ceiling that objects to the server's address, but only reports.
	wouldRefuse string
}

func (g *gateway) serveOutbound(client *stream.Conn) {
	to := addressOf(client.LocalAddr())
	t := verdict.Target{Addr: to.Addr(), Port: to.Port()}
	if name := g.pool.name(to.Addr()); name != "" {
		t = verdict.Target{Name: name, Port: to.Port()}
	}
	g.serveTarget(client, t)
}

func (g *gateway) serveTarget(client *stream.Conn, t verdict.Target) {
	s := &session{gateway: g, client: client, target: t, leave: g.rules.current().Connect(t)}
	if s.answered = s.leave.Decision == record.Ask; s.answered {
		s.leave = g.questions.ask(t, s.leave)
	}
	if !s.leave.Allowed() {
		s.refuse(kindTCP, t, s.leave)
		return
	}
	s.inspected = g.rules.current().Restricted(t) || g.keys.Has(t)
	defer g.open.add(client, s.stays)()
	s.serve()
	if s.server != nil {
		s.server.Close()
	}
}

// verdictNow decides on the connection again.
func (s *session) verdictNow(policy *verdict.Policy) verdict.Verdict {
	v := policy.Connect(s.target)
	switch {
	case v.Decision == record.Ask && s.answered:
		return s.leave
	case v.Decision == record.Ask:
		v.Decision = record.Deny
	case v.Allowed() && !s.inspected && policy.Restricted(s.target):
		return verdict.Deny("opened before its http rules")
	}
	return v
}

func (s *session) stays(policy *verdict.Policy) bool {
	v := s.verdictNow(policy)
	if !v.Allowed() {
		s.book.Record(decision(kindTCP, s.target.Host(), s.target.Port, v, nil))
	}
	return v.Allowed()
}

func (s *session) serve() {
	if s.inspected || s.target.Port == portHTTP || s.target.Port == portHTTPS {
		s.serveWeb()
	} else {
		s.serveAnyProtocol()
	}
}

// serveWeb contacts nobody until the client has said whom it wants.
func (s *session) serveWeb() {
	s.client.Within(openingTime)
	if len(s.client.Pending()) == 0 && s.client.More() != nil {
		return
	}
	switch protocol := s.client.Sniff(); {
	case s.target.Port == portHTTP:
		s.servePlainHTTP()
	case protocol == stream.TLS:
		s.serveTLS()
	case protocol == stream.HTTP || s.target.Port != portHTTPS:
		s.servePlainHTTP()
	case protocol == stream.SSH && !s.inspected:
		s.passThrough(kindTCP) // forges offer ssh on this port, for networks that block 22
	default:
		s.refuse(kindTCP, s.target, verdict.Deny("not TLS on port 443"))
	}
}

// serveAnyProtocol connects first, since the server may be the one to speak first.
func (s *session) serveAnyProtocol() {
	if err := s.connect(); err != nil {
		s.fail(kindTCP, err)
		return
	}
	s.record(kindTCP, s.target, s.leave, nil)
	stream.AwaitFirst(s.client, s.server.Conn)
	switch s.client.Sniff() {
	case stream.TLS:
		s.client.Within(openingTime)
		s.serveTLS()
	case stream.HTTP:
		s.servePlainHTTP()
	default:
		stream.Join(s.client, s.server.Conn)
	}
}

func (s *session) serveTLS() {
	if claimed, v := s.checkHello(); !v.Allowed() {
		s.refuse(kindTLS, claimed, v)
	} else if s.inspected {
		s.opener().serve(s)
	} else {
		s.passThrough(kindTLS)
	}
}

func (s *session) checkHello() (verdict.Target, verdict.Verdict) {
	name, err := s.client.ServerName()
	switch {
	case err != nil:
		return s.target, verdict.Deny("not a TLS hello")
	case name != "":
		return s.checkClaim(name, s.target.Port)
	case s.target.Name != "" && s.target.Port == portHTTPS && !s.inspected:
		return s.target, verdict.Deny("no name in the TLS hello")
	}
	return s.target, s.leave
}

// checkClaim decides on the host that the client names, and returns that host if it is one.
func (s *session) checkClaim(host string, port uint16) (verdict.Target, verdict.Verdict) {
	claimed, ok := verdict.ParseTarget(host, port)
	if !ok {
		return s.target, verdict.Deny("the client named no valid host")
	}
	if s.inspected && claimed != s.target {
		return claimed, verdict.Deny("named on a connection to " + s.target.String())
	}
	return claimed, s.rules.current().Claim(s.target, claimed)
}

func (s *session) passThrough(kind string) {
	if s.server == nil {
		if err := s.connect(); err != nil {
			s.fail(kind, err)
			return
		}
		s.record(kind, s.target, s.leave, nil)
	}
	s.client.Within(0)
	stream.Join(s.client, s.server.Conn)
}

func (s *session) connect() error {
	r, err := s.findRoute(context.Background(), s.target)
	if err == nil {
		s.wouldRefuse = r.wouldRefuse
		s.server, err = s.dial(context.Background(), r)
	}
	return err
}

// fail ends a connection for which no server could be reached.
func (s *session) fail(kind string, err error) {
	if refused, ok := errors.AsType[refusedError](err); ok {
		s.refuse(kind, s.target, refused.Verdict)
		return
	}
	s.record(kind, s.target, s.leave, err)
	s.client.Abort()
}

func (s *session) record(kind string, t verdict.Target, v verdict.Verdict, err error) {
	s.book.Record(s.entry(kind, t, v, err))
}

func (s *session) entry(kind string, t verdict.Target, v verdict.Verdict, err error) logbook.Decision {
	v.WouldRefuse = cmp.Or(v.WouldRefuse, s.wouldRefuse)
	return decision(kind, t.Host(), t.Port, v, err)
}
