package git

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"strings"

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
	// maxTables is far more than git keeps, since it merges them as it goes.
	maxTables    = 1000
	maxBlockSize = 1<<24 - 1
)

var errReftable = errors.New("not a git reftable")

func tableNames(files Files) (names []string, err error) {
	list, err := files.Read(TablesList)
	if err != nil && !safefs.Missing(err) {
		return nil, err
	}
	for name := range strings.FieldsSeq(string(list)) {
		if strings.Contains(name, "/") || name[0] == '.' || len(names) == maxTables {
			return nil, fmt.Errorf("cannot read %s: %w", TablesList, errReftable)
		}
		names = append(names, "reftable/"+name)
	}
	return names, nil
}

// budgeted fails once the files that it has read add up to maxRefsSize.
type budgeted struct {
	Files
	spent int
}

func (b *budgeted) Read(name string) ([]byte, error) {
	if b.spent >= maxRefsSize {
		return nil, errors.New("the reftables are too large")
	}
	data, err := b.Files.Read(name)
	b.spent += len(data)
	return data, err
}

func readReftables(files Files, base Refs) (Refs, error) {
	files = &budgeted{Files: files}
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
		kind := c.nextKey(&name)
		c.varint() // when it was updated
		var value string
		switch kind {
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

// nextKey turns the previous record's key into the next one's, and returns that record's type.
func (c *cursor) nextKey(key *string) (kind uint64) {
	shared, sizeAndKind := c.varint(), c.varint()
	if shared > uint64(min(len(*key), maxPath)) {
		c.data, c.overrun = nil, true
		return recordDeleted
	}
	*key = (*key)[:shared] + string(c.take(sizeAndKind>>3))
	return sizeAndKind & 7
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
