package busapi

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"

	"github.com/godbus/dbus/v5"
)

const (
	// fixedHeader is the start of a message: its byte order, type, and the lengths of its body and fields.
	fixedHeader = 16
	// signatureField opens the field that holds the body's signature, after a byte for its length.
	signatureField = "\x08\x01g\x00"
)

// messageFilter drops the calls and signals that godbus cannot decode. The bus forwards such messages from
// any user, for example a dict with boolean keys, and godbus would close the connection.
type messageFilter struct {
	io.WriteCloser
	bus     *bufio.Reader
	pending []byte
}

func newMessageFilter(stream io.ReadWriteCloser) *messageFilter {
	return &messageFilter{WriteCloser: stream, bus: bufio.NewReader(stream)}
}

func (s *messageFilter) Read(p []byte) (n int, err error) {
	for len(s.pending) == 0 {
		if s.pending, err = s.next(); err != nil {
			return 0, err
		}
	}
	n = copy(p, s.pending)
	s.pending = s.pending[n:]
	return n, nil
}

// next returns a message, nothing for one that is dropped, or a line of the authentication.
func (s *messageFilter) next() ([]byte, error) {
	first, err := s.bus.Peek(1)
	switch {
	case err != nil:
		return nil, err
	case first[0] == 'l':
		return s.message(binary.LittleEndian)
	case first[0] == 'B':
		return s.message(binary.BigEndian)
	}
	return s.bus.ReadBytes('\n')
}

// message trusts the lengths, which the bus has checked.
func (s *messageFilter) message(order binary.ByteOrder) ([]byte, error) {
	fixed, err := s.bus.Peek(fixedHeader)
	if err != nil {
		return nil, err
	}
	header := (fixedHeader + int(order.Uint32(fixed[12:])) + 7) &^ 7
	message := make([]byte, header+int(order.Uint32(fixed[4:])))
	if _, err := io.ReadFull(s.bus, message); err != nil {
		return nil, err
	}
	unsolicited := dbus.Type(message[1]) == dbus.TypeMethodCall || dbus.Type(message[1]) == dbus.TypeSignal
	if unsolicited && !isPlain(message[:header]) && !decodes(message) {
		return nil, nil
	}
	return message, nil
}

// isPlain reports whether the body has only numbers, strings and arrays of them, which godbus always decodes.
func isPlain(header []byte) bool {
	for at := fixedHeader; at < len(header); at += 8 {
		if field, found := bytes.CutPrefix(header[at:], []byte(signatureField)); found && len(field) > 0 {
			signature, _, _ := bytes.Cut(field[1:], []byte{0})
			return len(bytes.Trim(signature, "abqsuxy")) == 0
		}
	}
	return true
}

func decodes(message []byte) (ok bool) {
	defer func() { _ = recover() }() // godbus does not recover the panics of package reflect
	_, err := dbus.DecodeMessage(bytes.NewReader(message))
	return err == nil
}
