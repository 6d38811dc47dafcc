package gateway

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"sbx/internal/gateway/stream"
)

const (
	putHeader = "PUT / HTTP/1.1\r\nHost: %s\r\nContent-Length: %d\r\n\r\n"
	emptyOK   = "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"
)

// eachHTTP1Mode runs a test over plain HTTP and over opened TLS. The server handles each connection with handle.
func eachHTTP1Mode(t *testing.T, handle func(net.Conn), test func(t *testing.T, r *rig, connect func() net.Conn)) {
	t.Run("plain", func(t *testing.T) {
		r := forwardingRig(t)
		r.serveTCP(80, func(conn *stream.Conn) { handle(conn) })
		test(t, r, func() net.Conn { return r.connect("rules.test:80") })
	})
	t.Run("opened", func(t *testing.T) {
		r := forwardingRig(t)
		config := &tls.Config{GetCertificate: r.serverCertificate}
		r.serveTCP(443, func(conn *stream.Conn) { handle(tls.Server(conn, config)) })
		test(t, r, func() net.Conn { return r.connectTLS("rules.test:443", "rules.test") })
	})
}

func TestClientCanFinishItsUploadAfterAnEarlyResponse(t *testing.T) {
	refuse := func(conn net.Conn) {
		if request, err := http.ReadRequest(bufio.NewReader(conn)); err == nil {
			fmt.Fprint(conn, "HTTP/1.1 401 Unauthorized\r\nContent-Length: 0\r\n\r\n")
			time.Sleep(200 * time.Millisecond) // the upload must still be running when the response arrives
			_, _ = io.Copy(io.Discard, request.Body)
		}
	}
	body := make([]byte, 64<<20)
	eachHTTP1Mode(t, refuse, func(t *testing.T, _ *rig, connect func() net.Conn) {
		for host, status := range map[string]string{"rules.test": "401", "denied.test": "403"} {
			conn := connect()
			fmt.Fprintf(conn, putHeader, host, len(body))
			_, err := conn.Write(body)
			check(t, err)
			has(t, string(must(io.ReadAll(conn))), "HTTP/1.1 "+status)
		}
	})
}

func TestStalledUploadIsNotDrainedForever(t *testing.T) {
	r := newRig(t, allowing("a.test"))
	r.headerTimeout = time.Second
	r.serveRaw("HTTP/1.1 401 Unauthorized\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n")
	conn := r.connect("a.test:80")
	fmt.Fprintf(conn, putHeader+"x", "a.test", 64<<20)
	has(t, string(must(io.ReadAll(conn))), "401", "\r\n0\r\n\r\n")
	for range 20 { // the timeout is for silence, not for the whole body
		_, err := conn.Write([]byte("x"))
		check(t, err)
		time.Sleep(r.headerTimeout / 10)
	}
	eventually(t, "the end of the session", func() bool {
		r.conns.mu.Lock()
		defer r.conns.mu.Unlock()
		return len(r.conns.conns) == 0
	})
}

func TestEarlyResponseSurvivesTheServersClose(t *testing.T) {
	page := strings.Repeat("x", 8000) + "end"
	refuse := func(conn net.Conn) {
		if _, err := http.ReadRequest(bufio.NewReader(conn)); err == nil {
			time.Sleep(2 * time.Millisecond)
			fmt.Fprintf(conn, "HTTP/1.1 413 Too Large\r\nContent-Length: %d\r\n\r\n%s", len(page), page)
		}
	}
	body := make([]byte, 32<<20)
	eachHTTP1Mode(t, refuse, func(t *testing.T, _ *rig, connect func() net.Conn) {
		for range 60 {
			conn := connect()
			fmt.Fprintf(conn, putHeader, "rules.test", len(body))
			go func() { _, _ = conn.Write(body) }()
			response, err := http.ReadResponse(bufio.NewReader(conn), nil)
			check(t, err)
			got, err := io.ReadAll(response.Body)
			response.Body.Close()
			if string(got) != page {
				t.Fatalf("got %s, %.200q and the error %v", response.Status, got, err)
			}
			conn.Close()
		}
	})
}

func TestCloseOfAReusedConnectionIsPassedOn(t *testing.T) {
	// The server closes the connection at /close, and after half a response at /cut.
	handle := func(conn net.Conn) {
		for requests := bufio.NewReader(conn); ; {
			request, err := http.ReadRequest(requests)
			if err != nil {
				return
			}
			_, _ = io.Copy(io.Discard, request.Body)
			switch request.URL.Path {
			case "/close":
				return
			case "/cut":
				fmt.Fprint(conn, "HTTP/1.1 2")
				return
			}
			fmt.Fprint(conn, emptyOK)
		}
	}
	post := func(path string) string {
		return "POST " + path + " HTTP/1.1\r\nHost: rules.test\r\nContent-Length: 2\r\n\r\nhi"
	}
	eachHTTP1Mode(t, handle, func(t *testing.T, r *rig, connect func() net.Conn) {
		conn := connect()
		fmt.Fprint(conn, post("/")+post("/close"))
		if got, err := io.ReadAll(conn); string(got) != emptyOK || err != nil {
			t.Errorf("got %q and the error %v, want one response and a clean close", got, err)
		}
		has(t, r.logText(), "reused connection")
		has(t, talk(connect(), post("/close")), "502")
		has(t, talk(connect(), post("/")+post("/cut")), "200", "502")
	})
}
