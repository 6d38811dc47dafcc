package gateway

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"time"

	"sbx/internal/gateway/stream"
	"sbx/internal/gateway/upstream"
	"sbx/internal/gateway/verdict"
)

// proxiedLookupTime is short, since behind a proxy the host often cannot resolve outside names at all.
const proxiedLookupTime = 2 * time.Second

// refusedError is a denial that shows only once it is known where the target leads.
type refusedError struct{ verdict.Verdict }

func (e refusedError) Error() string { return e.Rule }

// route is the way to an allowed target.
type route struct {
	target verdict.Target
	// addrs have all been checked. They, and never the name, are dialled, so a second lookup cannot lead elsewhere.
	addrs []netip.Addr
	proxy *upstream.Proxy
	// wouldRefuse names a ceiling that objects to an address, but only reports.
	wouldRefuse string
}

func (g *gateway) findRoute(ctx context.Context, t verdict.Target) (route, error) {
	policy := g.rules.current()
	r := route{target: t, addrs: []netip.Addr{t.Addr}}
	proxied := policy.Proxied(t)
	var err error
	if t.Name != "" {
		if proxied {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, proxiedLookupTime)
			defer cancel()
		}
		found, lookupErr := g.resolver.Resolve(ctx, t.Name)
		if lookupErr != nil && !proxied {
			return r, lookupErr
		}
		// A proxy picks an address itself, so then every one must pass.
		if err = g.checkAddresses(policy, &r, found); err != nil && (proxied || len(r.addrs) == 0) {
			return r, err
		}
	} else if policy.BoundsHostPorts() {
		if err = g.checkAddresses(policy, &r, r.addrs); err != nil {
			return r, err
		}
	}
	if !proxied || (len(r.addrs) > 0 && !policy.Proxied(verdict.Target{Addr: r.addrs[0], Port: t.Port})) {
		return r, nil
	}
	r.proxy, err = upstream.ParseProxy(policy.Rules.Bounds.Proxy)
	return r, err
}

// checkAddresses gives the route the addresses that pass, and returns why the first other did not.
func (g *gateway) checkAddresses(policy *verdict.Policy, r *route, found []netip.Addr) (first error) {
	r.addrs = nil
	for _, addr := range found {
		v, err := g.checkAddress(policy, r.target, addr)
		if err == nil {
			r.addrs, r.wouldRefuse = append(r.addrs, addr), cmp.Or(r.wouldRefuse, v.WouldRefuse)
		}
		first = cmp.Or(first, err)
	}
	return first
}

func (g *gateway) checkAddress(policy *verdict.Policy, t verdict.Target, addr netip.Addr) (verdict.Verdict, error) {
	own, err := g.isOwn(addr)
	if carried := verdict.Carried(addr); err == nil && !own && carried != addr {
		own, err = g.isOwn(carried)
	}
	if err != nil {
		return verdict.Verdict{}, err
	}
	v := policy.Address(t, addr, own)
	if !v.Allowed() {
		return v, refusedError{v}
	}
	return v, nil
}

// server is a connection to a target, or to the proxy on the way.
type server struct {
	*stream.Conn
	// forwarder is the proxy, if it is sent whole requests and not asked for a tunnel.
	forwarder *upstream.Proxy
	forget    func()
}

func (s *server) Close() error {
	s.forget()
	return s.Conn.Close()
}

func (g *gateway) dial(ctx context.Context, r route) (*server, error) {
	if r.proxy != nil {
		return g.dialProxy(ctx, r)
	}
	conn, err := g.dialTCP(ctx, r.addrs, r.target.Port)
	if err != nil {
		return nil, err
	}
	s := &server{Conn: stream.New(conn)}
	s.forget = g.open.add(s.Conn, g.addressStays(r.target, addressOf(conn.RemoteAddr()).Addr()))
	return s, nil
}

func (g *gateway) dialProxy(ctx context.Context, r route) (*server, error) {
	conn, err := r.proxy.Dial(ctx, g.resolver)
	if err != nil {
		return nil, err
	}
	s := &server{Conn: conn}
	if r.target.Port == portHTTP {
		s.forwarder = r.proxy // proxies commonly refuse a tunnel to this port
	} else if err := r.proxy.Tunnel(conn, r.target.String()); err != nil {
		conn.Close()
		return nil, err
	}
	s.forget = g.open.add(conn, g.addressStays(r.target, r.addrs...))
	return s, nil
}

func (g *gateway) addressStays(t verdict.Target, addrs ...netip.Addr) func(*verdict.Policy) bool {
	return func(policy *verdict.Policy) bool {
		if denied := policy.Connect(t).Denied(); denied || (t.Name == "" && !policy.BoundsHostPorts()) {
			return !denied // it is recorded when the client's connection is cut
		}
		refused, ok := errors.AsType[refusedError](g.checkAddresses(policy, &route{target: t}, addrs))
		if ok {
			g.book.Record(decision(kindTCP, t.Host(), t.Port, refused.Verdict, nil))
		}
		return !ok
	}
}

func addressOf(addr net.Addr) netip.AddrPort {
	tcp, _ := addr.(*net.TCPAddr)
	both := tcp.AddrPort()
	return netip.AddrPortFrom(both.Addr().Unmap(), both.Port())
}
