package gateway

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"sbx/internal/gateway/logbook"
	"sbx/internal/gateway/stream"
	"sbx/internal/gateway/verdict"
	"sbx/internal/model/plan"
	"sbx/internal/model/record"
)

const (
	portSSH   = 22
	portHTTP  = 80
	portHTTPS = 443
	// headerTimeout is how long a client may take to send a TLS ClientHello or the header of a request.
	// It is also the longest pause in a body that is being discarded.
	headerTimeout = 60 * time.Second
)

// session is one outbound connection from the sandbox.
type session struct {
	*gateway
	// ctx is cancelled when the session ends, which closes all its connections to the server.
	ctx    context.Context
	cancel context.CancelFunc
	client *stream.Conn
	target verdict.Target
	// initial is the verdict that allowed the connection.
	initial verdict.Verdict
	// asked is true if that verdict came from a question to the user. It then holds until a rule denies the target.
	asked bool
	// inspected is true if the target has a key, or rules for requests. Only HTTP may then pass, and TLS is opened.
	inspected bool
	// openedForTrial is true if the TLS would pass unread, but for a report-only ceiling.
	openedForTrial bool
	// server is nil until connect succeeds.
	server *serverConn
	// relaysSSH is set once server is, if the connection seems to be ssh.
	relaysSSH atomic.Bool
	// wouldRefuse names a report-only ceiling that objects to the server's address.
	// It is atomic because HTTP/2 requests are logged while connect runs.
	wouldRefuse atomic.Pointer[plan.Objection]
}

// serveOutbound serves a connection whose local address is the one that the program dialled.
func (g *gateway) serveOutbound(client *stream.Conn) {
	dialled := addressOf(client.LocalAddr())
	t := verdict.Target{Addr: dialled.Addr(), Port: dialled.Port()}
	if name := g.pool.name(dialled.Addr(), g.rules.current()); name != "" {
		t = verdict.Target{Name: name, Port: dialled.Port()}
	}
	g.serveTarget(client, t)
}

func (g *gateway) serveTarget(client *stream.Conn, t verdict.Target) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	s := &session{gateway: g, ctx: ctx, cancel: cancel, client: client, target: t}
	s.initial = g.rules.current().Connect(t)
	if s.initial.Decision == record.Ask {
		s.asked = true
		s.initial = g.questions.ask(t, s.initial)
	}
	if s.initial.Allowed() && t.Name == "" {
		s.initial = g.checkLiteral(t, s.initial)
	}
	if !s.initial.Allowed() {
		s.deny(kindTCP, t, s.initial)
		return
	}
	policy := g.rules.current()
	s.inspected = policy.HasHTTPRules(t) || policy.Guarded(t) || g.keys.under(policy).Has(t)
	untrack := g.conns.add(client, s.recheck)
	defer untrack()
	if s.inspected || s.isWebPort() {
		s.serveWeb()
	} else {
		s.serveAnyProtocol()
	}
}

func (s *session) isWebPort() bool { return s.target.Port == portHTTP || s.target.Port == portHTTPS }

// currentVerdict decides on the connection again, under a policy that may have changed.
func (s *session) currentVerdict(policy *verdict.Policy) verdict.Verdict {
	v := policy.Connect(s.target)
	switch {
	case v.Decision == record.Ask && s.asked:
		return s.initial
	case v.Decision == record.Ask:
		v.Decision = record.Deny
	case v.Allowed() && !s.inspected && policy.HasHTTPRules(s.target):
		return verdict.Deny("connected before the host had http rules")
	case v.Allowed() && !s.inspected && policy.Guarded(s.target):
		return verdict.Deny("connected before the host had rules for its requests")
	case v.Allowed() && !s.inspected && s.keys.under(policy).Has(s.target):
		return verdict.Deny("connected before the host had a key")
	}
	return v
}

func (s *session) recheck(policy *verdict.Policy) bool {
	v := s.currentVerdict(policy)
	if !v.Allowed() {
		s.book.Record(decision(kindTCP, s.target.Host(), s.target.Port, v, nil))
	} else if (s.target.Name == "" || s.relaysSSH.Load()) && len(policy.GuardedNames(s.target.Port)) > 0 {
		go s.recheckNames()
	}
	return v.Allowed()
}

// serveWeb does not contact the server until the client has named the host that it wants.
func (s *session) serveWeb() {
	s.client.SetReadTimeout(s.headerTimeout)
	if err := s.client.ReadAhead(); err != nil {
		return
	}
	protocol := s.client.Sniff()
	switch {
	case s.target.Port == portHTTP:
		s.servePlainHTTP()
	case protocol == stream.TLS:
		s.serveTLS()
	case protocol == stream.SSH && s.rules.current().Guarded(s.target):
		s.deny(kindTCP, s.target, s.rules.current().Unread(s.target, s.initial))
	case protocol == stream.HTTP || s.target.Port != portHTTPS:
		s.servePlainHTTP()
	case protocol == stream.SSH && !s.inspected:
		s.passThrough(kindTCP) // git hosts offer SSH on port 443 for networks that block port 22
	default:
		s.deny(kindTCP, s.target, verdict.Deny("not TLS on port 443"))
	}
}

// serveAnyProtocol connects first, because in some protocols the server speaks first.
func (s *session) serveAnyProtocol() {
	if err := s.connect(); err != nil {
		s.fail(kindTCP, err)
		return
	}
	s.record(kindTCP, s.target, s.initial, nil)
	stream.WaitForEither(s.client, s.server.Conn)
	switch s.client.Sniff() {
	case stream.TLS:
		s.client.SetReadTimeout(s.headerTimeout)
		s.serveTLS()
	case stream.HTTP:
		s.servePlainHTTP()
	case stream.SSH, stream.Other:
		s.passThrough(kindTCP)
	}
}

func (s *session) serveTLS() {
	claimed, v := s.checkClientHello()
	switch {
	case !v.Allowed():
		s.deny(kindTLS, claimed, v)
	case s.inspected && !s.canCertify():
		s.deny(kindTLS, s.target, verdict.Deny("has rules that need a restart of the sandbox"))
	case s.inspected:
		s.serveOpenedTLS()
	case s.canCertify() && s.rules.current().OnTrial(s.target, s.client.OffersHTTP):
		s.openedForTrial = true
		s.serveOpenedTLS()
	default:
		s.passThrough(kindTLS)
	}
}

// canCertify reports whether the sandbox's programs would accept a certificate for the target.
// An authority that 0.1.1 made does not list its hosts.
func (s *session) canCertify() bool {
	return s.authority != nil && (s.authority.Hosts == nil || s.authority.Certifies(s.target.String()))
}

func (s *session) checkClientHello() (verdict.Target, verdict.Verdict) {
	name, err := s.client.ServerName()
	switch {
	case err != nil:
		return s.target, verdict.Deny("invalid TLS ClientHello")
	case name != "":
		return s.checkClaimedHost(name)
	case s.target.Name != "" && s.target.Port == portHTTPS && !s.inspected:
		return s.target, verdict.Deny("no server name in the TLS ClientHello")
	}
	return s.target, s.initial
}

// checkClaimedHost decides on the host in a ClientHello or a Host header. It also returns the target to log.
func (s *session) checkClaimedHost(host string) (verdict.Target, verdict.Verdict) {
	claimed, ok := verdict.ParseTarget(host, s.target.Port)
	if !ok {
		return s.target, verdict.Deny("the client sent an invalid host name")
	}
	if s.inspected && claimed != s.target {
		return claimed, verdict.HostMismatch(s.target)
	}
	return claimed, s.rules.current().Claim(s.target, claimed)
}

// passThrough relays the connection without reading any more of it.
func (s *session) passThrough(kind string) {
	logged := s.server != nil
	if err := s.connect(); err != nil {
		s.fail(kind, err)
		return
	}
	v := s.checkUnread()
	if !v.Allowed() {
		s.deny(kind, s.target, v)
		return
	}
	if !logged || v != s.initial {
		s.record(kind, s.target, v, nil)
	}
	s.client.SetReadTimeout(0)
	s.server.CheckFirst = s.checkGreeting
	stream.Relay(s.client, s.server.Conn)
}

// connect makes the session's first connection to the server, unless it already has one.
// It gives up if the client leaves.
func (s *session) connect() error {
	if s.server != nil {
		return nil
	}
	stop := s.client.WhenGone(func() {
		if !s.client.HasOneWayData() {
			s.cancel()
		}
	})
	defer stop()
	r, err := s.findRoute(s.ctx, s.target)
	if err != nil {
		return err
	}
	s.wouldRefuse.Store(&r.wouldRefuse)
	s.server, err = s.dial(s.ctx, r)
	return err
}

// fail logs why the server could not be reached, and ends the connection.
func (s *session) fail(kind string, err error) {
	if denied, ok := errors.AsType[deniedError](err); ok {
		s.deny(kind, s.target, denied.Verdict)
		return
	}
	s.record(kind, s.target, s.initial, err)
	s.client.Abort()
}

func (s *session) record(kind string, t verdict.Target, v verdict.Verdict, err error) {
	s.book.Record(s.entry(kind, t, v, err))
}

func (s *session) entry(kind string, t verdict.Target, v verdict.Verdict, err error) logbook.Decision {
	if ceiling := s.wouldRefuse.Load(); ceiling != nil {
		v.WouldRefuse = cmp.Or(v.WouldRefuse, *ceiling)
	}
	return decision(kind, t.Host(), t.Port, v, err)
}
