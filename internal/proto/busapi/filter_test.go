package busapi

import (
	"bytes"
	"encoding/binary"
	"io"
	"slices"
	"testing"

	"github.com/godbus/dbus/v5"
)

type recorded struct {
	io.Reader
	io.WriteCloser
}

func encodeCall(t *testing.T, order binary.ByteOrder, body ...any) []byte {
	t.Helper()
	call := dbus.Message{Type: dbus.TypeMethodCall, Body: body, Headers: map[dbus.HeaderField]dbus.Variant{
		dbus.FieldPath:      dbus.MakeVariant(dbus.ObjectPath(Path)),
		dbus.FieldMember:    dbus.MakeVariant("Get"),
		dbus.FieldSignature: dbus.MakeVariant(dbus.SignatureOf(body...)),
	}}
	var out bytes.Buffer
	if err := call.EncodeTo(&out, order); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func TestOnlyWhatCannotBeDecodedIsDropped(t *testing.T) {
	for _, order := range []binary.ByteOrder{binary.LittleEndian, binary.BigEndian} {
		dict := map[uint32]string{1: "x"}
		for _, value := range []any{dict, dbus.MakeVariant(dict)} {
			good := encodeCall(t, order, value)
			bad := bytes.Replace(good, []byte("a{us}"), []byte("a{bs}"), 1)
			if decode(bad) != nil {
				t.Fatal("godbus takes boolean keys now, so this test needs another message")
			}
			plain := encodeCall(t, order, "id", make([]byte, 10000))
			stream := recorded{Reader: bytes.NewReader(slices.Concat(bad, good, bad, plain))}
			got, err := io.ReadAll(&messageFilter{ReadWriteCloser: stream, each: func([]byte) {}, began: true})
			if want := slices.Concat(good, plain); err != nil || !bytes.Equal(got, want) {
				t.Errorf("%v, %T: got %d bytes and %v, want %d", order, value, len(got), err, len(want))
			}
		}
	}
}
