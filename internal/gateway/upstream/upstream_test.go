package upstream

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"testing"
	"testing/synctest"
	"time"
)

func TestLocalAddressesAreRecognized(t *testing.T) {
	want := map[string]bool{"127.9.9.9": true, "203.0.113.77": false, "2001:db8::77": false}
	interfaces, err := net.InterfaceAddrs()
	if err != nil {
		t.Fatal(err)
	}
	for _, addr := range interfaces {
		if prefix := netip.MustParsePrefix(addr.String()); prefix.Addr().Is4() || prefix.Addr().IsLoopback() {
			want[prefix.Addr().String()] = true
		}
	}
	for addr, want := range want {
		if local, err := IsLocal(netip.MustParseAddr(addr)); local != want || err != nil {
			t.Errorf("IsLocal(%s) = %v, %v", addr, local, err)
		}
	}
}

func TestNSSModulesAreDetected(t *testing.T) {
	for nsswitch, want := range map[string]bool{
		"passwd: sss\nhosts:  files dns # mdns\n": false, "#hosts: resolve\n": false,
		"hosts: files mdns4_minimal [NOTFOUND=return] dns": true, "hosts:resolve": true,
	} {
		if usesNSSModules(nsswitch) != want {
			t.Errorf("usesNSSModules(%q) = %v", nsswitch, !want)
		}
	}
	got := parseGetent("2001:db8::1     STREAM a.test\n2001:db8::1     DGRAM  \n::ffff:203.0.113.1 STREAM \n")
	if fmt.Sprint(got) != "[2001:db8::1 203.0.113.1]" {
		t.Errorf("getent's output was parsed as %v", got)
	}
}

func TestAnswersAreCachedBrieflyAndFailuresAreNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		asked := map[string]int{}
		resolver := NewResolver(func(_ context.Context, name string) ([]netip.Addr, error) {
			asked[name]++
			return map[string][]netip.Addr{"a.test": {netip.IPv6Loopback()}}[name], nil
		})
		for _, pause := range []time.Duration{0, 2 * cacheTTL, 0} {
			_, found := resolver.Resolve(t.Context(), "a.test")
			_, missing := resolver.Resolve(t.Context(), "b.test")
			if found != nil || missing == nil {
				t.Errorf("got %v and %v", found, missing)
			}
			time.Sleep(pause)
		}
		if fmt.Sprint(asked) != "map[a.test:2 b.test:3]" {
			t.Errorf("the lookups were %v", asked)
		}
	})
}

func TestALookupLastsAsLongAsSomebodyWaitsForIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		answer := make(chan struct{})
		resolver := NewResolver(func(ctx context.Context, _ string) ([]netip.Addr, error) {
			select {
			case <-answer:
				return []netip.Addr{netip.IPv6Loopback()}, nil
			case <-ctx.Done():
				return nil, ctx.Err()
			}
		})
		ctx, abandon := context.WithCancel(t.Context())
		for i := range 40 {
			go func() { _, _ = resolver.Resolve(ctx, fmt.Sprint(i, ".test")) }()
		}
		shared := make(chan error)
		go func() {
			_, err := resolver.Resolve(t.Context(), "7.test")
			shared <- err
		}()
		synctest.Wait()
		before := len(resolver.slots)
		abandon()
		synctest.Wait()
		if after := len(resolver.slots); before != maxLookups || after != 1 {
			t.Errorf("%d lookups ran at first, and then %d", before, after)
		}
		close(answer)
		if err := <-shared; err != nil {
			t.Errorf("the lookup that was still wanted failed: %v", err)
		}
		if _, err := resolver.Resolve(t.Context(), "8.test"); err != nil {
			t.Errorf("a cancelled lookup was remembered: %v", err)
		}
	})
}

func TestDialTriesTheNextAddress(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	open := netip.MustParseAddrPort(listener.Addr().String())
	closed := []netip.Addr{netip.MustParseAddr("127.0.0.2"), netip.MustParseAddr("127.0.0.3")}
	if _, err := Dial(t.Context(), closed, open.Port()); err == nil {
		t.Error("connected where nothing listens")
	}
	conn, err := Dial(t.Context(), append(closed, open.Addr()), open.Port())
	if err != nil {
		t.Fatal(err)
	}
	conn.Close()
}
