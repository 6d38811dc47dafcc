package gateway

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"time"

	"sbx/internal/gateway/stream"
	"sbx/internal/gateway/upstream"
	"sbx/internal/gateway/verdict"
)

func TestServerConnectionsAreLimited(t *testing.T) {
	r := newRig(t, allowing("a.test", "a.test:7", "a.test:9", "api.test"), apiKey)
	r.serverSlots.used = make(chan struct{}, 2)
	r.serveWeb(nil)
	r.serveTCP(7, echo)
	for range 3 {
		lacks(t, exchangeLine(r.connect("a.test:9"), "ping"), "ping") // a failed dial keeps no slot
	}
	relayed := r.connect("a.test:7")
	has(t, exchangeLine(relayed, "ping"), "ping")
	idle := r.client(true)
	has(t, fetch(idle, http.MethodGet, "https://api.test"), "200")

	has(t, r.get("http://a.test"), "502", "too many connections")
	lacks(t, exchangeLine(r.connect("a.test:7"), "ping"), "ping")
	has(t, r.logText(), `"error":"too many connections`)

	relayed.Close()
	idle.CloseIdleConnections()
	eventually(t, "free slots", func() bool { return len(r.serverSlots.used) == 0 })
	has(t, r.get("http://a.test"), "200")
}

// cancelOnceStarted cancels a request when its dial has started, and expects the dial to end.
func cancelOnceStarted(t *testing.T, client *http.Client, started, ended <-chan struct{}) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	request := must(http.NewRequestWithContext(ctx, http.MethodGet, "https://api.test", nil))
	go func() {
		if response, err := client.Do(request); err == nil {
			response.Body.Close()
		}
	}()
	receive(t, "the dial", started)
	cancel()
	receive(t, "the end of the dial", ended)
}

func TestCancelledRequestCancelsItsDial(t *testing.T) {
	for _, stage := range []string{"handshake", "connect", "tunnel"} {
		t.Run(stage, func(t *testing.T) {
			policy := allowing("api.test")
			r := newRig(t, policy, apiKey)
			started := make(chan struct{}, 1)
			ended := make(chan struct{}, 1)
			stall := func(conn *stream.Conn) {
				_ = conn.ReadAhead()
				started <- struct{}{}
				_, _ = io.Copy(io.Discard, conn)
				ended <- struct{}{}
			}
			r.serveTCP(443, stall)
			r.dialTCP = func(ctx context.Context, addrs []netip.Addr, port uint16) (net.Conn, error) {
				if stage != "connect" || len(locked(r, &r.dialled)) == 0 {
					return r.dialLoopback(ctx, addrs, port)
				}
				started <- struct{}{}
				<-ctx.Done()
				ended <- struct{}{}
				return nil, ctx.Err()
			}
			client := r.client(true)
			cancelOnceStarted(t, client, started, ended) // uses up the session's first connection
			if stage == "tunnel" {
				proxy := listen(t)
				go serve(proxy, newSlots(10, nil), stall)
				policy.Bounds.Proxy = "http://" + proxy.Addr().String()
				r.setRules(policy)
			}
			cancelOnceStarted(t, client, started, ended)
			eventually(t, "free slots", func() bool { return len(r.serverSlots.used) == 0 })
		})
	}
}

func (r *rig) awaitCancellation(path, reason string) {
	r.t.Helper()
	eventually(r.t, "the log entry for "+path, func() bool {
		for _, entry := range r.entries() {
			if entry.Path == path && strings.Contains(entry.Error, reason) {
				return true
			}
		}
		return false
	})
}

func (r *rig) halfClosedCount() int {
	r.halfClosed.mu.Lock()
	defer r.halfClosed.mu.Unlock()
	return len(r.halfClosed.conns)
}

func TestRelayEndsWhenTheClientHasLeftThoughTheServerStaysSilent(t *testing.T) {
	t.Parallel()
	r := newRig(t, allowing("a.test:7"))
	answer := make(chan struct{})
	r.serveTCP(7, func(conn *stream.Conn) {
		fmt.Fprintln(conn, "hello")
		_, _ = io.Copy(io.Discard, conn)
		<-answer
		fmt.Fprint(conn, "late answer")
	})
	staying, leaving := r.connect("a.test:7"), r.connect("a.test:7")
	has(t, exchangeLine(staying, "ping")+exchangeLine(leaving, "ping"), "hello\n<nil>hello")
	check(t, staying.CloseWrite())
	leaving.Close()
	eventually(t, "a free slot", func() bool { return len(r.serverSlots.used) == 1 })
	close(answer)
	has(t, string(must(io.ReadAll(staying))), "late answer")
}

func TestLookupEndsWhenTheClientHasLeftUnlessItSentOneWayData(t *testing.T) {
	t.Parallel()
	r := newRig(t, allowing("*.test", "*.test:7"))
	answer := make(chan struct{})
	cancelled := make(chan struct{}, 5)
	r.resolver = upstream.NewResolver(func(ctx context.Context, name string) ([]netip.Addr, error) {
		select {
		case <-answer:
			return r.lookup(ctx, name)
		case <-ctx.Done():
			cancelled <- struct{}{}
			return nil, ctx.Err()
		}
	})
	delivered := make(chan struct{})
	r.serveTCP(7, func(conn *stream.Conn) {
		has(t, string(must(io.ReadAll(conn))), "one way")
		close(delivered)
	})
	sendAndLeave := func(address, text string) {
		conn := r.connect(address)
		fmt.Fprint(conn, text)
		conn.Close()
	}
	sendAndLeave("message.test:7", "one way")
	// In the second round, the first client has certainly been gone for long enough.
	for range 2 {
		abandoned := map[string]string{"a.test:80": getA, "http.test:7": getA, "silent.test:7": ""}
		for address, text := range abandoned {
			sendAndLeave(address, text)
		}
		for range abandoned {
			receive(t, "the end of a lookup", cancelled)
		}
	}
	close(answer)
	receive(t, "the message", delivered)
}

func TestOldestHalfClosedRequestGivesUpItsSlot(t *testing.T) {
	for name, limit := range map[string]func(*rig) *slots{
		"clients":  func(r *rig) *slots { return r.clientSlots },
		"requests": func(r *rig) *slots { return r.requestSlots },
		"servers":  func(r *rig) *slots { return r.serverSlots },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, allowing("a.test"))
			limit(r).used = make(chan struct{}, 3)
			arrived := make(chan struct{}, 4)
			finish := make(chan struct{})
			r.serveWeb(func(_ http.ResponseWriter, request *http.Request) {
				arrived <- struct{}{}
				select {
				case <-finish:
				case <-request.Context().Done():
				}
			})
			listener := listen(t)
			go serve(listener, r.clientSlots, func(conn *stream.Conn) {
				r.serveTarget(conn, verdict.Target{Name: "a.test", Port: portHTTP})
			})
			start := func(path string) net.Conn {
				conn := must(net.Dial("tcp", listener.Addr().String()))
				t.Cleanup(func() { conn.Close() })
				check(t, conn.SetDeadline(time.Now().Add(testTimeout)))
				fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: a.test\r\nConnection: close\r\n\r\n", path)
				receive(t, "the request for "+path, arrived)
				return conn
			}
			healthy, older, newer := start("/healthy"), start("/older"), start("/newer")
			for i, conn := range []net.Conn{older, newer} {
				check(t, stream.New(conn).CloseWrite())
				eventually(t, "the half-close", func() bool { return r.halfClosedCount() == i+1 })
			}
			latest := start("/latest")
			has(t, talk(older, ""), "reset")
			r.awaitCancellation("/older", "make room")
			close(finish)
			for _, conn := range []net.Conn{healthy, newer, latest} {
				has(t, string(must(io.ReadAll(conn))), "200 OK")
			}
			eventually(t, "an empty list", func() bool { return r.halfClosedCount() == 0 })
		})
	}
}
