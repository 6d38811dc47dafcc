package busapi

import (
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
	// begin is the client's last line of the authentication.
	begin = "BEGIN\r\n"
)

// messageFilter drops the calls and signals that godbus cannot decode. The bus forwards such messages from
// any user, for example a dict with boolean keys, and godbus would close the connection.
//
// It never reads beyond the end of a message, so that descriptors cannot be taken for those of another.
type messageFilter struct {
	io.ReadWriteCloser
	// each is shown every message, as soon as it has been read.
	each    func(message []byte)
	pending []byte
	// began says that the authentication is over.
	began bool
}

func (s *messageFilter) Write(p []byte) (int, error) {
	if string(p) == begin {
		s.began = true
	}
	return s.ReadWriteCloser.Write(p)
}

func (s *messageFilter) Read(p []byte) (n int, err error) {
	if !s.began {
		return s.ReadWriteCloser.Read(p)
	}
	for len(s.pending) == 0 {
		if s.pending, err = s.next(); err != nil {
			return 0, err
		}
	}
	n = copy(p, s.pending)
	s.pending = s.pending[n:]
	return n, nil
}

// next returns a message, or nothing for one that is dropped. It trusts the lengths, which the bus has checked.
func (s *messageFilter) next() ([]byte, error) {
	fixed := make([]byte, fixedHeader)
	if _, err := io.ReadFull(s.ReadWriteCloser, fixed); err != nil {
		return nil, err
	}
	var order binary.ByteOrder = binary.LittleEndian
	if fixed[0] == 'B' {
		order = binary.BigEndian
	}
	header := (fixedHeader + int(order.Uint32(fixed[12:])) + 7) &^ 7
	message := make([]byte, header+int(order.Uint32(fixed[4:])))
	if _, err := io.ReadFull(s.ReadWriteCloser, message[copy(message, fixed):]); err != nil {
		return nil, err
	}
	s.each(message)
	unsolicited := dbus.Type(message[1]) == dbus.TypeMethodCall || dbus.Type(message[1]) == dbus.TypeSignal
	if unsolicited && !isPlain(message[:header]) && decode(message) == nil {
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

// decode returns nil if godbus cannot decode the message.
func decode(message []byte) *dbus.Message {
	defer func() { _ = recover() }() // godbus does not recover the panics of package reflect
	if decoded, err := dbus.DecodeMessage(bytes.NewReader(message)); err == nil {
		return decoded
	}
	return nil
}
