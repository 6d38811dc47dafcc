package busapi

import (
	"bytes"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"

	"github.com/godbus/dbus/v5"
	"golang.org/x/sys/unix"

	"sbx/internal/proto/wire"
)

// godbus never learns that a connection carries descriptors, because it would leak those that a stranger sent, and
// would take any number for one. They travel beside it, and a message has only indexes into its own.
//
// They stay bare numbers. Package os would poll one, which a FUSE server of the sender's could block for ever.

const (
	// maxPerCall is one for each standard stream.
	maxPerCall = 3
	// maxWaiting bounds the calls that have brought descriptors and are not finished.
	maxWaiting = 4096
)

// takesDescriptors gives the signature of each method whose handler calls Conn.Descriptors. godbus runs the handler
// for every such call, so none of the descriptors is left over.
var takesDescriptors = map[string]string{Name + ".Start": "sasa{sv}", Private + ".StartPlan": "s"}

// busSocket is a connection to the bus that passes descriptors. They belong to the message during which they are read.
type busSocket struct {
	*net.UnixConn
	control  []byte
	incoming []int
	// outgoing goes with the next write.
	outgoing atomic.Pointer[[]int]
	// held has the descriptors of each call, by its callID, until the handler takes them.
	held    sync.Map
	waiting atomic.Int32
}

type callID struct {
	sender any
	serial uint32
}

func idOf(call *dbus.Message) callID {
	return callID{call.Headers[dbus.FieldSender].Value(), call.Serial()}
}

func (s *busSocket) Read(p []byte) (int, error) {
	n, size, _, _, err := s.ReadMsgUnix(p, s.control)
	s.incoming = append(s.incoming, wire.ParseRights(s.control[:size])...)
	return max(n, 0), err
}

func (s *busSocket) Write(p []byte) (n int, err error) {
	if fds := s.outgoing.Swap(nil); fds != nil && len(*fds) > 0 {
		if n, _, err = s.WriteMsgUnix(p, unix.UnixRights(*fds...), nil); err != nil || n == len(p) {
			return n, err
		}
	}
	if string(p) == begin {
		if err := s.negotiate(); err != nil {
			return 0, err
		}
	}
	rest, err := s.UnixConn.Write(p[n:])
	return n + rest, err
}

// negotiate comes at the end of the authentication, when nothing else is reading.
func (s *busSocket) negotiate() error {
	if _, err := io.WriteString(s.UnixConn, "NEGOTIATE_UNIX_FD\r\n"); err != nil {
		return err
	}
	reply := make([]byte, 256)
	n, err := io.ReadAtLeast(s.UnixConn, reply, len("ERROR\r\n"))
	if err == nil && !bytes.Equal(reply[:n], []byte("AGREE_UNIX_FD\r\n")) {
		err = errors.New("it does not pass descriptors")
	}
	return err
}

// sort keeps the descriptors that came with a message for its handler, or closes them.
func (s *busSocket) sort(message []byte) {
	fds := s.incoming
	if len(fds) == 0 {
		return
	}
	s.incoming = nil
	if call := decode(message); len(fds) <= maxPerCall && wantsDescriptors(call) && s.waiting.Load() < maxWaiting {
		if _, repeated := s.held.LoadOrStore(idOf(call), fds); !repeated {
			s.waiting.Add(1)
			return
		}
	}
	go closeAll(fds) // a FUSE server can delay even that
}

func wantsDescriptors(call *dbus.Message) bool {
	if call == nil || call.Type != dbus.TypeMethodCall {
		return false
	}
	in, _ := call.Headers[dbus.FieldInterface].Value().(string)
	member, _ := call.Headers[dbus.FieldMember].Value().(string)
	signature, _ := call.Headers[dbus.FieldSignature].Value().(dbus.Signature)
	wanted, takes := takesDescriptors[in+"."+member]
	return takes && signature.String() == wanted && call.Headers[dbus.FieldPath].Value() == dbus.ObjectPath(Path)
}

func closeAll(fds []int) {
	for _, fd := range fds {
		unix.Close(fd)
	}
}

// Descriptors returns those that came with a call, and the function that closes them.
func (c *Conn) Descriptors(call *dbus.Message) (fds []int, release func(), err error) {
	held, _ := c.socket.held.LoadAndDelete(idOf(call))
	fds, found := held.([]int)
	release = func() {
		closeAll(fds)
		if found {
			c.socket.waiting.Add(-1)
		}
	}
	if sent, _ := call.Headers[dbus.FieldUnixFDs].Value().(uint32); int(sent) != len(fds) {
		err = errors.New("cannot take the descriptors: there are more than three, or sbxd has too many")
	}
	return fds, release, err
}

// CallWith calls a method of Private with a string and descriptors, if any. If there are, no other call may be
// made meanwhile.
func (c *Conn) CallWith(method, argument string, fds []int) error {
	c.socket.outgoing.Store(&fds)
	call := c.Send(&dbus.Message{
		Type: dbus.TypeMethodCall, Body: []any{argument},
		Headers: map[dbus.HeaderField]dbus.Variant{
			dbus.FieldDestination: dbus.MakeVariant(Name),
			dbus.FieldPath:        dbus.MakeVariant(dbus.ObjectPath(Path)),
			dbus.FieldInterface:   dbus.MakeVariant(Private),
			dbus.FieldMember:      dbus.MakeVariant(method),
			dbus.FieldSignature:   dbus.MakeVariant(dbus.SignatureOf(argument)),
			dbus.FieldUnixFDs:     dbus.MakeVariant(uint32(len(fds))),
		},
	}, nil)
	return (<-call.Done).Err
}
