package web

import (
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"testing"

	"sbx/internal/cli/watch"
	"sbx/internal/host/paths"
)

func serve(t *testing.T) *Server {
	s, err := Listen(watch.NewBoard(paths.User{}))
	if err != nil {
		t.Fatal(err)
	}
	go func() { _ = s.Serve(t.Context()) }()
	return s
}

func TestEachRequestNeedsItsHostOriginAndToken(t *testing.T) {
	s := serve(t)
	own, local := s.address.String(), fmt.Sprint("localhost:", s.address.Port())
	const stop, views = "POST /api/sandboxes/x/stop", "GET /api/views"
	for _, c := range []struct {
		request, host, origin, token string
		want                         int
	}{
		{"GET /", own, "", "", http.StatusOK},
		{"GET /", "rebound.example", "", "", http.StatusForbidden},
		{views, own, "", s.token, http.StatusOK},
		{views, local, "http://" + local, s.token, http.StatusOK},
		{views, own, "", "", http.StatusUnauthorized},
		{views, own, "", s.token[1:], http.StatusUnauthorized},
		{"GET /x/../api/views", own, "", "", http.StatusUnauthorized},
		{"GET /%61pi/views", own, "", "", http.StatusUnauthorized},
		{views + "?token=" + s.token, own, "", "", http.StatusUnauthorized},
		{views, fmt.Sprint("rebound.example:", s.address.Port()), "", s.token, http.StatusForbidden},
		{views, own, "http://127.0.0.1:3000", s.token, http.StatusForbidden},
		{stop, own, "http://" + own, s.token, http.StatusNotFound},
		{stop, own, "http://" + own, "", http.StatusUnauthorized},
		{stop, own, "", s.token, http.StatusForbidden},
		{stop, own, "null", s.token, http.StatusForbidden},
	} {
		method, path, _ := strings.Cut(c.request, " ")
		request, _ := http.NewRequestWithContext(t.Context(), method, "http://"+own+path, strings.NewReader("{}"))
		request.Host = c.host
		request.Header = http.Header{"Origin": {c.origin}, "Authorization": {"Bearer " + c.token}}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		response.Body.Close()
		csp := response.Header.Get("Content-Security-Policy")
		if response.StatusCode != c.want || !strings.HasPrefix(csp, "default-src 'none'") {
			t.Errorf("%+v: got %s, %v", c, response.Status, response.Header)
		}
	}
}

func TestAPeerThatCannotBeFoundIsRefused(t *testing.T) {
	s := serve(t)
	conn, err := net.Dial("tcp", s.address.String())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if err := checkPeer(addressOf(conn.LocalAddr()), s.address); err != nil {
		t.Errorf("refused the test itself: %v", err)
	}
	if checkPeer(netip.MustParseAddrPort("127.0.0.1:1"), s.address) == nil {
		t.Error("accepted a socket that does not exist")
	}
}
