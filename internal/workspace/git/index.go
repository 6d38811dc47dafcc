package git

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"syscall"

	"sbx/internal/workspace/safefs"
)

// Modes of entries in an index.
const (
	ModeLink    = 0o120000
	ModeGitlink = 0o160000
	modeFolder  = 0o040000
	modeType    = 0o170000
)

const (
	maxIndexSize = 1 << 30
	maxPath      = 4096
	statSize     = 40
	headerSize   = 12
)

var (
	// ErrUnknownFormat means that a repository uses a format that this version of sbx cannot read.
	ErrUnknownFormat = errors.New("unknown git format")

	// errIndex is for a file that git refuses too.
	errIndex = errors.New("not a git index")
	// errForged is for a file that git cannot have written, but might accept.
	errForged = errors.New("not an index that git wrote")
)

// IndexEntry is one path in an index. Its slices are valid only until the next entry is read.
type IndexEntry struct {
	Path, Object []byte
	Mode, Size   uint32
	Mtime        int64
	Stage        int
	// Intent marks a path added with `git add -N`, for which git has no content.
	Intent bool
	// Skipped marks a path that git does not expect in the work tree (skip-worktree), as in a sparse checkout.
	Skipped bool
	// sharesPrefix is true if the path is stored relative to the previous entry's.
	sharesPrefix bool
}

// HashSize returns the length in bytes of a repository's object names. Like git, it assumes SHA-1 if there is no
// configuration file. It fails if the file cannot be read or parsed.
func HashSize(a *safefs.Access, gitDir string) (int, error) {
	config, err := ReadConfig(a, CommonDir(a, gitDir)+"/config")
	if safefs.Missing(err) {
		return sha1.Size, nil
	} else if err != nil {
		return 0, err
	}
	switch format := config.Get("extensions", "objectformat"); format {
	case "", "sha1":
		return sha1.Size, nil
	case "sha256":
		return sha256.Size, nil
	default:
		return 0, fmt.Errorf("%w: object format %.20q", ErrUnknownFormat, format)
	}
}

// ReadIndex calls each for every entry, or for none if it fails. A missing index has no entries. A split index is
// merged with the shared index next to it. The folders that a sparse index has in place of their files are left out.
func ReadIndex(a *safefs.Access, path string, hashSize int, each func(IndexEntry)) error {
	index, err := loadIndex(a, path, hashSize)
	if safefs.Missing(err) {
		return nil
	} else if err != nil {
		return err
	}
	files := func(entry IndexEntry) {
		if entry.Mode&modeType != modeFolder {
			each(entry)
		}
	}
	if index.link != nil {
		return index.merge(a, filepath.Dir(path), files)
	}
	index.entries(files)
	return nil
}

// indexFile is one index file that has been checked.
type indexFile struct {
	data           []byte
	hashSize       int
	version, count uint32
	// link is the content of the extension that makes this a split index, or nil.
	link []byte
}

func loadIndex(a *safefs.Access, path string, hashSize int) (*indexFile, error) {
	data, err := a.Read(path, maxIndexSize)
	if errors.Is(err, syscall.EFBIG) {
		return nil, fmt.Errorf("%w: %w", errForged, err)
	} else if err != nil {
		return nil, err
	}
	return parseIndex(data, hashSize)
}

func parseIndex(data []byte, hashSize int) (*indexFile, error) {
	if len(data) < headerSize+hashSize || string(data[:4]) != "DIRC" {
		return nil, errIndex
	}
	f := &indexFile{data: data, hashSize: hashSize}
	f.version, f.count = binary.BigEndian.Uint32(data[4:]), binary.BigEndian.Uint32(data[8:])
	if f.version < 2 || f.version > 4 {
		return nil, fmt.Errorf("%w: index version %d", ErrUnknownFormat, f.version)
	}
	var entry IndexEntry
	var starts []int // each entry's offset, or -1 if it depends on the previous entry
	at := headerSize
	for range f.count {
		used := entry.parse(data[at:], hashSize, f.version)
		if used == 0 || escapes(entry.Path) {
			return nil, errForged
		}
		start := at
		if entry.sharesPrefix {
			start = -1
		}
		starts = append(starts, start)
		at += used
	}
	return f, f.readExtensions(at, starts)
}

func (f *indexFile) entries(each func(IndexEntry)) {
	var entry IndexEntry
	at := headerSize
	for range f.count {
		at += entry.parse(f.data[at:], f.hashSize, f.version)
		each(entry)
	}
}

// readExtensions also verifies the offset tables (EOIE and IEOT) that git uses to read an index in parallel. A forged
// table would show git other entries than the ones parsed here.
func (f *indexFile) readExtensions(end int, starts []int) (err error) {
	data := f.data
	word := func(at int) int { return int(binary.BigEndian.Uint32(data[at:])) }
	for _, digest := range []int{20, f.hashSize} {
		at := len(data) - f.hashSize - digest - 12
		if at >= 0 && string(data[at:at+4]) == "EOIE" && word(at+8) != end {
			return errForged
		}
	}
	for at := end; at+8+f.hashSize <= len(data); at += 8 + word(at+4) {
		next := min(at+8+word(at+4), len(data))
		switch name := string(data[at : at+4]); {
		case name == "link" && f.link != nil:
			return errForged
		case name == "link":
			f.link = data[at+8 : next]
		case name == "IEOT":
			entry := 0
			for block := at + 12; block+8 <= next; block += 8 {
				if entry >= len(starts) || starts[entry] != word(block) {
					return errForged
				}
				entry += word(block + 4)
			}
			if entry != len(starts) {
				return errForged
			}
		case name == "sdir":
		case name[0] < 'A' || name[0] > 'Z': // only an extension in upper case is optional
			err = fmt.Errorf("%w: index extension %q", ErrUnknownFormat, name)
		}
	}
	return err
}

// escapes reports whether a path leads out of the checkout. git never writes such a path, but would follow it.
func escapes(path []byte) bool {
	return bytes.HasPrefix(path, []byte("/")) ||
		bytes.Contains(path, []byte("..")) && strings.Contains("/"+string(path)+"/", "/../")
}

// IsIndex reports whether a file in a git folder holds index entries.
func IsIndex(name string) bool { return name == "index" || strings.HasPrefix(name, sharedPrefix) }

// Forged is like ReadIndex, and also reports whether the file is one that git cannot have written but might accept.
// Such an index could name nested repositories anywhere.
func Forged(a *safefs.Access, path string, hashSize int, each func(IndexEntry)) (forged bool, err error) {
	if irregular(a, path) {
		return true, errForged
	}
	err = ReadIndex(a, path, hashSize, each)
	return errors.Is(err, errForged), err
}

func irregular(a *safefs.Access, path string) bool {
	entry := a.Stat(path)
	return entry.Exists() && !entry.Unknown() && !entry.IsFile()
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
	e.Intent, e.Skipped = false, false
	if flags&0x4000 != 0 {
		e.Intent = data[at]&0x20 != 0
		e.Skipped = data[at]&0x40 != 0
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
