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

	"sbx/internal/workspace/safefs"
)

// StashRef is the newest stash. The list of all stashes is its reflog.
const StashRef = "refs/stash"

// Stash is one entry of that reflog, in a repository with reftables.
type Stash struct {
	ID string
	// key is where the entry is stored. about is its author, time and message, as they are stored.
	key   string
	about []byte
}

// ReadStashes lists the stashes in reftables, oldest first. It skips a table that it cannot read, and then complete
// is false.
func ReadStashes(files Files) (stashes []Stash, complete bool) {
	names, err := tableNames(files)
	complete = err == nil
	byKey := map[string]Stash{}
	for _, name := range names {
		data, err := files.Read(name)
		if err == nil {
			err = readStashLogs(data, byKey)
		}
		complete = complete && err == nil
	}
	newestLast := func(a, b Stash) int { return strings.Compare(b.key, a.key) }
	return slices.SortedFunc(maps.Values(byKey), newestLast), complete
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
			byKey[key] = Stash{ID: id, key: key, about: bytes.Clone(about[:len(about)-len(c.data)])}
		}
	}
	return !c.overrun
}

// SetStashes is UpdateRefs for StashRef in reftables, and also replaces the list of stashes.
func SetStashes(a *safefs.Access, gitDir string, update RefUpdate, stashes []Stash) error {
	locks, err := OpenLocks(a, gitDir)
	if err != nil {
		return err
	}
	defer locks.Close()
	w := newRefWriter(locks)
	return w.addTable([]RefUpdate{update}, func(t *table, _ []RefUpdate) {
		old, _ := ReadStashes(w.files) // addTable has read the tables
		for _, stash := range old {
			t.logs[stash.key] = nil
		}
		for i, stash := range stashes {
			var previous string
			if i > 0 {
				previous = stashes[i-1].ID
				t.last++
			}
			t.addLog(RefUpdate{StashRef, previous, stash.ID}, stash.about)
		}
	})
}
