package upstream

import (
	"cmp"
	"context"
	"net"
	"net/netip"
	"slices"
	"time"
)

const (
	dialTimeout = 30 * time.Second
	// attemptDelay is how long one address is tried before the next is tried too (Happy Eyeballs, RFC 8305).
	attemptDelay = 250 * time.Millisecond
)

type attempt struct {
	conn net.Conn
	err  error
}

// Dial connects to whichever address answers first. The list must not be empty.
// net.Dialer does this only for a name that it resolves itself, and these addresses have been checked.
func Dial(ctx context.Context, addrs []netip.Addr, port uint16) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	results := make(chan attempt)
	var firstErr error
	waiting := bothFamiliesFirst(addrs)
	running := 0
	for len(waiting)+running > 0 {
		var tryNext <-chan time.Time
		if len(waiting) > 0 {
			go tryAddress(ctx, waiting[0], port, results)
			waiting = waiting[1:]
			running++
			tryNext = time.After(attemptDelay)
		}
		select {
		case <-ctx.Done():
			return nil, cmp.Or(firstErr, ctx.Err())
		case <-tryNext:
		case result := <-results:
			if result.err == nil {
				return result.conn, nil
			}
			running--
			firstErr = cmp.Or(firstErr, result.err)
		}
	}
	return nil, firstErr
}

// tryAddress reports one attempt, or closes its connection if Dial has already returned.
func tryAddress(ctx context.Context, addr netip.Addr, port uint16, results chan<- attempt) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", netip.AddrPortFrom(addr, port).String())
	select {
	case results <- attempt{conn, err}:
	case <-ctx.Done():
		if err == nil {
			conn.Close()
		}
	}
}

// bothFamiliesFirst moves an address of the other family to second place, in case the first family is broken.
func bothFamiliesFirst(addrs []netip.Addr) []netip.Addr {
	other := slices.IndexFunc(addrs, func(a netip.Addr) bool { return a.Is4() != addrs[0].Is4() })
	if other < 0 {
		return addrs
	}
	return slices.Concat(addrs[:1], addrs[other:other+1], addrs[1:other], addrs[other+1:])
}
