package git

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io/fs"
	"strings"

	"sbx/internal/workspace/safefs"
)

// Modes of entries in an index.
const (
	ModeLink    = 0o120000
	ModeGitlink = 0o160000
)

const (
	maxIndexSize = 1 << 30
	maxPath      = 4096
	statSize     = 40
)

var (
	errIndex = errors.New("not a git index")
	// ErrSplit says that a split index keeps further entries in another file.
	ErrSplit = errors.New("the git index is split")
)

// IndexEntry is one path in an index. Its slices last only until the next entry is read.
type IndexEntry struct {
	Path, Object []byte
	Mode, Size   uint32
	Mtime        int64
	Stage        int
	// Intent marks a path from `git add -N`, of which git has no content.
	Intent bool
	// builtOn says that the path starts with a part of the last one.
	builtOn bool
}

// HashSize is the length in bytes of the names of a repository's objects.
func HashSize(a *safefs.Access, gitDir string) int {
	config, err := ReadConfig(a, CommonDir(a, gitDir)+"/config")
	if err == nil && config.Get("extensions", "", "objectformat") == "sha256" {
		return 32
	}
	return 20
}

// ReadIndex calls each for every entry. A missing index has none.
func ReadIndex(a *safefs.Access, path string, hashSize int, each func(IndexEntry)) error {
	data, err := a.Read(path, maxIndexSize)
	if safefs.Missing(err) {
		return nil
	} else if err != nil {
		return err
	}
	return parseIndex(data, hashSize, each)
}

func parseIndex(data []byte, hashSize int, each func(IndexEntry)) error {
	if len(data) < 12 || string(data[:4]) != "DIRC" {
		return errIndex
	}
	version, count := binary.BigEndian.Uint32(data[4:]), binary.BigEndian.Uint32(data[8:])
	if version < 2 || version > 4 {
		return errIndex
	}
	var entry IndexEntry
	var starts []int // of the entries that can be read without the one before
	at := 12
	for range count {
		used := entry.parse(data[at:], hashSize, version)
		if used == 0 || escapes(entry.Path) {
			return errIndex
		}
		each(entry)
		if starts = append(starts, at); entry.builtOn {
			starts[len(starts)-1] = -1
		}
		at += used
	}
	return checkExtensions(data, at, hashSize, starts)
}

// checkExtensions holds the tables by which git reads an index in threads to the entries that were read here.
func checkExtensions(data []byte, end, hashSize int, starts []int) (err error) {
	word := func(at int) int { return int(binary.BigEndian.Uint32(data[at:])) }
	for _, digest := range []int{20, hashSize} {
		if at := len(data) - hashSize - digest - 12; at >= 0 && string(data[at:at+4]) == "EOIE" && word(at+8) != end {
			return errIndex
		}
	}
	for at := end; at+8+hashSize <= len(data); at += 8 + word(at+4) {
		switch string(data[at : at+4]) {
		case "link":
			err = ErrSplit
		case "IEOT":
			next := 0
			for block := at + 12; block+8 <= min(at+8+word(at+4), len(data)); block += 8 {
				if next >= len(starts) || starts[next] != word(block) {
					return errIndex
				}
				next += word(block + 4)
			}
			if next != len(starts) {
				return errIndex
			}
		}
	}
	return err
}

// escapes is true of a path that git never writes, and yet follows out of the checkout.
func escapes(path []byte) bool {
	return bytes.HasPrefix(path, []byte("/")) || bytes.Contains(path, []byte("..")) && strings.Contains("/"+string(path)+"/", "/../")
}

// IsIndex reports whether a file of a git folder holds entries of its index.
func IsIndex(name string) bool { return name == "index" || strings.HasPrefix(name, "sharedindex.") }

// Forged reports whether an index file is one that git did not write. It may name repositories anywhere.
func Forged(a *safefs.Access, path string, hashSize int, each func(IndexEntry)) (forged bool, err error) {
	if entry := a.Stat(path); entry.Exists() && !entry.IsFile() {
		return true, errIndex
	}
	err = ReadIndex(a, path, hashSize, each)
	return err != nil && !errors.Is(err, ErrSplit) && !errors.Is(err, fs.ErrPermission), err
}

// parse returns how many bytes the entry takes, or 0. In version 4 its path builds on the last one.
func (e *IndexEntry) parse(data []byte, hashSize int, version uint32) int {
	at := statSize + hashSize + 2
	if len(data) < at+2 {
		return 0
	}
	word := func(i int) uint32 { return binary.BigEndian.Uint32(data[4*i:]) }
	e.Mtime, e.Mode, e.Size = int64(word(2))*1e9+int64(word(3)), word(6), word(9)
	e.Object = data[statSize : statSize+hashSize]
	flags := binary.BigEndian.Uint16(data[at-2:])
	e.Stage, e.Intent = int(flags>>12&3), false
	if flags&0x4000 != 0 {
		e.Intent = data[at]&0x20 != 0
		at += 2
	}
	drop := len(e.Path)
	if version == 4 {
		for drop = -1; at < len(data) && drop < maxPath; {
			drop = (drop+1)<<7 | int(data[at]&0x7f)
			if at++; data[at-1] < 0x80 {
				break
			}
		}
	}
	length := bytes.IndexByte(data[at:], 0)
	if length < 0 || drop < 0 || drop > len(e.Path) || len(e.Path)-drop+length > maxPath {
		return 0
	}
	e.builtOn = drop < len(e.Path)
	e.Path = append(e.Path[:len(e.Path)-drop], data[at:at+length]...)
	// git goes by the stated length, so one that disagrees would show it other entries than us.
	if stated := int(flags & 0xfff); stated != min(len(e.Path), 0xfff) {
		return 0
	}
	if at += length + 1; version < 4 {
		at = (at + 7) &^ 7
	}
	if at > len(data) {
		return 0
	}
	return at
}
