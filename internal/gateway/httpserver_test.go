package gateway

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"sbx/internal/model/hostrule"
	"sbx/internal/model/plan"
)

const getA = "GET / HTTP/1.1\r\nHost: a.test\r\n\r\n"

func TestEveryRequestOnAKeptAliveConnectionIsChecked(t *testing.T) {
	for _, first := range []string{
		"GET / HTTP/1.1\r\nHost: %s\r\n\r\n",
		"POST / HTTP/1.1\r\nHost: %s\r\nContent-Length: 2\r\n\r\nhi\r\n",
		"POST / HTTP/1.1\r\nHost: %s\r\nTransfer-Encoding: chunked\r\nContent-Length: 900\r\n\r\n" +
			"2;x\r\nhi\r\n0\r\nA: b\r\n\r\n",
		"GET / HTTP/1.1\r\nHost: %s\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n",
		"GET / HTTP/1.1\r\nHost: %s\r\nConnection: Upgrade\r\nUpgrade: h2c\r\n\r\n",
	} {
		for _, address := range []string{"a.test:80", "a.test:8080"} {
			r := newRig(t, allowing("a.test", "b.test", "a.test:8080"))
			r.serveWeb(nil)
			reply := talk(r.connect(address), fmt.Sprintf(first, address)+"GET / HTTP/1.1\r\nHost: b.test\r\n\r\n")
			has(t, reply, "hello from "+address+"HTTP/1.1 403")
			requests := locked(r, &r.requests)
			count(t, "requests", requests, 1)
			lacks(t, requests[0].Header.Get("Upgrade"), "h2c")
		}
	}
}

func TestRequestsThatLeadElsewhereAreRefused(t *testing.T) {
	r := newRig(t, allowing("a.test", "b.test"))
	r.serveWeb(nil)
	for request, status := range map[string]string{
		"GET http://b.test/ HTTP/1.1\r\nHost: a.test":     "403",
		"GET / HTTP/1.1\r\nHost: a.test:81":               "403",
		"GET / HTTP/1.1\r\nHost: a.test@b.test":           "400",
		"GET http:b.test HTTP/1.1\r\nHost: a.test":        "403",
		"CONNECT a.test:80 HTTP/1.1\r\nHost: a.test":      "403",
		"GET / HTTP/1.1\r\nHost: a.test\r\nHost: b.test":  "400",
		"GET / HTTP/1.1\r\nHost: a.test\r\nHost : b.test": "400",
		"PRI * HTTP/2.0": "400",
		"PUT / HTTP/1.1\r\nHost: a.test\r\nContent-Length: -1": "400",
	} {
		has(t, talk(r.connect("a.test:80"), request+"\r\n\r\n"), "HTTP/1.1 "+status, "sbx:")
	}
	count(t, "connections", locked(r, &r.dialled), 0)
	has(t, r.logText(), `"kind":"http","decision":"deny","host":"a.test","port":80,"rule":"malformed`)
	has(t, talk(r.connect("a.test:80"), "GET / HTTP/1.0\r\n\r\n"), "hello from a.test")
}

func TestHTTPRulesHoldOverPlainHTTPAndTLS(t *testing.T) {
	eachVersion(t, func(t *testing.T, http2 bool) {
		policy := allowing("*")
		policy.Network.HTTP = []plan.HTTPRule{
			{Rule: plan.Rule{Host: "a.test"}, Methods: []string{"GET"}, Paths: []string{"/acme/**"}},
		}
		r := newRig(t, policy)
		r.serveWeb(nil)
		client := r.client(http2)
		for _, base := range []string{"http://a.test", "https://a.test"} {
			header := []string{"X-HTTP-Method-Override", "DELETE", "Cookie", "hush"}
			has(t, fetch(client, "GET", base+"/acme/x?token=hush;a", header...), "200")
			has(t, fetch(client, "DELETE", base+"/acme/x"), "403", "http a.test")
			has(t, fetch(client, "GET", base+"/acme/%2e%2e/other"), "403")
		}
		requests := locked(r, &r.requests)
		count(t, "requests", requests, 2)
		for _, request := range requests {
			has(t, request.URL.String(), "/acme/x?token=hush;a")
			lacks(t, fmt.Sprint(request.Header), "DELETE")
		}
		has(t, r.logText(), `"method":"GET","path":"/acme/x"`)
		lacks(t, r.logText(), "hush")
	})
}

func TestMalformedRequestAfterAValidOneIsRefused(t *testing.T) {
	r := newRig(t, allowing("a.test", "api.test"), apiKey)
	r.serveWeb(nil)
	for host, conn := range map[string]net.Conn{
		"a.test":   r.connect("a.test:80"),
		"api.test": r.connectTLS("api.test:443", "api.test"),
	} {
		reply := talk(conn, "GET / HTTP/1.1\r\nHost: "+host+"\r\n\r\nhush hush\r\n\r\n")
		has(t, reply, "hello from "+host+"HTTP/1.1 400", malformedText)
	}
	count(t, "requests", locked(r, &r.requests), 2)
	lacks(t, r.logText(), "hush")
}

func TestLinesOfABodyDoNotCountAsHeaderLines(t *testing.T) {
	r := newRig(t, allowing("a.test"))
	r.serveWeb(func(w http.ResponseWriter, request *http.Request) {
		fmt.Fprint(w, "got ", len(must(io.ReadAll(request.Body))))
	})
	post := "POST / HTTP/1.1\r\nHost: a.test\r\nContent-Length: 10000\r\n\r\n" + strings.Repeat("\n", 10000)
	reply := talk(r.connect("a.test:80"), getA+post+post)
	if strings.Count(reply, "got 10000") != 2 {
		t.Errorf("got %q", reply)
	}
}

func TestEachNewConnectionToTheServerIsChecked(t *testing.T) {
	policy := allowing("a.test")
	r := newRig(t, policy)
	r.serveOnce("HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
	conn := r.connect("a.test:80")
	for range 2 {
		has(t, exchangeLine(conn, strings.TrimSuffix(getA, "\n")), "200")
	}
	count(t, "connections", locked(r, &r.dialled), 2)
	policy.Network.Deny = rules("203.0.113.1")
	r.setRules(policy)
	has(t, talk(conn, getA), "403", "deny 203.0.113.1")
	count(t, "connections", locked(r, &r.dialled), 2)
}

func TestRequestsInProgressAreLimited(t *testing.T) {
	r := newRig(t, allowing("api.test"), apiKey)
	r.requestSlots.used = make(chan struct{}, 1)
	arrived := make(chan struct{})
	r.serveWeb(func(_ http.ResponseWriter, request *http.Request) {
		if request.URL.Path == "/slow" {
			close(arrived)
			<-request.Context().Done()
		}
	})
	leave := r.getInBackground(true, "https://api.test/slow")
	receive(t, "the first request", arrived)
	has(t, r.get("https://api.test"), "502", "too many requests")
	leave()
	eventually(t, "a free slot", func() bool { return strings.HasPrefix(r.get("https://api.test"), "200") })
}

func TestStreamOutlivesTheHeaderTimeout(t *testing.T) {
	eachVersion(t, func(t *testing.T, http2 bool) {
		r := forwardingRig(t)
		r.headerTimeout = time.Second
		r.serveWeb(func(w http.ResponseWriter, _ *http.Request) {
			_ = http.NewResponseController(w).Flush()
			time.Sleep(r.headerTimeout * 3 / 2)
			fmt.Fprint(w, "late")
		})
		silent := r.connectTLS("api.test:443", "api.test")
		check(t, silent.Handshake())
		has(t, fetch(r.client(http2), http.MethodGet, "https://api.test"), "200 late <nil>")
		_, err := io.ReadAll(silent) // the control: a client that sends no request is disconnected
		check(t, err)
	})
}

// Whatever a client sends, the server must parse it as requests for the allowed host only.
func FuzzPlainHTTP(f *testing.F) {
	const post = "POST /a?b HTTP/1.1\r\nHost: a.test\r\n"
	const getB = "GET / HTTP/1.1\r\nHost: b.test\r\n\r\n"
	f.Add(post + "Content-Length: 2\r\n\r\nhi" + getB)
	f.Add(post + "Transfer-Encoding: chunked\r\n\r\n2;x=y\r\nhi\r\n0\r\nHost: b.test\r\n\r\n" + getB)
	f.Add(post + "Transfer-Encoding: chunked\r\n\r\n2\nhi\n0\n\n" + getB)
	f.Add(post + "Transfer-Encoding: chunked\r\n\r\n+2\r\nhi\r\n0\r\n\r\n")
	f.Add("GET http://a.test HTTP/1.0\nA: b\n c\n\n")
	r := newRig(f, allowing("a.test"))
	var stray atomic.Pointer[string]
	server := &http.Server{Handler: http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		_, _ = io.Copy(io.Discard, request.Body)
		if hostrule.Fold((&url.URL{Host: request.Host}).Hostname()) != "a.test" {
			stray.Store(&request.Host)
		}
	})}
	listener := r.listenOn(80)
	go func() { _ = server.Serve(listener) }()
	f.Cleanup(func() { server.Close() })
	f.Fuzz(func(t *testing.T, input string) {
		r.t = t
		talk(r.connect("a.test:80"), input)
		if host := stray.Load(); host != nil {
			t.Fatalf("the server got a request for %q", *host)
		}
	})
}
