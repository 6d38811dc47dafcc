// Package web serves the live view as one page, to the user's own browser and to nothing else.
package web

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"embed"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"time"

	"sbx/internal/cli/watch"
)

//go:embed page
var page embed.FS

// The page may load its own files and talk to this server. It cannot turn a string into markup.
var headers = map[string]string{
	"Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'",
	"Cross-Origin-Opener-Policy":   "same-origin",
	"Cross-Origin-Resource-Policy": "same-origin",
	"Referrer-Policy":              "same-origin",
	"X-Content-Type-Options":       "nosniff",
	"Cache-Control":                "no-store",
}

// Server holds its token in memory only. The page sends it in a header: a cookie
// would also go to every port that a sandbox publishes on localhost.
type Server struct {
	board    *watch.Board
	listener net.Listener
	address  netip.AddrPort
	token    string
}

// Listen takes a free port on the loopback. A fixed one would let a sandbox hold it first,
// and leave a script in the browser for that origin.
func Listen(board *watch.Board) (*Server, error) {
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, fmt.Errorf("cannot listen on the loopback: %w", err)
	}
	return &Server{board: board, listener: listener, address: addressOf(listener.Addr()), token: rand.Text()}, nil
}

// URL has the token in its fragment, which a browser sends to no server.
func (s *Server) URL() string { return fmt.Sprintf("http://%s/#%s", s.address, s.token) }

type peerKey struct{}

// Serve returns when the context ends.
func (s *Server) Serve(ctx context.Context) error {
	server := &http.Server{
		Handler:           s.guard(s.routes()),
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, peerKey{}, sync.OnceValue(func() error { return checkPeer(addressOf(conn.RemoteAddr()), s.address) }))
		},
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(s.listener); ctx.Err() == nil {
		return fmt.Errorf("cannot serve the page: %w", err)
	}
	return nil
}

func addressOf(addr net.Addr) netip.AddrPort {
	parsed, _ := netip.ParseAddrPort(addr.String())
	return parsed
}

func (s *Server) routes() http.Handler {
	files, _ := fs.Sub(page, "page") // the name is valid
	mux := http.NewServeMux()
	mux.Handle("GET /", http.FileServerFS(files))
	mux.HandleFunc("GET /api/views", s.views)
	mux.Handle("GET /api/sandboxes/{id}/policy", reader(s.board.Policy))
	mux.Handle("GET /api/sandboxes/{id}/diff", reader(s.board.Diff))
	mux.Handle("POST /api/sandboxes/{id}/answer", actor(s.answer))
	mux.Handle("POST /api/sandboxes/{id}/allow", actor(s.allow))
	mux.Handle("POST /api/sandboxes/{id}/stop", actor(s.stop))
	return mux
}

func (s *Server) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range headers {
			w.Header().Set(name, value)
		}
		if status, why := s.refusal(r); status != 0 {
			http.Error(w, why, status)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// refusal returns a zero status for a request that may pass. The page's own files hold no data, and need no token.
func (s *Server) refusal(r *http.Request) (status int, why string) {
	origin := r.Header.Get("Origin")
	switch {
	case r.Host != s.address.String() && r.Host != fmt.Sprintf("localhost:%d", s.address.Port()):
		return http.StatusForbidden, "wrong Host"
	case origin != "http://"+r.Host && (origin != "" || r.Method != http.MethodGet):
		return http.StatusForbidden, "wrong Origin"
	case strings.HasPrefix(r.URL.Path, "/api/") && subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+s.token)) != 1:
		return http.StatusUnauthorized, "open the whole address that `sbxctl watch --web` printed"
	}
	if err := r.Context().Value(peerKey{}).(func() error)(); err != nil {
		return http.StatusForbidden, err.Error()
	}
	return 0, ""
}
