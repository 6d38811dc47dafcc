package safefs

import (
	"encoding/binary"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"sbx/internal/host/atomicfile"

	"golang.org/x/sys/unix"
)

// Table is a small key-value file. Keys and values may hold any bytes.
type Table map[string]string

const (
	tableHeader  = "sbx table 1\n"
	maxTableSize = 1 << 30
)

// LoadTable reads a table. A missing file gives an empty table. So does any error, which is returned too.
func LoadTable(path string) (Table, error) {
	data, err := Plain.Read(path, maxTableSize)
	if Missing(err) {
		return Table{}, nil
	} else if err != nil {
		return Table{}, err
	}
	table, ok := parseTable(string(data))
	if !ok {
		return Table{}, fmt.Errorf("%s is damaged, or was written by a newer version of sbx", path)
	}
	return table, nil
}

func parseTable(data string) (Table, bool) {
	data, ok := strings.CutPrefix(data, tableHeader)
	table := Table{}
	for ok && data != "" {
		var key string
		key, data, ok = cutField(data)
		if ok {
			table[key], data, ok = cutField(data)
		}
	}
	return table, ok
}

// cutField splits off a string that is preceded by its length as a varint.
func cutField(data string) (field, rest string, ok bool) {
	size, used := binary.Uvarint([]byte(data[:min(len(data), binary.MaxVarintLen64)]))
	if used <= 0 || size > uint64(len(data)-used) {
		return "", "", false
	}
	end := used + int(size)
	return data[used:end], data[end:], true
}

// Save replaces the file atomically. No sandbox may be able to write to its folder.
func (t Table) Save(path string) error { return save(path, atomicfile.Bytes(t.encode())) }

// SaveLocked is like Save, but takes the file's Lock before it appears under its name. Closing the returned file
// releases the lock.
func (t Table) SaveLocked(path string) (locked *os.File, err error) {
	err = save(path, func(file *os.File) error {
		// The lock belongs to the open file, so a duplicate descriptor keeps it after file is closed.
		fd, err := unix.FcntlInt(file.Fd(), unix.F_DUPFD_CLOEXEC, 0)
		if err != nil {
			return err
		}
		locked = os.NewFile(uintptr(fd), path)
		if err := unix.Flock(fd, unix.LOCK_EX); err != nil {
			return err
		}
		_, err = file.Write(t.encode())
		return err
	})
	if err != nil {
		_ = locked.Close() // harmless if it is nil
		return nil, err
	}
	return locked, nil
}

func save(path string, fill func(*os.File) error) error {
	if err := atomicfile.WriteFunc(path, atomicfile.Options{Perm: 0o600}, fill); err != nil {
		return &fs.PathError{Op: "write", Path: path, Err: err}
	}
	return nil
}

func (t Table) encode() []byte {
	data := []byte(tableHeader)
	for key, value := range t {
		data = append(binary.AppendUvarint(data, uint64(len(key))), key...)
		data = append(binary.AppendUvarint(data, uint64(len(value))), value...)
	}
	return data
}

// Int returns a value as a number, or 0.
func (t Table) Int(key string) int64 {
	n, _ := strconv.ParseInt(t[key], 10, 64)
	return n
}

// SetInt stores a number.
func (t Table) SetInt(key string, n int64) { t[key] = strconv.FormatInt(n, 10) }
