package sandbox

import (
	"net"
	"net/netip"
	"time"

	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/proto/control"
	"sbx/internal/proto/wire"
)

const (
	gatewayTimeout = 20 * time.Second
	dialTimeout    = 5 * time.Second
)

// awaitPublishedPorts waits until the gateway listens on the host, so that a port in use stops the start.
// Nothing else has to wait for the gateway: connections from inside queue up on its sockets.
func (s *sandbox) awaitPublishedPorts() error {
	if len(s.plan.Network.Publish) == 0 || s.plan.Network.Mode == plan.ModeHost {
		return nil
	}
	select {
	case failure := <-s.serving:
		if failure != nil {
			return failure
		}
		return nil
	case <-time.After(gatewayTimeout):
		return fail.New(fail.Failed, "the gateway did not start").
			WithHint("run `sbxctl doctor`").WithCode(fail.InitDied)
	}
}

func (s *sandbox) serveGateway(client *wire.Conn) error {
	s.usedGateway.Store(true)
	if err := client.Send(control.Event{Sockets: s.sockets.About}, s.sockets.Files...); err != nil {
		return err
	}
	for {
		var update control.Update
		if client.Receive(&update) != nil {
			return nil //nolint:nilerr // the gateway has exited, and the next one will ask again
		}
		select {
		case s.serving <- update.Failure:
		default:
		}
	}
}

func serveDial(client *wire.Conn, port uint16) (err error) {
	dialer := net.Dialer{Timeout: dialTimeout, KeepAlive: -1}
	for _, addr := range []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()} {
		var conn net.Conn
		conn, err = dialer.Dial("tcp", netip.AddrPortFrom(addr, port).String())
		if err == nil {
			return sendConnection(client, conn.(*net.TCPConn))
		}
	}
	return err
}

func sendConnection(client *wire.Conn, conn *net.TCPConn) error {
	defer conn.Close()
	file, err := conn.File()
	if err != nil {
		return err
	}
	defer file.Close()
	return client.Send(control.Event{Started: true}, file)
}
