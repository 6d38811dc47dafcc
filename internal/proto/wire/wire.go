// Package wire carries messages and descriptors between sbx's processes.
//
// Messages are CBOR, because paths and arguments are arbitrary bytes that JSON would change. A reader skips
// fields that it does not know, so a sandbox that keeps running through an upgrade can talk to the new programs.
package wire

import (
	"sync"

	"github.com/fxamacker/cbor/v2"
)

// MaxSize bounds one message.
const MaxSize = 16 << 20

var decoder = sync.OnceValue(func() cbor.DecMode {
	options := cbor.DecOptions{UTF8: cbor.UTF8DecodeInvalid, MaxArrayElements: 1 << 16, MaxMapPairs: 1 << 16}
	mode, err := options.DecMode()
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

// Marshal encodes a message.
func Marshal(v any) ([]byte, error) { return encoder().Marshal(v) }

// Unmarshal decodes a message into v.
func Unmarshal(data []byte, v any) error { return decoder().Unmarshal(data, v) }
