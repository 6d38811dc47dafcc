package store

import (
	"io/fs"
	"path/filepath"
)

// blockSize is the usual unit in which file systems, tmpfs included, give out space.
const blockSize = 4 << 10

// Space is what a file of this size counts against a budget: whole blocks, and at least one.
func Space(size int64) int64 { return max((size+blockSize-1)/blockSize, 1) * blockSize }

// EachFile visits top and everything below it, and skips what is missing. It follows no symlink.
func EachFile(top string, visit func(path string, info fs.FileInfo)) {
	_ = filepath.Walk(top, func(path string, info fs.FileInfo, _ error) error {
		if info != nil {
			visit(path, info)
		}
		return nil
	})
}
