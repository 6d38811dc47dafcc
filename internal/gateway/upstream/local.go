package upstream

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"

	"golang.org/x/sys/unix"
)

// IsLocal reports whether a packet to addr would be delivered to this host. It queries the routing table
// each time, because addresses change, and not every local address is assigned to an interface.
func IsLocal(addr netip.Addr) (bool, error) {
	kind, err := routeType(addr.Unmap())
	if err != nil {
		return false, fmt.Errorf("cannot tell whether %s is the host's own address: %w", addr, err)
	}
	return kind == unix.RTN_LOCAL || kind == unix.RTN_ANYCAST || kind == unix.RTN_BROADCAST, nil
}

func routeType(addr netip.Addr) (uint8, error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.NETLINK_ROUTE)
	if err != nil {
		return 0, err
	}
	defer unix.Close(fd)
	if _, err := unix.Write(fd, routeRequest(addr)); err != nil {
		return 0, err
	}
	// The kernel has already queued its reply. Only the start is needed, and the rest is discarded.
	var reply [unix.SizeofNlMsghdr + unix.SizeofRtMsg]byte
	n, err := unix.Read(fd, reply[:])
	if n < len(reply) {
		return 0, errors.Join(err, errors.New("no reply from netlink"))
	}
	const (
		messageTypeOffset = 4                       // nlmsg_type
		routeTypeOffset   = unix.SizeofNlMsghdr + 7 // rtm_type
	)
	if binary.NativeEndian.Uint16(reply[messageTypeOffset:]) != unix.RTM_NEWROUTE {
		code := int32(binary.NativeEndian.Uint32(reply[unix.SizeofNlMsghdr:]))
		return unix.RTN_UNREACHABLE, ignoreNoRoute(unix.Errno(-code))
	}
	return reply[routeTypeOffset], nil
}

// ignoreNoRoute returns nil for the errors that only mean that there is no route to the address.
func ignoreNoRoute(err unix.Errno) error {
	switch err {
	case unix.ENETUNREACH, unix.EHOSTUNREACH, unix.EACCES, unix.EINVAL, unix.EOPNOTSUPP, unix.EAFNOSUPPORT:
		return nil
	default:
		return err
	}
}

// routeRequest builds an RTM_GETROUTE message: an nlmsghdr, an rtmsg and the attribute RTA_DST.
func routeRequest(addr netip.Addr) []byte {
	family := byte(unix.AF_INET6)
	if addr.Is4() {
		family = unix.AF_INET
	}
	// The offsets of the rtmsg and the attribute.
	const (
		route     = unix.SizeofNlMsghdr
		attribute = route + unix.SizeofRtMsg
	)
	message := append(make([]byte, attribute+unix.SizeofRtAttr), addr.AsSlice()...)
	order := binary.NativeEndian
	order.PutUint32(message, uint32(len(message)))
	order.PutUint16(message[4:], unix.RTM_GETROUTE)
	order.PutUint16(message[6:], unix.NLM_F_REQUEST)
	message[route] = family
	message[route+1] = byte(addr.BitLen())
	order.PutUint16(message[attribute:], uint16(len(message)-attribute))
	order.PutUint16(message[attribute+2:], unix.RTA_DST)
	return message
}
