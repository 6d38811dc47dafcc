package safefs

import (
	"encoding/binary"
	"fmt"
	"os"
	"strconv"
	"strings"
)

// Table is a small store whose keys and values are any bytes.
type Table map[string]string

const (
	tableHeader  = "sbx table 1\n"
	maxTableSize = 1 << 30
)

// LoadTable reads a table. One that is missing or damaged is empty.
func LoadTable(path string) (Table, error) {
	data, err := Plain.Read(path, maxTableSize)
	if Missing(err) {
		return Table{}, nil
	} else if err != nil {
		return Table{}, err
	}
	table, ok := parseTable(string(data))
	if !ok {
		return Table{}, fmt.Errorf("%s is damaged, or from a later release", path)
	}
	return table, nil
}

func parseTable(data string) (Table, bool) {
	data, ok := strings.CutPrefix(data, tableHeader)
	next := func() (field string) {
		size, used := binary.Uvarint([]byte(data[:min(len(data), binary.MaxVarintLen64)]))
		if ok = ok && used > 0 && size <= uint64(len(data)-used); ok {
			field, data = data[used:used+int(size)], data[used+int(size):]
		}
		return field
	}
	table := make(Table, len(data)/32)
	for ok && data != "" {
		key := next()
		table[key] = next()
	}
	return table, ok
}

// Save replaces the file in one step. Its folder is one that no sandbox can write.
func (t Table) Save(path string) error {
	data := []byte(tableHeader)
	for key, value := range t {
		data = append(binary.AppendUvarint(data, uint64(len(key))), key...)
		data = append(binary.AppendUvarint(data, uint64(len(value))), value...)
	}
	// The name is this process's own, since not every table has a lock.
	temp := path + "." + strconv.Itoa(os.Getpid())
	err := os.WriteFile(temp, data, 0o600)
	if err == nil {
		err = os.Rename(temp, path)
	}
	if err != nil {
		_ = os.Remove(temp)
	}
	return err
}

// Int returns a value as a number, or 0.
func (t Table) Int(key string) int64 {
	n, _ := strconv.ParseInt(t[key], 10, 64)
	return n
}

// SetInt stores a number.
func (t Table) SetInt(key string, n int64) { t[key] = strconv.FormatInt(n, 10) }
