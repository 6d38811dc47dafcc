package git

import (
	"bytes"
	"compress/zlib"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"strings"
	"time"

	"sbx/internal/workspace/safefs"
)

// This file follows gitformat-reftable, which git ships as Documentation/technical/reftable.

// TablesList names a git folder's reftables, oldest first. Later tables override earlier ones.
const TablesList = "reftable/tables.list"

// The types of a ref record.
const (
	recordDeleted = iota
	recordObject
	recordPeeled
	recordSymbolic
)

const (
	tableHeaderSize = 24 // version 2 adds the name of the hash
	tableFooterSize = 44 // after a copy of the header
	maxBlockSize    = 1<<24 - 1
)

var errReftable = errors.New("not a git reftable")

func tableNames(files Files) (names []string, err error) {
	list, err := files.Read(TablesList)
	if err != nil && !safefs.Missing(err) {
		return nil, err
	}
	for name := range strings.FieldsSeq(string(list)) {
		if strings.Contains(name, "/") || name[0] == '.' {
			return nil, fmt.Errorf("cannot read %s: %w", TablesList, errReftable)
		}
		names = append(names, "reftable/"+name)
	}
	return names, nil
}

func readReftables(files Files, base Refs) (Refs, error) {
	names, err := tableNames(files)
	if err != nil {
		return nil, err
	}
	refs := Refs{}
	for _, name := range names {
		data, err := files.Read(name)
		if safefs.Missing(err) && base != nil {
			refs = maps.Clone(base)
			continue
		} else if err == nil {
			err = readTable(data, refs)
		}
		if err != nil {
			return nil, fmt.Errorf("cannot read %s: %s", name, err.Error()) // never safefs.Missing: refs are there
		}
	}
	return refs, nil
}

// tableHeader returns a table's header, and the length of its object names.
func tableHeader(data []byte) (header []byte, hashSize int, err error) {
	switch {
	case len(data) < 2*tableHeaderSize+tableFooterSize || string(data[:4]) != "REFT":
		return nil, 0, errReftable
	case data[4] == 1:
		return data[:tableHeaderSize], sha1.Size, nil
	case data[4] == 2 && string(data[24:28]) == "sha1":
		return data[:tableHeaderSize+4], sha1.Size, nil
	case data[4] == 2 && string(data[24:28]) == "s256":
		return data[:tableHeaderSize+4], sha256.Size, nil
	}
	return nil, 0, fmt.Errorf("%w: reftable version %d", ErrUnknownFormat, data[4])
}

// readTable applies a table's ref blocks, which come first, to refs.
func readTable(data []byte, refs Refs) error {
	header, hashSize, err := tableHeader(data)
	if err != nil {
		return err
	}
	// The first block's length includes the file's header.
	for start, at := 0, len(header); at+4 < len(data) && data[at] == 'r'; start = at {
		end := start + int(binary.BigEndian.Uint32(data[at:])&maxBlockSize)
		if end < at+6 || end > len(data) {
			return errReftable
		}
		restarts := end - 2 - 3*int(binary.BigEndian.Uint16(data[end-2:]))
		if restarts < at+4 {
			return errReftable
		}
		if err := readRecords(&cursor{data: data[at+4 : restarts]}, hashSize, refs); err != nil {
			return err
		}
		at = len(data) - len(bytes.TrimLeft(data[end:], "\x00"))
	}
	return nil
}

func readRecords(c *cursor, hashSize int, refs Refs) error {
	var name string
	for len(c.data) > 0 {
		shared, sizeAndType := c.varint(), c.varint()
		if shared > uint64(min(len(name), maxPath)) {
			return errReftable
		}
		name = name[:shared] + string(c.take(sizeAndType>>3))
		c.varint() // when it was updated
		var value string
		switch sizeAndType & 7 {
		case recordDeleted:
		case recordObject:
			value = hex.EncodeToString(c.take(uint64(hashSize)))
		case recordPeeled:
			value = hex.EncodeToString(c.take(uint64(hashSize)))
			c.take(uint64(hashSize))
		case recordSymbolic:
			value = Symbolic + string(c.take(c.varint()))
		default:
			return errReftable
		}
		if c.overrun {
			return errReftable
		}
		refs.set(name, value)
	}
	return nil
}

type cursor struct {
	data    []byte
	overrun bool
}

func (c *cursor) take(size uint64) (taken []byte) {
	if size > uint64(len(c.data)) {
		c.data, c.overrun = nil, true
		return nil
	}
	taken, c.data = c.data[:size], c.data[size:]
	return taken
}

func (c *cursor) varint() (n uint64) {
	for next := c.take(1); next != nil; next = c.take(1) {
		n |= uint64(next[0] & 0x7f)
		if next[0] < 0x80 {
			break
		}
		n = (n + 1) << 7
	}
	return n
}

func appendVarint(data []byte, n int) []byte {
	encoded := []byte{byte(n & 0x7f)}
	for n >>= 7; n > 0; n >>= 7 {
		n--
		encoded = append([]byte{byte(n) | 0x80}, encoded...)
	}
	return append(data, encoded...)
}

func appendString(data []byte, s string) []byte { return append(appendVarint(data, len(s)), s...) }

// appendKey starts a record that shares no prefix with the one before it.
func appendKey(data []byte, key string, kind int) []byte {
	return append(appendVarint(append(data, 0), len(key)<<3|kind), key...)
}

// block returns a block that follows offset bytes of header. Its only restart point is its first record.
func block(kind byte, offset int, records []byte) []byte {
	data := binary.BigEndian.AppendUint32(nil, uint32(kind)<<24|uint32(offset+4+len(records)+5))
	return append(append(data, records...), 0, 0, byte(offset+4), 0, 1)
}

// newTable returns a table with one block of refs and one of their reflog entries. updates must be sorted by name.
func newTable(updates []RefUpdate, index uint64, hashSize int) ([]byte, error) {
	object := func(value string) []byte {
		if raw, err := hex.DecodeString(value); err == nil && len(raw) == hashSize {
			return raw
		}
		return make([]byte, hashSize)
	}
	var refs, logs []byte
	for _, u := range updates {
		switch target, symbolic := strings.CutPrefix(u.New, Symbolic); {
		case u.New == "":
			refs = append(appendKey(refs, u.Name, recordDeleted), 0)
		case symbolic:
			refs = appendString(append(appendKey(refs, u.Name, recordSymbolic), 0), target)
		case len(u.New) != 2*hashSize:
			return nil, fmt.Errorf("%s is not an object name of this repository", u.New)
		default:
			refs = append(append(appendKey(refs, u.Name, recordObject), 0), object(u.New)...)
			logs = appendKey(logs, string(binary.BigEndian.AppendUint64([]byte(u.Name+"\x00"), ^index)), 1)
			logs = append(append(logs, object(u.Old)...), object(u.New)...)
			logs = appendVarint(appendString(appendString(logs, "sbx"), ""), int(time.Now().Unix()))
			logs = appendString(append(logs, 0, 0), "sbxctl\n")
		}
	}
	blockSize := 4096 + len(refs) + len(logs)
	if blockSize > maxBlockSize {
		return nil, errors.New("too many refs for one reftable")
	}
	header := binary.BigEndian.AppendUint32([]byte("REFT"), 1<<24|uint32(blockSize))
	header = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(header, index), index)
	if hashSize == sha256.Size {
		header[4] = 2
		header = append(header, "s256"...)
	}
	table := bytes.NewBuffer(append(bytes.Clone(header), block('r', len(header), refs)...))
	var logPosition uint64
	if len(logs) > 0 {
		logPosition = uint64(table.Len())
		logs = block('g', 0, logs)
		table.Write(logs[:4])
		deflater := zlib.NewWriter(table)
		_, _ = deflater.Write(logs[4:]) // writing to a buffer cannot fail
		_ = deflater.Close()
	}
	footer := header
	for _, position := range []uint64{0, 0, 0, logPosition, 0} { // there are no indexes
		footer = binary.BigEndian.AppendUint64(footer, position)
	}
	return append(table.Bytes(), binary.BigEndian.AppendUint32(footer, crc32.ChecksumIEEE(footer))...), nil
}
