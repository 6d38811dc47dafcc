package git

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"encoding/hex"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"

	"sbx/internal/workspace/safefs"
)

// LogEntry is one entry of a reflog: the ref's new value, and why it got that.
type LogEntry struct {
	ID, Message string
	// about is its author, time and message, as the repository stores them.
	about []byte
}

// Key is equal for two entries if they record the same event.
func (e LogEntry) Key() string { return e.ID + string(e.about) }

// ReadLog returns a ref's reflog, oldest first. It skips a file that it cannot read, and then complete is false.
func ReadLog(files Files, name string) (log []LogEntry, complete bool) {
	if UsesReftable(files) {
		byKey, complete := readLogTables(files, name+"\x00")
		return byRef(byKey)[name], complete
	}
	return readLogFile(files, name)
}

// Logs returns a ReadLog for many refs, which reads the reftables only once.
func Logs(files Files) func(name string) []LogEntry {
	inTables := sync.OnceValue(func() map[string][]LogEntry {
		if !UsesReftable(files) {
			return nil
		}
		byKey, _ := readLogTables(files, "")
		return byRef(byKey)
	})
	return func(name string) []LogEntry {
		if logs := inTables(); logs != nil {
			return logs[name]
		}
		log, _ := readLogFile(files, name)
		return log
	}
}

func readLogFile(files Files, name string) (log []LogEntry, complete bool) {
	data, err := files.Read("logs/" + name)
	for line := range strings.Lines(string(data)) {
		fields := strings.SplitN(strings.TrimSuffix(line, "\n"), " ", 3)
		if len(fields) == 3 && IsObjectName(fields[1]) && strings.Trim(fields[1], "0") != "" {
			_, message, _ := strings.Cut(fields[2], "\t")
			log = append(log, LogEntry{ID: fields[1], Message: message, about: []byte(fields[2])})
		}
	}
	return log, err == nil || safefs.Missing(err)
}

func byRef(byKey map[string]LogEntry) map[string][]LogEntry {
	logs := map[string][]LogEntry{}
	for _, key := range slices.Backward(slices.Sorted(maps.Keys(byKey))) {
		name, _, _ := strings.Cut(key, "\x00")
		logs[name] = append(logs[name], byKey[key])
	}
	return logs
}

// readLogTables returns the entries whose keys have a prefix. A key starts with the ref and a zero byte, and the newest
// entry of a ref sorts first.
func readLogTables(files Files, prefix string) (byKey map[string]LogEntry, complete bool) {
	files = &budgeted{Files: files}
	names, err := tableNames(files)
	complete = err == nil
	byKey = map[string]LogEntry{}
	for _, name := range names {
		data, err := files.Read(name)
		if err == nil {
			err = readLogBlocks(data, prefix, byKey)
		}
		complete = complete && err == nil
	}
	return byKey, complete
}

func readLogBlocks(data []byte, prefix string, byKey map[string]LogEntry) error {
	header, hashSize, err := tableHeader(data)
	if err != nil {
		return err
	}
	// A position of 0 means that there are no logs, or that they come first and their length includes the header.
	position, included := binary.BigEndian.Uint64(data[len(data)-20:]), 4
	if position == 0 {
		position, included = uint64(len(header)), 4+len(header)
	}
	rest := data[min(position, uint64(len(data))):]
	for budget := maxRefsSize; len(rest) > 4 && rest[0] == 'g'; included = 4 {
		size := int(binary.BigEndian.Uint32(rest)&maxBlockSize) - included
		deflated := bytes.NewReader(rest[4:])
		inflater, err := zlib.NewReader(deflated)
		if budget -= size; err != nil || size < 2 || budget < 0 {
			return errReftable
		}
		block, err := io.ReadAll(io.LimitReader(inflater, int64(size)+1))
		if err != nil || len(block) != size {
			return errReftable
		}
		restarts := size - 2 - 3*int(binary.BigEndian.Uint16(block[size-2:]))
		if restarts < 0 || !readLogRecords(&cursor{data: block[:restarts]}, uint64(hashSize), prefix, byKey) {
			return errReftable
		}
		rest = bytes.TrimLeft(rest[len(rest)-deflated.Len():], "\x00")
	}
	return nil
}

func readLogRecords(c *cursor, hashSize uint64, prefix string, byKey map[string]LogEntry) (ok bool) {
	var key string
	for len(c.data) > 0 {
		kind := c.nextKey(&key)
		if kind == recordDeleted {
			delete(byKey, key)
			continue
		}
		c.take(hashSize) // the old value
		id := hex.EncodeToString(c.take(hashSize))
		about := c.data
		c.take(c.varint()) // the name
		c.take(c.varint()) // the address
		c.varint()         // the time
		c.take(2)          // its zone
		message := strings.TrimSpace(string(c.take(c.varint())))
		if strings.HasPrefix(key, prefix) && strings.Trim(id, "0") != "" {
			byKey[key] = LogEntry{ID: id, Message: message, about: bytes.Clone(about[:len(about)-len(c.data)])}
		}
	}
	return !c.overrun
}
