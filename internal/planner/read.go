package planner

import (
	"errors"
	"io"
	"io/fs"

	"sbx/internal/workspace/safefs"
)

const maxFileSize = 1 << 20

// head reads the start of a regular file. It uses safefs, because a running sandbox may have replaced any part of the
// path with a symlink or a FIFO since it was resolved.
func (f resolved) head(limit int64) ([]byte, error) {
	if !f.isFile() {
		return nil, fs.ErrNotExist
	}
	file, err := safefs.Plain.Open(f.real)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, limit))
}

// read returns the content of a small regular file.
func (f resolved) read() ([]byte, error) {
	data, err := f.head(maxFileSize + 1)
	if len(data) > maxFileSize {
		return nil, errors.New("it is larger than 1 MiB")
	}
	return data, err
}

// list returns the entries of a folder in no particular order, or as many as can be read.
func (f resolved) list() []fs.DirEntry {
	if !f.isDir() {
		return nil
	}
	entries, _ := safefs.Plain.List(f.real)
	return entries
}
