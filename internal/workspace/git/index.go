package git

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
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
	// ErrSplit means that the index is split: more entries are in another file.
	ErrSplit = errors.New("the git index is split")
)

// IndexEntry is one path in an index. Its slices are valid only until the next entry is read.
type IndexEntry struct {
	Path, Object []byte
	Mode, Size   uint32
	Mtime        int64
	Stage        int
	// Intent marks a path added with `git add -N`, for which git has no content.
	Intent bool
	// sharesPrefix is true if the path is stored relative to the previous entry's.
	sharesPrefix bool
}

// HashSize returns the length in bytes of a repository's object names. Like git, it assumes SHA-1 if there is no
// configuration file. It fails if the file cannot be read or parsed.
func HashSize(a *safefs.Access, gitDir string) (int, error) {
	config, err := ReadConfig(a, CommonDir(a, gitDir)+"/config")
	switch {
	case safefs.Missing(err):
	case err != nil:
		return 0, err
	case config.Get("extensions", "objectformat") == "sha256":
		return sha256.Size, nil
	}
	return sha1.Size, nil
}

// ReadIndex calls each for every entry. A missing index has no entries.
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
	var starts []int // each entry's offset, or -1 if it depends on the previous entry
	at := 12
	for range count {
		used := entry.parse(data[at:], hashSize, version)
		if used == 0 || escapes(entry.Path) {
			return errIndex
		}
		each(entry)
		start := at
		if entry.sharesPrefix {
			start = -1
		}
		starts = append(starts, start)
		at += used
	}
	return checkExtensions(data, at, hashSize, starts)
}

// checkExtensions verifies the offset tables (EOIE and IEOT) that git uses to read an index in parallel. A forged table
// would show git other entries than the ones parsed here.
func checkExtensions(data []byte, end, hashSize int, starts []int) (err error) {
	word := func(at int) int { return int(binary.BigEndian.Uint32(data[at:])) }
	for _, digest := range []int{20, hashSize} {
		at := len(data) - hashSize - digest - 12
		if at >= 0 && string(data[at:at+4]) == "EOIE" && word(at+8) != end {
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

// escapes reports whether a path leads out of the checkout. git never writes such a path, but would follow it.
func escapes(path []byte) bool {
	return bytes.HasPrefix(path, []byte("/")) || strings.Contains("/"+string(path)+"/", "/../")
}

// IsIndex reports whether a file in a git folder holds index entries.
func IsIndex(name string) bool { return name == "index" || strings.HasPrefix(name, "sharedindex.") }

// Forged is like ReadIndex, and also reports whether the file is one that git cannot have written. Such an index could
// name nested repositories anywhere.
func Forged(a *safefs.Access, path string, hashSize int, each func(IndexEntry)) (forged bool, err error) {
	if entry := a.Stat(path); entry.Exists() && !entry.IsFile() {
		return true, errIndex
	}
	err = ReadIndex(a, path, hashSize, each)
	return err != nil && !errors.Is(err, ErrSplit) && !errors.Is(err, fs.ErrPermission), err
}

// parse reads one entry and returns its size, or 0 if it is invalid. In version 4, a path is stored as a change to the
// previous one, which e must still hold.
func (e *IndexEntry) parse(data []byte, hashSize int, version uint32) int {
	at := statSize + hashSize + 2
	if len(data) < at+2 {
		return 0
	}
	word := func(i int) uint32 { return binary.BigEndian.Uint32(data[4*i:]) }
	e.Mtime = int64(word(2))*1e9 + int64(word(3))
	e.Mode = word(6)
	e.Size = word(9)
	e.Object = data[statSize : statSize+hashSize]
	flags := binary.BigEndian.Uint16(data[at-2:])
	e.Stage = int(flags >> 12 & 3)
	e.Intent = false
	if flags&0x4000 != 0 {
		e.Intent = data[at]&0x20 != 0
		at += 2
	}
	drop := len(e.Path)
	if version == 4 {
		for drop = -1; at < len(data) && drop < maxPath; {
			drop = (drop+1)<<7 | int(data[at]&0x7f)
			at++
			if data[at-1] < 0x80 {
				break
			}
		}
	}
	length := bytes.IndexByte(data[at:], 0)
	if length < 0 || drop < 0 || drop > len(e.Path) || len(e.Path)-drop+length > maxPath {
		return 0
	}
	e.sharesPrefix = drop < len(e.Path)
	e.Path = append(e.Path[:len(e.Path)-drop], data[at:at+length]...)
	// git trusts the stated length, so a wrong one would show it different entries.
	if stated := int(flags & 0xfff); stated != min(len(e.Path), 0xfff) {
		return 0
	}
	at += length + 1
	if version < 4 {
		at = (at + 7) &^ 7
	}
	if at > len(data) {
		return 0
	}
	return at
}
