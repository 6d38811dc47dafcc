package stream

import (
	"net"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const goneInterval = 250 * time.Millisecond

// goneProbes is for a peer that has closed its side. The count is high, because only a reset is of interest.
var goneProbes = net.KeepAliveConfig{Enable: true, Idle: time.Second, Interval: time.Second, Count: 120}

// WhenGone calls gone once the peer no longer has its socket, unless stop is called first. It consumes no data,
// and does nothing on a connection that is not TCP. A connection on which both sides have finished counts too.
//
// A peer that has left and one that has only finished sending, as socat and ncat do, both send a FIN. But the
// kernel forgets a closed socket after net.ipv4.tcp_fin_timeout, which PID 1 shortens, and from then on it answers
// a keepalive probe with a reset.
func (c *Conn) WhenGone(gone func()) (stop func()) {
	var stopped atomic.Bool
	var probing bool
	var check func()
	check = func() {
		tcp, ok := c.Conn.(*net.TCPConn)
		if !ok {
			return
		}
		state := stateOf(tcp)
		switch {
		case stopped.Load():
			return
		case state == unix.BPF_TCP_CLOSE:
			gone()
			return
		case state == unix.BPF_TCP_CLOSE_WAIT && !probing:
			probing = true
			_ = tcp.SetKeepAliveConfig(goneProbes)
		}
		time.AfterFunc(goneInterval, check)
	}
	first := time.AfterFunc(goneInterval, check)
	return func() {
		stopped.Store(true)
		first.Stop()
	}
}

// stateOf returns one of the kernel's TCP states, which package unix has only under their BPF names.
func stateOf(conn *net.TCPConn) uint8 {
	state := uint8(unix.BPF_TCP_CLOSE)
	control(conn, func(fd int) {
		if info, err := unix.GetsockoptTCPInfo(fd, unix.IPPROTO_TCP, unix.TCP_INFO); err == nil {
			state = info.State
		}
	})
	return state
}

// HasOneWayData reports whether the socket holds unread data of an unknown protocol. Its sender may expect no
// answer, as with `echo text > /dev/tcp/HOST/PORT`, so the data must be delivered even if the sender has left.
func (c *Conn) HasOneWayData() bool {
	data := make([]byte, initialBuffer)
	n := 0
	if tcp, ok := c.Conn.(*net.TCPConn); ok {
		control(tcp, func(fd int) { n, _, _ = unix.Recvfrom(fd, data, unix.MSG_PEEK|unix.MSG_DONTWAIT) })
	}
	return n > 0 && sniff(data[:n]) == Other
}

// control calls use with the connection's descriptor, unless the connection is closed.
func control(conn *net.TCPConn, use func(fd int)) {
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { use(int(fd)) })
	}
}
