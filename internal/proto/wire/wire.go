// Package wire carries messages and descriptors between sbx's processes.
//
// Messages are CBOR, since paths and arguments are bytes that JSON would
// change. A reader skips fields that it does not know, so the programs of two
// releases can talk while a sandbox outlives an upgrade.
package wire

import (
	"sync"

	"github.com/fxamacker/cbor/v2"
)

// MaxSize bounds one message.
const MaxSize = 16 << 20

var decoder = sync.OnceValue(func() cbor.DecMode {
	mode, err := cbor.DecOptions{UTF8: cbor.UTF8DecodeInvalid, MaxArrayElements: 1 << 16, MaxMapPairs: 1 << 16}.DecMode()
	if err != nil {
		panic(err) // the options are constant
	}
	return mode
})

var encoder = sync.OnceValue(func() cbor.EncMode {
	mode, err := cbor.EncOptions{Time: cbor.TimeRFC3339Nano}.EncMode()
	if err != nil {
		panic(err)
	}
	return mode
})

// Raw is a message as it travels. It can be passed on without being encoded again.
type Raw = cbor.RawMessage

// Marshal encodes a message.
func Marshal(v any) ([]byte, error) { return encoder().Marshal(v) }

// Unmarshal decodes a message into v.
func Unmarshal(data []byte, v any) error { return decoder().Unmarshal(data, v) }
