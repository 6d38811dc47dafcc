package bed

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"
)

// OwnAddress is the box's address on the link to the remote hosts.
const OwnAddress = "198.51.100.1"

// Host simulates another machine, in the box's network namespace "remote".
// To run a real server there, use `ip netns exec remote`.
type Host struct {
	Addr  string
	Names []string

	t testing.TB
}

var lastHost atomic.Uint32

// NewHost creates a host with a public IPv4 address, and gives it the names until the test ends.
func NewHost(t testing.TB, names ...string) *Host {
	t.Helper()
	return newHost(t, "203.0.113.%d", names)
}

// NewHost6 is NewHost with an IPv6 address.
func NewHost6(t testing.TB, names ...string) *Host {
	t.Helper()
	return newHost(t, "2001:db8:1::%d", names)
}

// NewPrivateHost is NewHost with an address in 10.99.0.0/24.
func NewPrivateHost(t testing.TB, names ...string) *Host {
	t.Helper()
	return newHost(t, "10.99.0.%d", names)
}

func newHost(t testing.TB, pattern string, names []string) *Host {
	t.Helper()
	h := &Host{Addr: fmt.Sprintf(pattern, 1+lastHost.Add(1)%250), Names: names, t: t}
	Resolve(t, h.Addr, names...)
	return h
}

var (
	hostsFile  sync.Mutex
	takenNames sync.Map
)

// Resolve puts names into /etc/hosts until the test ends. If another test has one of them, it waits for that test.
func Resolve(t testing.TB, address string, names ...string) {
	t.Helper()
	requireBox(t)
	for _, name := range slices.Sorted(slices.Values(names)) {
		Eventually(t, "another test to release the name "+name, func() bool {
			_, taken := takenNames.LoadOrStore(name, true)
			return !taken
		})
		t.Cleanup(func() { takenNames.Delete(name) })
	}
	hostsFile.Lock()
	defer hostsFile.Unlock()
	offset := appendLine(t, "/etc/hosts", address+" "+strings.Join(names, " "))
	t.Cleanup(func() {
		file, err := os.OpenFile("/etc/hosts", os.O_WRONLY, 0)
		Check(t, err)
		defer file.Close()
		_, err = file.WriteAt([]byte("#"), offset)
		Check(t, err)
	})
}

// At returns the host's address with a port.
func (h *Host) At(port int) string { return net.JoinHostPort(h.Addr, strconv.Itoa(port)) }

// Listen listens on a TCP port until the test ends.
func (h *Host) Listen(port int) net.Listener {
	h.t.Helper()
	var listener net.Listener
	Check(h.t, inRemote(func() (err error) {
		listener, err = net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.MustParseAddrPort(h.At(port))))
		return err
	}))
	h.t.Cleanup(func() { listener.Close() })
	return listener
}

// ListenUDP listens on a UDP port until the test ends.
func (h *Host) ListenUDP(port int) net.PacketConn {
	h.t.Helper()
	var conn net.PacketConn
	Check(h.t, inRemote(func() (err error) {
		conn, err = net.ListenPacket("udp", h.At(port))
		return err
	}))
	h.t.Cleanup(func() { conn.Close() })
	return conn
}

// Serve serves HTTP on port 80, and HTTPS with HTTP/2 on 443 under a certificate that the box trusts.
// A nil handler answers "hello from HOST".
func (h *Host) Serve(handler http.Handler) *Server {
	h.t.Helper()
	s := &Server{Host: h, handler: handler}
	certificate := Certificate(h.t, append([]string{h.Addr}, h.Names...)...)
	server := &http.Server{Handler: s, TLSConfig: &tls.Config{Certificates: []tls.Certificate{certificate}}}
	plain := h.Listen(80)
	secure := tls.NewListener(h.Listen(443), server.TLSConfig)
	server.TLSConfig.NextProtos = []string{"h2", "http/1.1"}
	go func() { _ = server.Serve(plain) }()
	go func() { _ = server.Serve(secure) }()
	h.t.Cleanup(func() { server.Close() })
	return s
}

// inRemote calls open in the remote namespace. Sockets that it creates stay there, whichever thread uses them.
func inRemote(open func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		err := enter("/run/netns/remote")
		if err == nil {
			err = open()
		}
		// Unlock the thread so that it does not exit: a child that it started earlier may have a parent-death signal.
		if enter("/proc/1/ns/net") == nil {
			runtime.UnlockOSThread()
		}
		done <- err
	}()
	return <-done
}

func enter(namespace string) error {
	file, err := os.Open(namespace)
	if err != nil {
		return err
	}
	defer file.Close()
	return unix.Setns(int(file.Fd()), unix.CLONE_NEWNET)
}
