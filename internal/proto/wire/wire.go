// Package wire carries messages and descriptors between sbx's processes.
//
// Messages are CBOR, because paths and arguments are arbitrary bytes that JSON would change. A reader skips
// fields that it does not know, so a sandbox that keeps running through an upgrade can talk to the new programs.
package wire

import (
	"fmt"
	"sync"

	"github.com/fxamacker/cbor/v2"
)

// MaxSize bounds one message.
const MaxSize = 16 << 20

// maxElements bounds the entries of all lists in one message together. An entry takes one byte in the message, but
// a whole struct in memory.
const maxElements = 1 << 19

var decoder = sync.OnceValue(func() cbor.DecMode {
	options := cbor.DecOptions{
		UTF8: cbor.UTF8DecodeInvalid, MaxArrayElements: 1 << 16, MaxMapPairs: 1 << 16,
		IndefLength: cbor.IndefLengthForbidden,
	}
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
func Unmarshal(data []byte, v any) error {
	if len(data) > maxElements {
		if err := decoder().Wellformed(data); err != nil {
			return err
		}
		if countElements(data) > maxElements {
			return fmt.Errorf("its lists have more than the limit of %d entries in all", maxElements)
		}
	}
	return decoder().Unmarshal(data, v)
}

// countElements adds up the lengths of the arrays in well-formed CBOR. See RFC 8949, section 3.
func countElements(data []byte) (count uint64) {
	const byteString, textString, array = 2, 3, 4
	const firstLongArgument = 24
	for len(data) > 0 {
		kind, argument := data[0]>>5, uint64(data[0]&0x1f)
		data = data[1:]
		if argument >= firstLongArgument {
			size := 1 << (argument - firstLongArgument)
			argument = 0
			for _, b := range data[:size] {
				argument = argument<<8 | uint64(b)
			}
			data = data[size:]
		}
		switch kind {
		case byteString, textString:
			data = data[argument:]
		case array:
			count += argument
		}
	}
	return count
}
