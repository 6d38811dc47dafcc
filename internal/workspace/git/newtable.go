package git

import (
	"bytes"
	"compress/zlib"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strings"
	"time"
)

// table is a reftable that is being made. It has one block of refs, and at most one of reflog entries.
type table struct {
	hashSize int
	// first and last are its update indexes.
	first, last uint64
	// logs holds the entries by their keys. An empty one deletes that of an older table.
	logs map[string][]byte
}

func (t *table) object(value string) []byte {
	if raw, err := hex.DecodeString(value); err == nil && len(raw) == t.hashSize {
		return raw
	}
	return make([]byte, t.hashSize)
}

func (t *table) addLog(u RefUpdate, about []byte) {
	key := binary.BigEndian.AppendUint64([]byte(u.Name+"\x00"), ^t.last)
	t.logs[string(key)] = slices.Concat(t.object(u.Old), t.object(u.New), about)
}

// ownLogEntry returns the author, time and message of a reflog entry that sbx makes.
func ownLogEntry(seconds int64) []byte {
	about := appendVarint(appendString(appendString(nil, "sbx"), ""), int(seconds))
	return appendString(append(about, 0, 0), "sbxctl\n")
}

// logUpdates gives each ref that is set to an object a reflog entry. files has the older tables.
func (t *table) logUpdates(files Files, updates []RefUpdate) {
	about := ownLogEntry(time.Now().Unix())
	for _, u := range updates {
		if u.SetsStashes() {
			t.logStashes(files, u.NewStashes)
		} else if IsObjectName(u.New) {
			t.addLog(u, about)
		}
	}
}

// encode returns the file. updates must be sorted by name.
func (t *table) encode(updates []RefUpdate) ([]byte, error) {
	var refs, logs []byte
	for _, u := range updates {
		switch target, symbolic := strings.CutPrefix(u.New, Symbolic); {
		case u.New == "":
			refs = append(appendKey(refs, u.Name, recordDeleted), 0)
		case symbolic:
			refs = appendString(append(appendKey(refs, u.Name, recordSymbolic), 0), target)
		case len(u.New) != 2*t.hashSize:
			return nil, fmt.Errorf("%s is not an object name of this repository", u.New)
		default:
			refs = append(append(appendKey(refs, u.Name, recordObject), 0), t.object(u.New)...)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(t.logs)) {
		logs = append(appendKey(logs, key, min(len(t.logs[key]), 1)), t.logs[key]...)
	}
	blockSize := 4096 + len(refs) + len(logs)
	if blockSize > maxBlockSize {
		return nil, errors.New("too many refs for one reftable")
	}
	header := binary.BigEndian.AppendUint32([]byte("REFT"), 1<<24|uint32(blockSize))
	header = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(header, t.first), t.last)
	if t.hashSize == sha256.Size {
		header[4] = 2
		header = append(header, "s256"...)
	}
	file := bytes.NewBuffer(append(bytes.Clone(header), block('r', len(header), refs)...))
	var logPosition uint64
	if len(logs) > 0 {
		logPosition = uint64(file.Len())
		logs = block('g', 0, logs)
		file.Write(logs[:4])
		deflater := zlib.NewWriter(file)
		_, _ = deflater.Write(logs[4:]) // writing to a buffer cannot fail
		_ = deflater.Close()
	}
	footer := header
	for _, position := range []uint64{0, 0, 0, logPosition, 0} { // there are no indexes
		footer = binary.BigEndian.AppendUint64(footer, position)
	}
	return append(file.Bytes(), binary.BigEndian.AppendUint32(footer, crc32.ChecksumIEEE(footer))...), nil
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
