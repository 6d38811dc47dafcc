package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"sync"

	"golang.org/x/sys/unix"
)

const maxFiles = 253 // the kernel's SCM_MAX_FD

// Conn is a unix stream of messages, each preceded by its length in four bytes.
// Send may be called from several goroutines, Receive from one.
type Conn struct {
	*net.UnixConn
	sending sync.Mutex
}

// Dial connects to the socket at path, which may be too long for a socket address.
func Dial(path string) (*Conn, error) {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &os.PathError{Op: "connect", Path: path, Err: err}
	}
	defer unix.Close(fd)
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: fmt.Sprintf("/proc/self/fd/%d", fd)})
	if errno, ok := errors.AsType[unix.Errno](err); ok {
		err = &os.PathError{Op: "connect", Path: path, Err: errno}
	}
	if err != nil {
		return nil, err
	}
	return &Conn{UnixConn: conn}, nil
}

// FromFile takes over a connected socket, and closes the file.
func FromFile(file *os.File) (*Conn, error) {
	defer file.Close()
	conn, err := net.FileConn(file)
	if err != nil {
		return nil, err
	}
	stream, ok := conn.(*net.UnixConn)
	if !ok {
		conn.Close()
		return nil, errors.New("not a unix socket")
	}
	return &Conn{UnixConn: stream}, nil
}

// FromStdin takes over the socket on standard input, and puts /dev/null in its place.
func FromStdin() (*Conn, error) {
	conn, err := FromFile(os.Stdin)
	if err != nil {
		return nil, fmt.Errorf("standard input is not a socket: %w", err)
	}
	// Descriptor 0 is free now, and must not go to a file that matters.
	_, err = unix.Open(os.DevNull, unix.O_RDONLY, 0)
	return conn, err
}

// Pair returns a connection, and its other end as a file for a child process.
func Pair() (*Conn, *os.File, error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot make a socket pair: %w", err)
	}
	theirs := os.NewFile(uintptr(fds[1]), "socket")
	ours, err := FromFile(os.NewFile(uintptr(fds[0]), "socket"))
	if err != nil {
		theirs.Close()
		return nil, nil, err
	}
	return ours, theirs, nil
}

// Send writes one message, with copies of the files. The caller keeps the files.
func (c *Conn) Send(message any, files ...*os.File) error {
	defer runtime.KeepAlive(files)
	return c.SendDescriptors(message, Descriptors(files)...)
}

// Descriptors returns the Descriptor of each file.
func Descriptors(files []*os.File) []int {
	fds := make([]int, len(files))
	for i, file := range files {
		fds[i] = Descriptor(file)
	}
	return fds
}

// SendDescriptors is Send for bare descriptors.
func (c *Conn) SendDescriptors(message any, fds ...int) error {
	body, err := Marshal(message)
	if err != nil {
		return err
	}
	if len(body) > MaxSize {
		return fmt.Errorf("%w of %d MiB", ErrTooLarge, MaxSize>>20)
	}
	frame := append(binary.BigEndian.AppendUint32(make([]byte, 0, 4+len(body)), uint32(len(body))), body...)
	var rights []byte
	if len(fds) > 0 {
		rights = unix.UnixRights(fds...)
	}
	c.sending.Lock()
	defer c.sending.Unlock()
	sent, _, err := c.WriteMsgUnix(frame, rights, nil)
	if err == nil && sent < len(frame) {
		_, err = c.Write(frame[sent:])
	}
	return err
}

// Descriptor is like file.Fd, but never changes whether the file blocks. It is -1 for a closed file.
func Descriptor(file *os.File) int {
	fd := -1
	if raw, err := file.SyscallConn(); err == nil {
		_ = raw.Control(func(held uintptr) { fd = int(held) })
	}
	return fd
}

// Receive reads one message, and never accepts a descriptor. Even closing one could block for as long as the
// sender likes, if it is of a file on their own FUSE server.
func (c *Conn) Receive(message any) error { return c.ReceiveAtMost(message, MaxSize) }

// ReceiveAtMost is Receive with another limit on the size.
func (c *Conn) ReceiveAtMost(message any, limit int) error {
	var header [4]byte
	n, err := c.Read(header[:])
	if err != nil {
		return err
	}
	return c.readRest(header, n, message, limit)
}

// ReceiveFiles reads one message. The caller must close the files that came with it.
func (c *Conn) ReceiveFiles(message any) ([]*os.File, error) {
	var header [4]byte
	control := RightsBuffer()
	n, controlSize, _, _, err := c.ReadMsgUnix(header[:], control)
	if errors.Is(err, io.EOF) || (err == nil && n == 0) {
		return nil, io.EOF
	} else if err != nil {
		return nil, err
	}
	var files []*os.File
	for _, fd := range ParseRights(control[:controlSize]) {
		files = append(files, os.NewFile(uintptr(fd), "received"))
	}
	if err := c.readRest(header, n, message, MaxSize); err != nil {
		CloseAll(files)
		return nil, err
	}
	return files, nil
}

// readRest uses plain reads, for which the kernel drops any descriptors.
func (c *Conn) readRest(header [4]byte, have int, message any, limit int) error {
	if _, err := io.ReadFull(c, header[have:]); err != nil {
		return io.ErrUnexpectedEOF
	}
	size := int(binary.BigEndian.Uint32(header[:]))
	if size > limit {
		return fmt.Errorf("%w of %d MiB", ErrTooLarge, limit>>20)
	}
	body := make([]byte, size)
	if _, err := io.ReadFull(c, body); err != nil {
		return io.ErrUnexpectedEOF
	}
	return Unmarshal(body, message)
}

// ErrTooLarge is the error for a message that is too large to send or to receive.
var ErrTooLarge = errors.New("the message is over the size limit")

// RightsBuffer has room for all the descriptors that one read can bring.
func RightsBuffer() []byte { return make([]byte, unix.CmsgSpace(4*maxFiles)) }

// ParseRights returns the descriptors that a read has left in a RightsBuffer.
func ParseRights(control []byte) (all []int) {
	messages, _ := unix.ParseSocketControlMessage(control)
	for _, message := range messages {
		fds, _ := unix.ParseUnixRights(&message)
		all = append(all, fds...)
	}
	return all
}

// CloseAll closes the files.
func CloseAll(files []*os.File) {
	for _, file := range files {
		file.Close()
	}
}

// Peer returns the credentials of the other end at the time when the connection was made.
func (c *Conn) Peer() (*unix.Ucred, error) {
	raw, err := c.SyscallConn()
	if err != nil {
		return nil, err
	}
	var peer *unix.Ucred
	controlErr := raw.Control(func(fd uintptr) {
		peer, err = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED)
	})
	return peer, errors.Join(controlErr, err)
}
