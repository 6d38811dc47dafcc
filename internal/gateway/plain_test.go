package gateway

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"sbx/internal/gateway/stream"
	"sbx/internal/model/plan"
)

const getA = "GET / HTTP/1.1\r\nHost: a.test\r\n\r\n"

func TestEveryRequestOnAKeptConnectionIsChecked(t *testing.T) {
	for _, first := range []string{
		"GET / HTTP/1.1\r\nHost: %s\r\n\r\n",
		"POST / HTTP/1.1\r\nHost: %s\r\nContent-Length: 2\r\n\r\nhi\r\n",
		"POST / HTTP/1.1\r\nHost: %s\r\nTransfer-Encoding: chunked\r\nContent-Length: 900\r\n\r\n2;x\r\nhi\r\n0\r\nA: b\r\n\r\n",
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
		"GET / HTTP/1.1\r\nHost: a.test@b.test":           "403",
		"GET http:b.test HTTP/1.1\r\nHost: a.test":        "403",
		"CONNECT a.test:80 HTTP/1.1\r\nHost: a.test":      "403",
		"GET / HTTP/1.1\r\nHost: a.test\r\nHost: b.test":  "400",
		"GET / HTTP/1.1\r\nHost: a.test\r\nHost : b.test": "400",
		"PRI * HTTP/2.0": "400",
		"PUT / HTTP/1.1\r\nHost: a.test\r\nContent-Length: -1": "400",
	} {
		has(t, talk(r.connect("a.test:80"), request+"\r\n\r\n"), "HTTP/1.1 "+status, "sbx:")
	}
	count(t, "requests", locked(r, &r.requests), 0)
	has(t, talk(r.connect("a.test:80"), "GET / HTTP/1.0\r\n\r\n"), "hello from a.test")
}

func TestResponsesPassUnchanged(t *testing.T) {
	const final = "HTTP/1.1 200 OK\r\nodd-CASE: kept\r\n"
	for _, response := range []string{
		final + "Content-Length: 2\r\n\r\nhi",
		final + "Transfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\nSum: 1\r\n\r\n",
		"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 204 No Content\r\n\r\n",
		final + "Content-Length: 200000\r\n\r\n" + strings.Repeat("x", 200000),
	} {
		r := newRig(t, allowing("a.test"))
		r.serveTCP(80, func(conn *stream.Conn) {
			for _, err := conn.ReadRequest(); err == nil; _, err = conn.ReadRequest() {
				fmt.Fprint(conn, response)
			}
		})
		if got := talk(r.connect("a.test:80"), getA+getA); got != response+response {
			t.Errorf("got %.200q, want twice %.200q", got, response)
		}
	}
}

func TestClientLearnsThatTheServerHungUp(t *testing.T) {
	for _, response := range []string{"HTTP/1.1 200 OK\r\n\r\nto the end", "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"} {
		r := newRig(t, allowing("a.test"))
		r.serveTCP(80, func(conn *stream.Conn) { must(conn.ReadRequest()); fmt.Fprint(conn, response) })
		conn := r.connect("a.test:80")
		fmt.Fprint(conn, getA)
		has(t, string(must(io.ReadAll(conn))), response)
	}
}

func TestBodyMayWaitForContinue(t *testing.T) {
	r := newRig(t, allowing("a.test"))
	r.serveWeb(func(w http.ResponseWriter, request *http.Request) {
		fmt.Fprintf(w, "got %s", must(io.ReadAll(request.Body)))
	})
	conn := r.connect("a.test:80")
	has(t, exchangeLine(conn, "PUT / HTTP/1.1\r\nHost: a.test\r\nExpect: 100-continue\r\nContent-Length: 4\r\n\r"), "100 Continue")
	has(t, talk(conn, "body"), "got body")
}

// webSocketEcho switches protocols, says which key it got, and then echoes until the client's side ends.
func webSocketEcho(w http.ResponseWriter, r *http.Request) {
	conn, buffered, _ := http.NewResponseController(w).Hijack()
	defer conn.Close()
	fmt.Fprintf(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\nkey %s\n", r.Header.Get("X-Api-Key"))
	_, _ = io.Copy(conn, buffered)
	fmt.Fprint(conn, " bye")
}

func TestWebSocketWorksInEveryMode(t *testing.T) {
	r := newRig(t, allowing("a.test", "api.test"), apiKey)
	r.serveWeb(webSocketEcho)
	for _, c := range []struct {
		host, key string
		conn      net.Conn
	}{
		{"a.test", "", r.connect("a.test:80")},
		{"a.test", "", r.connectTLS("a.test:443", "a.test")},
		{"api.test", strings.Repeat("*", len(realKey)), r.connectTLS("api.test:443", "api.test")},
	} {
		fmt.Fprintf(c.conn, "GET / HTTP/1.1\r\nHost: %s\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n", c.host)
		reader := bufio.NewReader(c.conn)
		response, err := http.ReadResponse(reader, nil)
		check(t, err)
		response.Body.Close()
		has(t, response.Status+must(reader.ReadString('\n')), "101", "key "+c.key+"\n")
		has(t, talk(c.conn, "ping"), "ping bye")
	}
}

func TestEventsArriveOneByOneInEveryMode(t *testing.T) {
	eachVersion(t, func(t *testing.T, http2 bool) {
		r := newRig(t, allowing("a.test", "api.test"), apiKey)
		next := make(chan struct{})
		r.serveWeb(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "text/event-stream")
			for i := range 3 {
				fmt.Fprintf(w, "data: %d\n", i)
				_ = http.NewResponseController(w).Flush()
				<-next
			}
		})
		for _, url := range []string{"http://a.test", "https://a.test", "https://api.test"} {
			response, err := r.client(http2).Get(url)
			check(t, err)
			for i, events := 0, bufio.NewReader(response.Body); i < 3; i++ {
				has(t, must(events.ReadString('\n')), fmt.Sprint("data: ", i))
				next <- struct{}{}
			}
			response.Body.Close()
		}
	})
}

func TestHTTPRulesHoldOverPlainHTTPAndTLS(t *testing.T) {
	eachVersion(t, func(t *testing.T, http2 bool) {
		policy := allowing("*")
		policy.Network.HTTP = []plan.HTTPRule{{Rule: plan.Rule{Host: "a.test"}, Methods: []string{"GET"}, Paths: []string{"/acme/**"}}}
		r := newRig(t, policy)
		r.serveWeb(nil)
		client := r.client(http2)
		for _, base := range []string{"http://a.test", "https://a.test"} {
			has(t, fetch(client, "GET", base+"/acme/x?token=hush;a", "X-HTTP-Method-Override", "DELETE", "Cookie", "hush"), "200")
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
