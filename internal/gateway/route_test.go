package gateway

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"sbx/internal/gateway/stream"
	"sbx/internal/model/plan"
)

// proxy is a corporate proxy that connects every tunnel to the same server.
type proxy struct {
	server string
	seen   sync.Map
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Proxy-Authorization") != "Basic bWU6cEBzcw==" { // me:p@ss
		w.WriteHeader(http.StatusProxyAuthRequired)
		return
	}
	p.seen.Store(r.RequestURI, true)
	if r.Method != http.MethodConnect {
		fmt.Fprint(w, "forwarded ", r.RequestURI)
		return
	}
	client, _, _ := http.NewResponseController(w).Hijack()
	defer client.Close()
	server := must(net.Dial("tcp", p.server))
	defer server.Close()
	fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
	stream.Relay(stream.New(client), stream.New(server))
}

func TestAdministratorsProxyIsUsedWithItsCredentials(t *testing.T) {
	policy := allowing("*.test")
	r := newRig(t, policy, apiKey)
	r.serveWeb(nil)
	company := &proxy{server: r.ports[443]}
	server := httptest.NewServer(company)
	defer server.Close()
	policy.Bounds.Proxy = "http://me:p%40ss@" + server.Listener.Addr().String()
	policy.Bounds.NoProxy = []string{"direct.test", "203.0.113.128/25"}
	r.setRules(policy)
	r.resolveTo("outside.test")
	r.resolveTo("near.test", "203.0.113.200")
	r.resolveTo("mixed.test", "203.0.113.1", "10.0.0.1")

	has(t, r.get("http://outside.test/a?b"), "forwarded http://outside.test/a?b")
	has(t, r.get("http://mixed.test/"), "403")
	for host, want := range map[string]bool{
		"outside.test": true, "api.test": true, "direct.test": false, "near.test": false,
	} {
		has(t, r.get("https://"+host), "200 hello")
		if _, got := company.seen.Load(host + ":443"); got != want {
			t.Errorf("%s went through the proxy: %v", host, got)
		}
	}
	has(t, r.keysSeen(), realKey)

	policy.Bounds.Proxy = "http://me:wrongpass@" + server.Listener.Addr().String()
	r.setRules(policy)
	lacks(t, r.get("https://b.test"), "200")
	has(t, r.logText(), "407 Proxy Authentication Required")
	lacks(t, r.logText(), "wrongpass")
}

// withProxy makes handle serve the connections to the administrator's proxy.
func (r *rig) withProxy(policy plan.Rules, handle func(*stream.Conn, *http.Request)) {
	listener := listen(r.t)
	go serve(listener, newSlots(10, nil), func(conn *stream.Conn) {
		if request, err := http.ReadRequest(bufio.NewReader(conn)); err == nil {
			handle(conn, request)
		}
	})
	policy.Bounds.Proxy = "http://me:secret@" + listener.Addr().String()
	r.setRules(policy)
}

func TestProxyIsSentTheCheckedTargetAndNotTheHostHeader(t *testing.T) {
	r := newRig(t, allowing())
	r.withProxy(allowing("203.0.113.1"), func(conn *stream.Conn, request *http.Request) {
		fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\n\r\n[%s]", request.RequestURI)
	})
	has(t, r.get("http://203.0.113.1//a?b", "Host", "other.test"), "[http://203.0.113.1//a?b]")
	has(t, talk(r.connect("203.0.113.1:80"), "OPTIONS * HTTP/1.0\r\n\r\n"), "[http://203.0.113.1]")
}

func TestProxyCredentialsDoNotReachAServerWhenTheProxyIsRemoved(t *testing.T) {
	r := newRig(t, allowing())
	r.serveWeb(nil)
	r.withProxy(allowing("a.test"), func(conn *stream.Conn, _ *http.Request) {
		fmt.Fprint(conn, "HTTP/1.1 204 No Content\r\n\r\n")
	})
	conn := r.connect("a.test:80")
	has(t, exchangeLine(conn, strings.TrimSuffix(getA, "\n")), "204")
	r.setRules(allowing("a.test"))
	has(t, talk(conn, getA), "502", errProxyChanged.Error())
	has(t, r.get("http://a.test"), "200")
	requests := locked(r, &r.requests)
	count(t, "requests", requests, 1)
	lacks(t, fmt.Sprint(requests[0].Header), "Proxy-Authorization")
}

func TestServerMaySpeakFirstThroughATunnel(t *testing.T) {
	r := newRig(t, allowing())
	r.withProxy(allowing("a.test:25"), func(conn *stream.Conn, _ *http.Request) {
		fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n\r\n220 ready\n")
	})
	if got := string(must(io.ReadAll(r.connect("a.test:25")))); got != "220 ready\n" {
		t.Errorf("got %q", got)
	}
}
