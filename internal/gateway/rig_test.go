package gateway

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"sbx/internal/gateway/logbook"
	"sbx/internal/gateway/stream"
	"sbx/internal/gateway/upstream"
	"sbx/internal/gateway/verdict"
	"sbx/internal/model/authority"
	"sbx/internal/model/plan"
	"sbx/internal/model/record"
	"sbx/internal/proto/wire"
)

const testTimeout = 30 * time.Second

// rig is a gateway with a fake sandbox on one side and a fake network on the other, all on loopback.
type rig struct {
	*gateway
	t   testing.TB
	dir string
	// clientRoots has the sandbox's authority and serverAuthority. The gateway trusts only the latter.
	clientRoots     *x509.CertPool
	serverAuthority *plan.Authority
	// certificateName, if set, is the name in every server's certificate.
	certificateName string

	mu sync.Mutex
	// ports maps a port on any server to a listener on loopback.
	ports     map[uint16]string
	addresses map[string][]netip.Addr
	lookups   []string
	dialled   []netip.Addr
	requests  []*http.Request
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func rules(hosts ...string) []plan.Rule {
	list := make([]plan.Rule, len(hosts))
	for i, host := range hosts {
		list[i] = plan.Rule{Host: host, Origin: plan.Origin{File: "p.hcl", Line: i + 1}}
	}
	return list
}

func allowing(hosts ...string) plan.Rules {
	return plan.Rules{Network: plan.Network{Mode: plan.ModeAllowlist, Allow: rules(hosts...)}}
}

func newRig(t testing.TB, initial plan.Rules, keys ...plan.Key) *rig {
	r := &rig{
		t:               t,
		dir:             t.TempDir(),
		clientRoots:     x509.NewCertPool(),
		serverAuthority: must(authority.New([]string{"*"})),
		ports:           map[uint16]string{},
		addresses:       map[string][]netip.Addr{},
	}
	r.setRules(initial)
	out := must(os.Create(filepath.Join(r.dir, "log")))
	t.Cleanup(func() { out.Close() })
	sandboxAuthority := must(authority.New([]string{"*"}))
	config := plan.Gateway{Control: filepath.Join(r.dir, "control"), Keys: keys, Authority: sandboxAuthority}
	book := logbook.New(out, 0, "0123456789ab", nil)
	r.gateway = must(newGateway(config, filepath.Join(r.dir, plan.RulesFile), book))
	r.resolver = upstream.NewResolver(r.lookup)
	r.dialTCP = r.dialLoopback
	r.sniffTimeout = testTimeout
	r.isLocal = func(addr netip.Addr) (bool, error) { return addr.String() == "198.51.100.1", nil }
	r.roots = x509.NewCertPool()
	r.roots.AppendCertsFromPEM(authority.PEM(r.serverAuthority))
	r.clientRoots.AppendCertsFromPEM(authority.PEM(r.serverAuthority))
	r.clientRoots.AppendCertsFromPEM(authority.PEM(sandboxAuthority))
	return r
}

func (r *rig) setRules(rules plan.Rules) { r.replaceRules(must(wire.Marshal(rules))) }

func (r *rig) replaceRules(data []byte) {
	next := filepath.Join(r.dir, "next")
	check(r.t, os.WriteFile(next, data, 0o600))
	check(r.t, os.Rename(next, filepath.Join(r.dir, plan.RulesFile)))
}

// locked returns a copy of a list that the fake network has recorded.
func locked[T any](r *rig, list *[]T) []T {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(*list)
}

func (r *rig) resolveTo(name string, addrs ...string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.addresses[name] = []netip.Addr{}
	for _, addr := range addrs {
		r.addresses[name] = append(r.addresses[name], netip.MustParseAddr(addr))
	}
}

func (r *rig) lookup(_ context.Context, name string) ([]netip.Addr, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lookups = append(r.lookups, name)
	if addr, err := netip.ParseAddr(name); err == nil {
		return []netip.Addr{addr}, nil
	}
	if addrs, set := r.addresses[name]; set {
		return addrs, nil
	}
	return []netip.Addr{netip.MustParseAddr("203.0.113.1")}, nil
}

func (r *rig) dialLoopback(_ context.Context, addrs []netip.Addr, port uint16) (net.Conn, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.dialled = append(r.dialled, addrs...)
	if r.ports[port] == "" {
		return nil, errors.New("connection refused")
	}
	conn, err := net.Dial("tcp", r.ports[port])
	return remoteConn{Conn: stream.New(conn), addr: netip.AddrPortFrom(addrs[0], port)}, err
}

// remoteConn is a connection on loopback that reports another remote address.
type remoteConn struct {
	*stream.Conn
	addr netip.AddrPort
}

func (c remoteConn) RemoteAddr() net.Addr { return net.TCPAddrFromAddrPort(c.addr) }

func listen(t testing.TB) *net.TCPListener {
	listener := must(net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}))
	t.Cleanup(func() { listener.Close() })
	return listener
}

func (r *rig) listenOn(port uint16) net.Listener {
	listener := listen(r.t)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ports[port] = listener.Addr().String()
	return listener
}

func (r *rig) serveTCP(port uint16, handle func(*stream.Conn)) {
	go serve(r.listenOn(port), newSlots(2000, nil), handle)
}

func echo(conn *stream.Conn) { _, _ = io.Copy(conn, conn) }

// serveWeb serves HTTP on 80 and 8080, and HTTPS on 443 and 8443. A nil handler says hello.
func (r *rig) serveWeb(handler http.HandlerFunc) {
	recording := http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		r.mu.Lock()
		r.requests = append(r.requests, request.Clone(context.Background()))
		r.mu.Unlock()
		if handler == nil {
			fmt.Fprint(w, "hello from ", request.Host)
		} else {
			handler(w, request)
		}
	})
	config := &tls.Config{NextProtos: []string{"h2", "http/1.1"}, GetCertificate: r.serverCertificate}
	for _, listener := range []net.Listener{
		r.listenOn(80),
		r.listenOn(8080),
		tls.NewListener(r.listenOn(443), config),
		tls.NewListener(r.listenOn(8443), config),
	} {
		server := &http.Server{Handler: recording, ErrorLog: log.New(io.Discard, "", 0)}
		go func() { _ = server.Serve(listener) }()
		r.t.Cleanup(func() { server.Close() })
	}
}

func (r *rig) serverCertificate(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	leaf, err := authority.Issue(r.serverAuthority, cmp.Or(r.certificateName, hello.ServerName))
	return &tls.Certificate{Certificate: [][]byte{leaf.Certificate}, PrivateKey: leaf.Key}, err
}

// connect returns the connection that a program in the sandbox gets when it dials HOST:PORT.
func (r *rig) connect(address string) *net.TCPConn {
	host, port, _ := net.SplitHostPort(address)
	target, _ := verdict.ParseTarget(host, uint16(must(net.LookupPort("tcp", port))))
	listener := listen(r.t)
	defer listener.Close()
	conn := must(net.DialTCP("tcp", nil, listener.Addr().(*net.TCPAddr)))
	// This does for one socket what PID 1 does for the sandbox with tcp_fin_timeout.
	check(r.t, must(conn.SyscallConn()).Control(func(fd uintptr) {
		check(r.t, unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_LINGER2, 1))
	}))
	accepted := must(listener.Accept())
	go func() {
		defer accepted.Close()
		r.serveTarget(stream.New(accepted), target)
	}()
	_ = conn.SetDeadline(time.Now().Add(testTimeout))
	r.t.Cleanup(func() { conn.Close() })
	return conn
}

// connectTLS offers HTTP/1 only.
func (r *rig) connectTLS(address, name string) *tls.Conn {
	config := &tls.Config{ServerName: name, RootCAs: r.clientRoots, InsecureSkipVerify: name == ""}
	return tls.Client(r.connect(address), config)
}

func (r *rig) client(http2 bool) *http.Client {
	return &http.Client{Timeout: testTimeout, Transport: &http.Transport{
		DialContext: func(_ context.Context, _, address string) (net.Conn, error) {
			return r.connect(address), nil
		},
		TLSClientConfig:    &tls.Config{RootCAs: r.clientRoots},
		ForceAttemptHTTP2:  http2,
		DisableCompression: true,
	}}
}

// eachVersion runs a test with a client of HTTP/1.1 and one of HTTP/2.
func eachVersion(t *testing.T, test func(t *testing.T, http2 bool)) {
	t.Run("http1", func(t *testing.T) { test(t, false) })
	t.Run("http2", func(t *testing.T) { test(t, true) })
}

// fetch returns the status and the body, or the error. The header is pairs of a name and a value.
func fetch(client *http.Client, method, url string, header ...string) string {
	request := must(http.NewRequest(method, url, nil))
	for pair := range slices.Chunk(header, 2) {
		request.Header.Add(pair[0], pair[1])
	}
	request.Host = request.Header.Get("Host")
	response, err := client.Do(request)
	if err != nil {
		return regexp.MustCompile(`:\d+`).ReplaceAllString(err.Error(), "") // a port could be mistaken for a status
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return fmt.Sprint(response.StatusCode, " ", string(body), " ", err)
}

func (r *rig) get(url string, header ...string) string {
	return fetch(r.client(true), http.MethodGet, url, header...)
}

// getInBackground starts a request. The function that it returns abandons the request.
func (r *rig) getInBackground(http2 bool, url string) context.CancelFunc {
	ctx, cancel := context.WithCancel(r.t.Context())
	request := must(http.NewRequestWithContext(ctx, http.MethodGet, url, nil))
	go func() {
		if response, err := r.client(http2).Do(request); err == nil {
			response.Body.Close()
		}
	}()
	return cancel
}

// result is the part of a response that remains after its body has been read.
type result struct {
	Header, Trailer http.Header
	ContentLength   int64
}

func roundTrip(t *testing.T, client *http.Client, request *http.Request) (result, string) {
	t.Helper()
	response, err := client.Do(request)
	check(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	check(t, err)
	return result{response.Header, response.Trailer, response.ContentLength}, string(body)
}

// talk sends text, half-closes the connection, and returns everything that comes back.
func talk(conn net.Conn, text string) string {
	go func() {
		_, _ = io.WriteString(conn, text)
		_ = stream.New(conn).CloseWrite()
	}()
	reply, err := io.ReadAll(conn)
	if err != nil {
		return string(reply) + err.Error()
	}
	return string(reply)
}

// exchangeLine sends a line and reads one.
func exchangeLine(conn net.Conn, line string) string {
	fmt.Fprintln(conn, line)
	reply, err := bufio.NewReader(conn).ReadString('\n')
	return fmt.Sprint(reply, err)
}

func (r *rig) logText() string { return string(must(os.ReadFile(filepath.Join(r.dir, "log")))) }

func (r *rig) entries() []record.Entry {
	entries, _ := record.ParseLog([]byte(r.logText()))
	return entries
}

func eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	deadline := time.Now().Add(testTimeout)
	for !condition() {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting for %s", what)
		}
		time.Sleep(5 * time.Millisecond)
	}
}

// receive waits for less than testTimeout, at which the test's clients give up and would cause events of their own.
func receive(t testing.TB, what string, events <-chan struct{}) {
	t.Helper()
	select {
	case <-events:
	case <-time.After(testTimeout / 2):
		t.Fatalf("timed out waiting for %s", what)
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func has(t testing.TB, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			t.Errorf("%q is missing from:\n%.2000s", want, got)
		}
	}
}

func lacks(t testing.TB, got string, unwanted ...string) {
	t.Helper()
	for _, text := range unwanted {
		if strings.Contains(got, text) {
			t.Errorf("%q is in:\n%.2000s", text, got)
		}
	}
}

func count[T any](t testing.TB, what string, list []T, want int) {
	t.Helper()
	if len(list) != want {
		t.Fatalf("%d %s, want %d: %.2000v", len(list), what, want, list)
	}
}
