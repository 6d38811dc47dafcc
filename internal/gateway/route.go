package gateway

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"sync"
	"time"

	"sbx/internal/gateway/stream"
	"sbx/internal/gateway/upstream"
	"sbx/internal/gateway/verdict"
	"sbx/internal/model/plan"
)

// proxiedLookupTimeout is short, because a host behind a proxy often cannot resolve external names at all.
const proxiedLookupTimeout = 2 * time.Second

// maxServerConns limits a sandbox's connections to servers, including idle ones and those being dialled.
// One HTTP/2 client can cause many.
const maxServerConns = maxOutbound

var errTooManyConns = errors.New("too many connections to servers at once")

// deniedError is a denial that is found only once the target's addresses are known.
type deniedError struct{ verdict.Verdict }

func (e deniedError) Error() string { return e.Rule }

// route says how to reach an allowed target.
type route struct {
	target verdict.Target
	// addrs have all been checked. The gateway dials them and never the name, which prevents DNS rebinding.
	addrs []netip.Addr
	// proxy is nil for a direct connection.
	proxy *upstream.Proxy
	// wouldRefuse names a report-only ceiling that objects to an address.
	wouldRefuse plan.Objection
}

// forwardProxy returns the proxy if it is sent each request in full, or nil if it is asked for a tunnel
// or there is none. Proxies commonly refuse CONNECT to port 80.
func (r route) forwardProxy() *upstream.Proxy {
	if r.target.Port != portHTTP {
		return nil
	}
	return r.proxy
}

func (g *gateway) findRoute(ctx context.Context, t verdict.Target) (route, error) {
	policy := g.rules.current()
	r := route{target: t, addrs: []netip.Addr{t.Addr}}
	proxied := policy.Proxied(t)
	if t.Name != "" {
		found, err := g.resolveRoute(ctx, t.Name, proxied)
		if err != nil && !proxied {
			return r, err
		}
		// A proxy chooses the address itself, so with a proxy every address must pass.
		err = g.checkAddresses(policy, &r, found)
		if err != nil && (proxied || len(r.addrs) == 0) {
			return r, err
		}
	} else if policy.LimitsHostPorts() {
		if err := g.checkAddresses(policy, &r, r.addrs); err != nil {
			return r, err
		}
	}
	// no_proxy can name the address as well as the host.
	if !proxied || (len(r.addrs) > 0 && !policy.Proxied(verdict.Target{Addr: r.addrs[0], Port: t.Port})) {
		return r, nil
	}
	var err error
	r.proxy, err = upstream.ParseProxy(policy.Rules.Bounds.Proxy)
	return r, err
}

func (g *gateway) resolveRoute(ctx context.Context, name string, proxied bool) ([]netip.Addr, error) {
	if proxied {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, proxiedLookupTimeout)
		defer cancel()
	}
	return g.resolver.Resolve(ctx, name)
}

// checkAddresses sets r.addrs to the addresses that pass. It returns the error of one that does not.
func (g *gateway) checkAddresses(policy *verdict.Policy, r *route, found []netip.Addr) error {
	var firstErr, suggestion error
	r.addrs = nil
	for _, addr := range found {
		v, err := g.checkAddress(policy, r.target, addr)
		if err != nil {
			firstErr = cmp.Or(firstErr, err)
			// The user is advised to allow one address. Many hosts have no route to an intranet's IPv6 addresses.
			if v.Suggest != "" && addr.Is4() {
				suggestion = cmp.Or(suggestion, err)
			}
			continue
		}
		r.addrs = append(r.addrs, addr)
		r.wouldRefuse = cmp.Or(r.wouldRefuse, v.WouldRefuse)
	}
	return cmp.Or(suggestion, firstErr)
}

func (g *gateway) checkAddress(policy *verdict.Policy, t verdict.Target, addr netip.Addr) (verdict.Verdict, error) {
	local, err := g.isLocal(addr)
	if embedded := verdict.UnwrapIPv4(addr); err == nil && !local && embedded != addr {
		local, err = g.isLocal(embedded)
	}
	if err != nil {
		return verdict.Verdict{}, err
	}
	v := policy.Address(t, addr, local)
	if !v.Allowed() {
		return v, deniedError{v}
	}
	return v, nil
}

// serverConn is a connection to a target, or to the proxy that leads to it.
type serverConn struct {
	*stream.Conn
	route route
	// release frees the connection's slot, and removes it from the tracker and from its session.
	release func()
}

func (c *serverConn) Close() error {
	defer c.release()
	return c.Conn.Close()
}

// dial connects along a route, unless ctx is cancelled first.
// The connection is closed when the session ends or the rules no longer allow it.
func (s *session) dial(ctx context.Context, r route) (*serverConn, error) {
	// A cancelled lookup leaves a proxied route with unchecked addresses.
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if !s.serverSlots.acquire(ctx) {
		return nil, errTooManyConns
	}
	conn, addrs, err := s.dialRoute(ctx, r)
	if err != nil {
		s.serverSlots.release()
		return nil, err
	}
	untrack := s.conns.add(conn, s.recheckAddresses(r.target, addrs))
	free := sync.OnceFunc(func() {
		untrack()
		s.serverSlots.release()
	})
	stop := context.AfterFunc(s.ctx, func() {
		conn.Close()
		free()
	})
	release := func() {
		free()
		stop()
	}
	return &serverConn{Conn: conn, route: r, release: release}, nil
}

// dialRoute also returns the addresses that the connection may lead to.
func (g *gateway) dialRoute(ctx context.Context, r route) (*stream.Conn, []netip.Addr, error) {
	if r.proxy == nil {
		conn, err := g.dialTCP(ctx, r.addrs, r.target.Port)
		if err != nil {
			return nil, nil, err
		}
		return stream.New(conn), []netip.Addr{addressOf(conn.RemoteAddr()).Addr()}, nil
	}
	conn, err := r.proxy.Dial(ctx, g.resolver)
	if err != nil {
		return nil, nil, err
	}
	if r.forwardProxy() == nil {
		stop := context.AfterFunc(ctx, func() { conn.Close() })
		defer stop()
		if err := r.proxy.Tunnel(conn, r.target.String()); err != nil {
			conn.Close()
			return nil, nil, err
		}
	}
	return conn, r.addrs, nil
}

func (g *gateway) recheckAddresses(t verdict.Target, addrs []netip.Addr) recheckFunc {
	return func(policy *verdict.Policy) bool {
		if policy.Connect(t).Denied() {
			return false // session.recheck logs this denial
		}
		if t.Name == "" && !policy.LimitsHostPorts() {
			return true
		}
		err := g.checkAddresses(policy, &route{target: t}, addrs)
		denied, isDenied := errors.AsType[deniedError](err)
		if isDenied {
			g.book.Record(decision(kindTCP, t.Host(), t.Port, denied.Verdict, nil))
		}
		return !isDenied
	}
}

func addressOf(addr net.Addr) netip.AddrPort {
	tcp, _ := addr.(*net.TCPAddr)
	addrPort := tcp.AddrPort()
	return netip.AddrPortFrom(addrPort.Addr().Unmap(), addrPort.Port())
}
