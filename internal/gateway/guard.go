package gateway

import (
	"context"
	"encoding/binary"
	"errors"
	"net/http"
	"net/netip"
	"slices"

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
	policy := g.rules.current()
	same := func(addr netip.Addr) bool { return verdict.UnwrapIPv4(addr) == verdict.UnwrapIPv4(t.Addr) }
	for _, name := range policy.GuardedNames(t.Port) {
		named := verdict.Target{Name: name, Port: t.Port}
		proxied := policy.Proxied(named)
		found, err := g.resolveRoute(context.Background(), name, proxied)
		// A sandbox can cause a timeout, by keeping the resolver busy.
		if slices.ContainsFunc(found, same) || (errors.Is(err, context.DeadlineExceeded) && !proxied) {
			v = policy.ByAddress(named, v)
		}
	}
	return v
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
