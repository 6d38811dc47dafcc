package sandbox

import (
	"errors"
	"net"
	"net/netip"
	"time"

	"golang.org/x/sys/unix"

	"sbx/internal/model/fail"
	"sbx/internal/proto/control"
	"sbx/internal/proto/launch"
	"sbx/internal/proto/wire"
)

const (
	gatewayPatience = 20 * time.Second
	dialPatience    = 5 * time.Second
)

// awaitTraffic returns at the first packet for the gateway, which it leaves in its queue, or when the command has run for the delay.
func (s *sandbox) awaitTraffic() {
	var polled []unix.PollFd
	for i, file := range s.sockets.Files {
		if s.sockets.About[i].Kind != control.Memory {
			polled = append(polled, unix.PollFd{Fd: int32(wire.Descriptor(file)), Events: unix.POLLIN})
		}
	}
	<-s.running
	for deadline := time.Now().Add(s.gatewayDelay); ; {
		if _, err := unix.Poll(polled, max(0, int(time.Until(deadline).Milliseconds()))); !errors.Is(err, unix.EINTR) {
			return
		}
	}
}

// awaitGateway starts the gateway before the command, so that a port in use stops the start.
func (s *sandbox) awaitGateway() *fail.Error {
	_ = s.keeper.Send(launch.Report{WantGateway: true})
	select {
	case failure := <-s.serving:
		return failure
	case <-time.After(gatewayPatience):
		return fail.New(fail.Failed, "the gateway did not start").WithHint("run `sbxctl doctor`")
	}
}

func (s *sandbox) serveGateway(client *wire.Conn) error {
	s.usedRelay.Store(true)
	if err := client.Send(control.Event{Sockets: s.sockets.About}, s.sockets.Files...); err != nil {
		return err
	}
	for {
		var order control.Order
		if client.Receive(&order) != nil {
			return nil //nolint:nilerr // the gateway has gone, and the next will ask again
		}
		select {
		case s.serving <- order.Failure:
		default:
		}
	}
}

func serveDial(client *wire.Conn, port uint16) (err error) {
	dialer := net.Dialer{Timeout: dialPatience, KeepAlive: -1}
	for _, addr := range []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()} {
		var conn net.Conn
		if conn, err = dialer.Dial("tcp", netip.AddrPortFrom(addr, port).String()); err == nil {
			return handOver(client, conn.(*net.TCPConn)) //nolint:forcetypeassert // it was dialled as TCP
		}
	}
	return err
}

func handOver(client *wire.Conn, conn *net.TCPConn) error {
	defer conn.Close()
	file, err := conn.File()
	if err != nil {
		return err
	}
	defer file.Close()
	return client.Send(control.Event{Started: true}, file)
}
