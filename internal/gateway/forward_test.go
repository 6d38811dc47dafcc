package gateway

import (
	"bufio"
	"compress/gzip"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/textproto"
	"slices"
	"strings"
	"testing"

	"sbx/internal/gateway/stream"
	"sbx/internal/model/plan"
)

// forwardingRig has a host for each way in which the gateway forwards requests. They are in forwardedURLs.
func forwardingRig(t *testing.T) *rig {
	policy := allowing("a.test", "api.test")
	policy.Network.HTTP = []plan.HTTPRule{{Rule: plan.Rule{Host: "rules.test"}}}
	return newRig(t, policy, apiKey)
}

var forwardedURLs = []string{"http://a.test", "https://rules.test", "https://api.test"}

// serveRaw answers each request on port 80 with the same bytes, and sends the request's header as it arrived.
func (r *rig) serveRaw(response string) <-chan string {
	headers := make(chan string, 10)
	r.serveTCP(80, func(conn *stream.Conn) {
		lines := textproto.NewReader(bufio.NewReader(conn))
		var header strings.Builder
		for {
			line, err := lines.ReadLine()
			if err != nil {
				return
			}
			header.WriteString(line + "\r\n")
			if line == "" {
				headers <- header.String()
				header.Reset()
				fmt.Fprint(conn, response)
			}
		}
	})
	return headers
}

func TestRequestsPassUnchanged(t *testing.T) {
	r := newRig(t, allowing("a.test"))
	headers := r.serveRaw("HTTP/1.1 204 No Content\r\n\r\n")
	for _, request := range []string{
		"GET / HTTP/1.1\r\nHost: a.test",
		"GET /a/../b/./c//d/ HTTP/1.1\r\nHost: A.test:80",
		"GET //a/%2e%2E/%41 HTTP/1.1\r\nHost: a.test",
		"GET /a%2Fb|{c} HTTP/1.1\r\nHost: a.test",
		"GET /?z=1;a=%zz&b=+%20 HTTP/1.1\r\nHost: a.test",
		"GET /? HTTP/1.1\r\nHost: a.test",
		"OPTIONS * HTTP/1.1\r\nHost: a.test",
		"GET / HTTP/1.1\r\nHost: a.test\r\nUser-Agent: mine\r\nAccept-Encoding: br",
		"GET / HTTP/1.1\r\nHost: a.test\r\nConnection: close",
		"GET / HTTP/1.1\r\nHost: a.test\r\n" +
			"Forwarded: for=a\r\nX-Forwarded-For: b\r\nX-Forwarded-Host: c\r\nX-Forwarded-Proto: d",
	} {
		request += "\r\n\r\n"
		has(t, talk(r.connect("a.test:80"), request), "204")
		if got := <-headers; got != request {
			t.Errorf("the server got %q, want %q", got, request)
		}
	}
}

func TestResponsesPassUnchanged(t *testing.T) {
	const ok = "HTTP/1.1 200 OK\r\n"
	for _, response := range []string{
		ok + "Content-Length: 6\r\n\r\n<html>",
		ok + "Content-Encoding: gzip\r\nContent-Length: 2\r\n\r\nhi",
		ok + "Trailer: Sum\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\nSum: 1\r\n\r\n",
		ok + "Transfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\nUnannounced: 1\r\n\r\n",
		"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 204 No Content\r\n\r\n",
		ok + "Content-Length: 200000\r\n\r\n" + strings.Repeat("x", 200000),
	} {
		r := newRig(t, allowing("a.test"))
		r.serveRaw(response)
		if got := talk(r.connect("a.test:80"), getA+getA); got != response+response {
			t.Errorf("got %.200q, want twice %.200q", got, response)
		}
		count(t, "connections", locked(r, &r.dialled), 1)
	}
}

func TestNoHeaderIsAddedInAnyMode(t *testing.T) {
	eachVersion(t, func(t *testing.T, http2 bool) {
		r := forwardingRig(t)
		r.serveWeb(func(w http.ResponseWriter, request *http.Request) {
			w.Header()["Content-Type"] = nil
			w.Header()["Date"] = nil
			request.Header.Del("X-Api-Key")
			fmt.Fprint(w, "<html>", request.RequestURI, request.Header)
		})
		const uri = "/a/../b//%41?z=1;a=%zz"
		for _, url := range forwardedURLs {
			request := must(http.NewRequest(http.MethodGet, url+uri, nil))
			request.Header = http.Header{"User-Agent": {""}, "X-Forwarded-For": {"mine"}}
			response, body := roundTrip(t, r.client(http2), request)
			if want := "<html>" + uri + "map[X-Forwarded-For:[mine]]"; body != want {
				t.Errorf("%s: the server got %s, want %s", url, body, want)
			}
			if names := slices.Collect(maps.Keys(response.Header)); !slices.Equal(names, []string{"Content-Length"}) {
				t.Errorf("%s: the client got the headers %v", url, names)
			}
		}
	})
}

func TestInspectedRequestCannotNameAForwardedHost(t *testing.T) {
	r := forwardingRig(t)
	r.serveWeb(func(w http.ResponseWriter, request *http.Request) { fmt.Fprint(w, request.Header) })
	header := []string{"X-Forwarded-Host", "b.test", "Forwarded", "host=b.test"}
	has(t, r.get("http://a.test", header...), "X-Forwarded-Host:[b.test]", "Forwarded:[host=b.test]")
	for _, url := range []string{"https://rules.test", "https://api.test"} {
		reply := r.get(url, header...)
		has(t, reply, "200")
		lacks(t, reply, "b.test")
	}
}

func TestCompressionIsLimitedOnlyForAKey(t *testing.T) {
	r := forwardingRig(t)
	r.serveWeb(func(w http.ResponseWriter, request *http.Request) {
		accepted := request.Header.Get("Accept-Encoding")
		w.Header().Set("Accepted", accepted)
		if strings.Contains(accepted, "gzip") {
			w.Header().Set("Content-Encoding", "gzip")
			gzip.NewWriter(w).Close()
		}
	})
	for _, c := range []struct{ url, sent, accepted, encoding string }{
		{"http://a.test", "br, gzip", "br, gzip", "gzip"},
		{"https://rules.test", "br, gzip", "br, gzip", "gzip"},
		{"https://api.test", "br, gzip", "gzip", ""},
		{"https://api.test", "br", "identity", ""},
	} {
		request := must(http.NewRequest(http.MethodGet, c.url, nil))
		request.Header.Set("Accept-Encoding", c.sent)
		response, _ := roundTrip(t, r.client(true), request)
		if response.Header.Get("Accepted") != c.accepted || response.Header.Get("Content-Encoding") != c.encoding {
			t.Errorf("%+v: got %v", c, response.Header)
		}
	}
}

// gRPC needs this: both bodies stream at once, and both end with trailers.
func TestDuplexStreamsAndTrailersPass(t *testing.T) {
	eachVersion(t, func(t *testing.T, http2 bool) {
		r := forwardingRig(t)
		r.serveWeb(func(w http.ResponseWriter, request *http.Request) {
			controller := http.NewResponseController(w)
			_ = controller.EnableFullDuplex()
			for lines := bufio.NewScanner(request.Body); lines.Scan(); {
				fmt.Fprintln(w, request.Header.Get("Te"), lines.Text())
				_ = controller.Flush()
			}
			w.Header().Set(http.TrailerPrefix+"Seen", fmt.Sprint(request.Trailer))
		})
		for _, url := range forwardedURLs {
			rest, upload := io.Pipe()
			request := must(http.NewRequest(http.MethodPost, url, io.MultiReader(strings.NewReader("one\n"), rest)))
			request.Header.Set("Te", "trailers")
			request.Trailer = http.Header{"Sum": {"1"}, "X-Original-Url": {"/other"}}
			if !http2 {
				request.Trailer.Set("Host", "b.test") // with HTTP/2, net/http resets the stream
			}
			response, err := r.client(http2).Do(request)
			check(t, err)
			replies := bufio.NewReader(response.Body)
			has(t, must(replies.ReadString('\n')), "trailers one")
			fmt.Fprintln(upload, "two")
			upload.Close()
			has(t, string(must(io.ReadAll(replies))), "trailers two")
			response.Body.Close()
			has(t, response.Trailer.Get("Seen"), "map[Sum:[1]]")
		}
	})
}

// gRPC sends an error as a single HEADERS frame that ends the stream. Go's client shows that as a length of 0.
func TestEmptyHTTP2ResponseStaysOneFrame(t *testing.T) {
	r := forwardingRig(t)
	r.serveWeb(func(w http.ResponseWriter, _ *http.Request) {
		w.Header()["Content-Length"] = nil
		w.Header().Set("Grpc-Status", "5")
	})
	client := r.client(true)
	for range 20 {
		response, _ := roundTrip(t, client, must(http.NewRequest(http.MethodPost, "https://api.test", nil)))
		if response.ContentLength != 0 || fmt.Sprint(response.Header["Content-Length"]) != "[]" {
			t.Fatalf("got the length %d and the header %v", response.ContentLength, response.Header)
		}
	}
}

func TestBodyWaitsForTheServersContinue(t *testing.T) {
	r := newRig(t, allowing("a.test"))
	r.serveWeb(func(w http.ResponseWriter, request *http.Request) {
		if request.URL.Path == "/full" {
			w.WriteHeader(http.StatusRequestEntityTooLarge)
			return
		}
		fmt.Fprintf(w, "got %s", must(io.ReadAll(request.Body)))
	})
	const put = "PUT %s HTTP/1.1\r\nHost: a.test\r\nExpect: 100-continue\r\nContent-Length: 4\r\n\r"
	conn := r.connect("a.test:80")
	has(t, exchangeLine(conn, fmt.Sprintf(put, "/")), "100 Continue")
	reply := talk(conn, "body")
	has(t, reply, "got body")
	lacks(t, reply, "100 Continue")
	has(t, exchangeLine(r.connect("a.test:80"), fmt.Sprintf(put, "/full")), "413")
}

// webSocketEcho switches protocols, reports which key it got, and then echoes until the client half-closes.
func webSocketEcho(w http.ResponseWriter, r *http.Request) {
	conn, buffered, _ := http.NewResponseController(w).Hijack()
	defer conn.Close()
	fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
	fmt.Fprintf(conn, "key %s\n", r.Header.Get("X-Api-Key"))
	_, _ = io.Copy(conn, buffered)
	fmt.Fprint(conn, " bye")
}

const upgradeRequest = "GET / HTTP/1.1\r\nHost: %s\r\nConnection: Upgrade\r\nUpgrade: %s\r\n\r\n"

func TestWebSocketWorksInEveryMode(t *testing.T) {
	r := forwardingRig(t)
	r.serveWeb(webSocketEcho)
	for _, c := range []struct {
		host, key string
		conn      net.Conn
	}{
		{"a.test", "", r.connect("a.test:80")},
		{"a.test", "", r.connectTLS("a.test:443", "a.test")},
		{"api.test", strings.Repeat("*", len(realKey)), r.connectTLS("api.test:443", "api.test")},
	} {
		fmt.Fprintf(c.conn, upgradeRequest, c.host, "websocket")
		reader := bufio.NewReader(c.conn)
		response, err := http.ReadResponse(reader, nil)
		check(t, err)
		response.Body.Close()
		has(t, response.Status+must(reader.ReadString('\n')), "101", "key "+c.key+"\n")
		has(t, talk(c.conn, "ping"), "ping bye")
	}
}

func TestServerCannotSwitchToAnotherProtocol(t *testing.T) {
	for _, c := range []struct{ requested, switched, want string }{
		{"websocket", "websocket", "101"},
		{"websocket", "h2c", "502"},
		{"h2c", "h2c", "502"},
		{"h2c", "websocket", "502"},
	} {
		r := newRig(t, allowing("a.test"))
		r.serveRaw("HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: " + c.switched + "\r\n\r\n")
		has(t, talk(r.connect("a.test:80"), fmt.Sprintf(upgradeRequest, "a.test", c.requested)), "HTTP/1.1 "+c.want)
	}
}

func TestResponseIsFlushedAtOnceInEveryMode(t *testing.T) {
	eachVersion(t, func(t *testing.T, http2 bool) {
		r := forwardingRig(t)
		next := make(chan struct{})
		r.serveWeb(func(w http.ResponseWriter, request *http.Request) {
			if request.URL.Path == "/events" {
				w.Header().Set("Content-Type", "text/event-stream")
			} else {
				w.Header().Set("Content-Length", "24")
			}
			for i := range 3 {
				_ = http.NewResponseController(w).Flush()
				<-next
				fmt.Fprintf(w, "data: %d\n", i)
			}
		})
		for _, url := range append([]string{"https://a.test"}, forwardedURLs...) {
			for _, path := range []string{"/events", "/sized"} {
				response, err := r.client(http2).Get(url + path)
				check(t, err)
				events := bufio.NewReader(response.Body)
				for i := range 3 {
					next <- struct{}{}
					has(t, must(events.ReadString('\n')), fmt.Sprint("data: ", i))
				}
				response.Body.Close()
			}
		}
	})
}

func TestServersCloseIsPassedOn(t *testing.T) {
	for response, want := range map[string]string{
		"HTTP/1.1 200 OK\r\n\r\nto the end":                                 "to the end",
		"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 0\r\n\r\n": "200 OK",
	} {
		r := newRig(t, allowing("a.test"))
		r.serveOnce(response)
		conn := r.connect("a.test:80")
		fmt.Fprint(conn, getA)
		has(t, string(must(io.ReadAll(conn))), want)
	}
}

// serveOnce answers one request on each connection to port 80, and then closes the connection.
func (r *rig) serveOnce(response string) {
	r.serveTCP(80, func(conn *stream.Conn) {
		if _, err := http.ReadRequest(bufio.NewReader(conn)); err == nil {
			fmt.Fprint(conn, response)
		}
	})
}

func TestTruncatedResponseResetsTheClient(t *testing.T) {
	for ending, wantReset := range map[string]bool{"": true, "0\r\n\r\n": false} {
		r := newRig(t, allowing("a.test"))
		r.serveOnce("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n" + ending)
		conn := r.connect("a.test:80")
		fmt.Fprint(conn, "GET / HTTP/1.0\r\n\r\n")
		if _, err := io.ReadAll(conn); (err != nil) != wantReset {
			t.Errorf("with the ending %q the client got the error %v", ending, err)
		}
	}
}

func TestInvalidResponseIsNotQuoted(t *testing.T) {
	r := newRig(t, allowing("a.test"))
	r.serveOnce("GET /?hush HTTP/1.1\r\n\r\n")
	reply := r.get("http://a.test/?hush")
	has(t, reply, "502")
	has(t, r.logText(), errBadResponse.Error())
	lacks(t, reply+r.logText(), "hush")
}

func TestRequestIsCancelledWhenTheClientLeaves(t *testing.T) {
	t.Parallel()
	eachVersion(t, func(t *testing.T, http2 bool) {
		r := forwardingRig(t)
		arrived := make(chan struct{})
		cancelled := make(chan struct{})
		r.serveWeb(func(_ http.ResponseWriter, request *http.Request) {
			arrived <- struct{}{}
			<-request.Context().Done()
			cancelled <- struct{}{}
		})
		for _, url := range forwardedURLs {
			leave := r.getInBackground(http2, url)
			receive(t, "the request", arrived)
			leave()
			receive(t, "the cancellation of "+url, cancelled)
		}
		for _, entry := range r.entries() {
			if entry.Error != "" {
				t.Errorf("logged %+v", entry)
			}
		}
	})
}

func TestRequestIsCancelledAtOnceWhenTheClientResets(t *testing.T) {
	r := newRig(t, allowing("a.test"))
	conn := r.connect("a.test:80")
	cancelled := make(chan struct{})
	r.serveWeb(func(_ http.ResponseWriter, request *http.Request) {
		stream.New(conn).Abort()
		<-request.Context().Done()
		close(cancelled)
	})
	fmt.Fprint(conn, getA)
	receive(t, "the cancellation", cancelled)
}
