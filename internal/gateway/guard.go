package gateway

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"net/http"
	"net/netip"
	"slices"

	"sbx/internal/gateway/stream"
	"sbx/internal/gateway/verdict"
)

// This file keeps traffic from going around a git block, a ceiling's http block or an exclusive secret.

// checkCredentials returns v unless the request has a credential that an exclusive secret rules out.
func (h *httpServer) checkCredentials(r *http.Request, v verdict.Verdict) verdict.Verdict {
	exclusive := h.rules.current().Exclusive(h.target)
	if len(exclusive) == 0 {
		return v
	}
	if where := h.transport.keys().OtherCredential(r, exclusive); where != "" {
		return verdict.OtherCredential(exclusive[0], where)
	}
	return v
}

// checkLiteral returns v unless the target is the address of a guarded host. A policy must allow the address of an
// intranet server to reach it at all, and a client that dials the address need not say which name it wants.
func (g *gateway) checkLiteral(t verdict.Target, v verdict.Verdict) verdict.Verdict {
	return g.checkOtherNames([]netip.Addr{t.Addr}, t.Port, v, (*verdict.Policy).ByAddress)
}

// checkUnread decides on relaying a connection, once the server is connected. Unlike TLS and HTTP, ssh
// does not tell the server which name was dialled, so any name with the address of a git host leads to that host.
func (s *session) checkUnread() verdict.Verdict {
	v := s.rules.current().Unread(s.target, s.initial)
	s.relaysSSH.Store(s.target.Port == portSSH || s.client.Sniff() == stream.SSH || s.server.Sniff() == stream.SSH)
	if s.relaysSSH.Load() && v.Allowed() {
		return s.checkAlias(v)
	}
	return v
}

// checkGreeting finds the ssh that checkUnread missed, because the client spoke first and disguised its greeting.
func (s *session) checkGreeting(data []byte) error {
	if !bytes.HasPrefix(data, []byte("SSH-")) || s.relaysSSH.Swap(true) {
		return nil
	}
	v := s.checkAlias(s.initial)
	if v != s.initial {
		s.record(kindTCP, s.target, v, nil)
	}
	if !v.Allowed() {
		return deniedError{v}
	}
	return nil
}

func (s *session) checkAlias(v verdict.Verdict) verdict.Verdict {
	return s.checkOtherNames(s.server.route.addrs, s.target.Port, v, (*verdict.Policy).SSHByAlias)
}

// checkOtherNames lets decide judge each guarded host that has one of the addresses.
func (g *gateway) checkOtherNames(addrs []netip.Addr, port uint16, v verdict.Verdict,
	decide func(*verdict.Policy, verdict.Target, verdict.Verdict) verdict.Verdict,
) verdict.Verdict {
	policy := g.rules.current()
	dialled := func(addr netip.Addr) bool {
		same := func(other netip.Addr) bool { return verdict.UnwrapIPv4(other) == verdict.UnwrapIPv4(addr) }
		return slices.ContainsFunc(addrs, same)
	}
	for _, name := range policy.GuardedNames(port) {
		named := verdict.Target{Name: name, Port: port}
		ifSame := decide(policy, named, v)
		if ifSame == v {
			continue
		}
		proxied := policy.Proxied(named)
		found, err := g.resolveRoute(context.Background(), name, proxied)
		if slices.ContainsFunc(found, dialled) {
			v = ifSame
		}
		// A sandbox can cause a timeout, by keeping the resolver busy.
		if errors.Is(err, context.DeadlineExceeded) && !proxied && ifSame.Denied() {
			return verdict.Deny("may be the address of " + name + ", whose lookup timed out")
		}
	}
	return v
}

// recheckNames ends a session whose address belongs to a host that has become guarded. It may wait for lookups.
func (s *session) recheckNames() {
	v := s.initial
	if s.target.Name == "" {
		v = s.checkLiteral(s.target, v)
	} else if s.relaysSSH.Load() {
		v = s.checkAlias(v)
	}
	if !v.Allowed() {
		s.record(kindTCP, s.target, v, nil)
		s.client.Abort()
		s.cancel()
	}
}

// sshDisconnect returns a server's greeting and an SSH_MSG_DISCONNECT (RFC 4253), whose text ssh prints.
func sshDisconnect(text string) []byte {
	const msgDisconnect, hostNotAllowed, block = 1, 1, 8
	payload := binary.BigEndian.AppendUint32([]byte{msgDisconnect}, hostNotAllowed)
	payload = append(binary.BigEndian.AppendUint32(payload, uint32(len(text))), text...)
	payload = binary.BigEndian.AppendUint32(payload, 0) // no language
	padding := 2*block - (len(payload)+5)%block
	packet := binary.BigEndian.AppendUint32([]byte("SSH-2.0-sbx\r\n"), uint32(1+len(payload)+padding))
	return slices.Concat(packet, []byte{byte(padding)}, payload, make([]byte, padding))
}
