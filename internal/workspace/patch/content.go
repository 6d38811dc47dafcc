package patch

import (
	"bytes"
	"compress/zlib"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"io"
	"strings"

	"github.com/rogpeppe/go-internal/diff"
	"golang.org/x/sys/unix"

	"sbx/internal/model/text"
	"sbx/internal/workspace/git"
	"sbx/internal/workspace/safefs"
)

// Files up to MaxText are compared by line, and those up to MaxSize go into a patch.
const (
	MaxText = 8 << 20
	MaxSize = 64 << 20
)

// Content is one side of a change as git sees it. Mode is 0 for anything but a file or a symlink.
type Content struct {
	Mode uint32
	Data []byte
}

// Mode returns git's mode for the type and permissions of a file or symlink.
func Mode(mode uint32) uint32 {
	if mode&unix.S_IFMT == unix.S_IFLNK {
		return git.ModeLink
	}
	return 0o100644 | mode&0o100/0o100*0o111
}

// Read returns the content of the entry at path.
func Read(access *safefs.Access, path string, entry safefs.Entry) (Content, error) {
	switch {
	case entry.IsLink():
		to, err := access.Readlink(path)
		return Content{git.ModeLink, []byte(to)}, err
	case entry.IsFile() || entry.Unknown():
		data, err := access.Read(path, MaxSize)
		return Content{Mode(entry.Mode), data}, err
	}
	return Content{}, nil
}

// object is git's name for the content.
func (c Content) object(size int) []byte {
	if c.Mode == 0 {
		return make([]byte, size)
	}
	hash := sha1.New()
	if size == sha256.Size {
		hash = sha256.New()
	}
	fmt.Fprintf(hash, "blob %d\x00%s", len(c.Data), c.Data)
	return hash.Sum(nil)
}

// Hunks returns the hunks of a unified diff. It uses git's test for text: no NUL near the start.
func Hunks(old, next []byte) (hunks string, isText bool) {
	for _, data := range [][]byte{old, next} {
		if len(data) > MaxText || bytes.IndexByte(data[:min(len(data), 8000)], 0) >= 0 {
			return "", false
		}
	}
	_, hunks, _ = strings.Cut(string(diff.Diff("old", old, "new", next)), "+++ new\n")
	return hunks, true
}

// harmless reports whether a terminal would only show the text. CRLF is a line end.
func harmless(s string) bool {
	s = strings.ReplaceAll(s, "\r\n", "\n")
	return text.Block(s) == s
}

// quoteName quotes a name as git reads it back.
func quoteName(name string) string {
	if text.Line(name) == name && !strings.ContainsAny(name, `" \`) {
		return name
	}
	printable := text.Line(name) == name
	out := []byte{'"'}
	for _, c := range []byte(name) {
		switch {
		case c == '"' || c == '\\':
			out = append(out, '\\', c)
		case c < ' ' || c >= 0x7f && !printable:
			out = fmt.Appendf(out, `\%03o`, c)
		default:
			out = append(out, c)
		}
	}
	return string(out) + `"`
}

// writeBinary writes git's binary patch: deflated, and in lines of base 85 that start with their length.
func writeBinary(w io.Writer, data []byte) {
	const (
		lengths  = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
		alphabet = "0123456789" + lengths + "!#$%&()*+-;<=>?@^_`{|}~"
	)
	var deflated bytes.Buffer
	deflater := zlib.NewWriter(&deflated)
	_, _ = deflater.Write(data) // writing to a buffer cannot fail
	_ = deflater.Close()
	fmt.Fprintf(w, "GIT binary patch\nliteral %d\n", len(data))
	for deflated.Len() > 0 {
		var padded [len(lengths)]byte
		n := copy(padded[:], deflated.Next(len(padded)))
		line := []byte{lengths[n-1]}
		for i := 0; i < n; i += 4 {
			word := binary.BigEndian.Uint32(padded[i:])
			for unit := uint32(85 * 85 * 85 * 85); unit > 0; unit /= 85 {
				line = append(line, alphabet[word/unit%85])
			}
		}
		fmt.Fprintf(w, "%s\n", line)
	}
	fmt.Fprintln(w)
}
