package git

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"sbx/internal/workspace/safefs"
)

// StashRef is the newest stash. The list of all stashes is its reflog, which the files format keeps in StashLog.
const (
	StashRef = "refs/stash"
	StashLog = "logs/" + StashRef
)

// Stash is one entry of that reflog.
type Stash struct {
	ID string
	// about is its author, time and message, as the repository stores them.
	about []byte
}

// Stashes is a list of stashes, oldest first, in a form that can be compared and saved.
type Stashes string

// JoinStashes is the reverse of List.
func JoinStashes(list []Stash) Stashes {
	var lines strings.Builder
	for _, stash := range list {
		fmt.Fprintf(&lines, "%s %x\n", stash.ID, stash.about)
	}
	return Stashes(lines.String())
}

// List returns the entries.
func (s Stashes) List() (list []Stash) {
	for line := range strings.Lines(string(s)) {
		id, encoded, _ := strings.Cut(strings.TrimSpace(line), " ")
		about, _ := hex.DecodeString(encoded) // JoinStashes wrote it
		list = append(list, Stash{id, about})
	}
	return list
}

// Top returns the value of StashRef that goes with the list.
func (s Stashes) Top() string {
	if list := s.List(); len(list) > 0 {
		return list[len(list)-1].ID
	}
	return ""
}

// Without lists the object names of the stashes that another list does not have.
func (s Stashes) Without(other Stashes) (ids []string) {
	known := map[string]bool{}
	for _, stash := range other.List() {
		known[stash.ID] = true
	}
	for _, stash := range s.List() {
		if !known[stash.ID] {
			ids = append(ids, stash.ID)
		}
	}
	return ids
}

// ReadStashes lists the stashes. top is the value of StashRef, which counts as one if it has no reflog. It skips a
// file that it cannot read, and then complete is false.
func ReadStashes(files Files, top string) (stashes Stashes, complete bool) {
	var list []Stash
	about := []byte("sbx <> 1 +0000\tsbxctl")
	if UsesReftable(files) {
		var byKey map[string]Stash
		byKey, complete = readStashTables(files)
		for _, key := range slices.Backward(slices.Sorted(maps.Keys(byKey))) {
			list = append(list, byKey[key])
		}
		about = ownLogEntry(1)
	} else {
		log, err := files.Read(StashLog)
		complete = err == nil || safefs.Missing(err)
		for line := range strings.Lines(string(log)) {
			fields := strings.SplitN(strings.TrimSuffix(line, "\n"), " ", 3)
			if len(fields) == 3 && IsObjectName(fields[1]) && strings.Trim(fields[1], "0") != "" {
				list = append(list, Stash{fields[1], []byte(fields[2])})
			}
		}
	}
	if len(list) == 0 && complete && IsObjectName(top) {
		list = []Stash{{top, about}}
	}
	return JoinStashes(list), complete
}

// readStashTables returns the stashes in reftables by their keys, which sort the newest first.
func readStashTables(files Files) (byKey map[string]Stash, complete bool) {
	files = &budgeted{Files: files}
	names, err := tableNames(files)
	complete = err == nil
	byKey = map[string]Stash{}
	for _, name := range names {
		data, err := files.Read(name)
		if err == nil {
			err = readStashLogs(data, byKey)
		}
		complete = complete && err == nil
	}
	return byKey, complete
}

func readStashLogs(data []byte, byKey map[string]Stash) error {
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
		if restarts < 0 || !readLogRecords(&cursor{data: block[:restarts]}, uint64(hashSize), byKey) {
			return errReftable
		}
		rest = bytes.TrimLeft(rest[len(rest)-deflated.Len():], "\x00")
	}
	return nil
}

func readLogRecords(c *cursor, hashSize uint64, byKey map[string]Stash) (ok bool) {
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
		c.take(c.varint()) // the message
		if strings.HasPrefix(key, StashRef+"\x00") && strings.Trim(id, "0") != "" {
			byKey[key] = Stash{ID: id, about: bytes.Clone(about[:len(about)-len(c.data)])}
		}
	}
	return !c.overrun
}

// logStashes replaces the list of stashes in the older tables.
func (t *table) logStashes(files Files, stashes Stashes) {
	old, _ := readStashTables(files) // addTable has read them
	for key := range old {
		t.logs[key] = nil
	}
	var previous string
	for _, stash := range stashes.List() {
		t.last++
		t.addLog(RefUpdate{Name: StashRef, Old: previous, New: stash.ID}, stash.about)
		previous = stash.ID
	}
}

// writeStashLog replaces the list of stashes in the files format.
func (w refWriter) writeStashLog(u RefUpdate) error {
	var log []byte
	previous := strings.Repeat("0", len(u.New))
	for _, stash := range u.NewStashes.List() {
		log = fmt.Appendf(log, "%s %s %s\n", previous, stash.ID, stash.about)
		previous = stash.ID
	}
	if err := w.access.Mkdir(w.gitDir + "/logs/refs"); err != nil {
		return err
	}
	return w.write(StashLog, log)
}
