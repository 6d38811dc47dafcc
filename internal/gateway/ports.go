package gateway

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"sbx/internal/gateway/stream"
	"sbx/internal/gateway/upstream"
	"sbx/internal/gateway/verdict"
	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/proto/control"
	"sbx/internal/proto/wire"
)

// passage is a fixed way between the sandbox and the host.
type passage struct {
	kind, attribute string
	host            string
	port            uint16
	listed          func(*plan.Network) bool
	dial            func() (net.Conn, error)
}

func loopbacks() []netip.Addr {
	return []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}
}

func (g *gateway) relay(client *stream.Conn, way passage) {
	stays := func(p *verdict.Policy) bool {
		listed := way.listed(&p.Rules.Network)
		if !listed {
			g.book.Record(decision(way.kind, way.host, way.port, verdict.Deny("not in "+way.attribute), nil))
		}
		return listed
	}
	if !stays(g.rules.current()) {
		client.Abort()
		return
	}
	server, err := way.dial()
	g.book.Record(decision(way.kind, way.host, way.port, verdict.Allow(way.attribute), err))
	if err != nil {
		client.Abort()
		return
	}
	defer server.Close()
	defer g.open.add(client, stays)()
	stream.Join(client, stream.New(server))
}

func hostPort(port uint16) passage {
	return passage{
		kind: kindHostPort, attribute: "host_ports", host: "localhost", port: port,
		listed: func(n *plan.Network) bool { return slices.Contains(n.HostPorts, port) },
		dial:   func() (net.Conn, error) { return upstream.Dial(context.Background(), loopbacks(), port) },
	}
}

func hostSocket(path string) passage {
	return passage{
		kind: kindHostSocket, attribute: "host_sockets", host: path,
		listed: func(n *plan.Network) bool {
			return slices.ContainsFunc(n.HostSockets, func(s plan.HostSocket) bool { return s.Source == path })
		},
		dial: func() (net.Conn, error) { return dialSocket(path) },
	}
}

// dialSocket follows no symlink: the path was checked as text, and the sandbox may be able to write near it.
func dialSocket(path string) (net.Conn, error) {
	fd, err := unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: path, Err: err}
	}
	defer unix.Close(fd)
	conn, err := net.Dial("unix", fmt.Sprintf("/proc/self/fd/%d", fd))
	if errno, ok := errors.AsType[unix.Errno](err); ok {
		return nil, &os.PathError{Op: "connect", Path: path, Err: errno}
	}
	return conn, err
}

// publish listens on the host's loopback, and on nothing else.
func (g *gateway) publish(ports []uint16) error {
	for _, port := range slices.Compact(slices.Sorted(slices.Values(ports))) {
		way := passage{
			kind: kindPublish, attribute: "publish", host: "localhost", port: port,
			listed: func(n *plan.Network) bool { return slices.Contains(n.Publish, port) },
			dial:   func() (net.Conn, error) { return g.dialInside(port) },
		}
		for _, addr := range loopbacks() {
			listener, err := listenPatiently(netip.AddrPortFrom(addr, port))
			switch {
			case err == nil:
				go serve(listener, maxRelayed, func(c *stream.Conn) { g.relay(c, way) })
			case addr.Is6() && (errors.Is(err, unix.EADDRNOTAVAIL) || errors.Is(err, unix.EAFNOSUPPORT)):
			default:
				return cannotPublish(port, err)
			}
		}
	}
	return nil
}

// listenPatiently waits a moment for a port in use, since the gateway of a run that has just ended may still hold it.
func listenPatiently(address netip.AddrPort) (*net.TCPListener, error) {
	for tries := 20; ; tries-- {
		listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(address))
		if !errors.Is(err, unix.EADDRINUSE) || tries == 0 {
			return listener, err
		}
		time.Sleep(50 * time.Millisecond)
	}
}

func cannotPublish(port uint16, err error) error {
	switch {
	case errors.Is(err, unix.EADDRINUSE):
		return fail.New(fail.Failed, "cannot publish port %d: it is in use on the host", port).
			WithHint("publish another port, or see what holds it with `ss -ltnp sport = :%d`", port)
	case errors.Is(err, unix.EACCES):
		return fail.New(fail.Failed, "cannot publish port %d: only root may listen on it", port).WithHint("use a port from 1024 up")
	}
	return fmt.Errorf("cannot publish port %d: %w", port, err)
}

// dialInside has sbx-init connect to a port on the sandbox's loopback.
func (g *gateway) dialInside(port uint16) (net.Conn, error) {
	conn, err := wire.Dial(g.control)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	_, files, err := request(conn, control.Request{Dial: port})
	if err != nil {
		return nil, err
	}
	defer wire.CloseAll(files)
	if len(files) != 1 {
		return nil, errors.New("the sandbox sent no connection")
	}
	return net.FileConn(files[0])
}
