package review

import (
	"bytes"
	"compress/zlib"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"
	"syscall"

	"github.com/rogpeppe/go-internal/diff"

	"sbx/internal/model/text"
	"sbx/internal/workspace/git"
	"sbx/internal/workspace/safefs"
)

// Files up to maxText are compared by line, and those up to maxPatched go into a patch.
const (
	maxText    = 8 << 20
	maxPatched = 64 << 20
)

// content is one side of a change as git sees it. mode is 0 for anything but a file or a symlink.
type content struct {
	mode uint32
	data []byte
}

func (h *Held) contents(item Item) (old, held content, err error) {
	defer h.layer.Access().Close() // a closed pipe may end the process at any time
	if old, err = readContent(h.layer.Access(), item.Path, item.Old); err == nil {
		held, err = readContent(h.layer.Access(), h.source(item.Change), item.New)
	}
	return old, held, err
}

func readContent(access *safefs.Access, path string, entry safefs.Entry) (content, error) {
	switch {
	case entry.IsLink():
		to, err := access.Readlink(path)
		return content{git.ModeLink, []byte(to)}, err
	case entry.IsFile() || entry.Unknown():
		data, err := access.Read(path, maxPatched)
		return content{0o100644 | entry.Mode&0o100/0o100*0o111, data}, err
	}
	return content{}, nil
}

func reason(err error) string {
	if errors.Is(err, syscall.EFBIG) {
		return "it is larger than " + text.Size(maxPatched)
	}
	return err.Error()
}

func verb(item Item) string {
	switch {
	case !item.Old.Exists():
		return "is new"
	case !item.New.Exists():
		return "is deleted"
	}
	return "has changed"
}

// object is git's name for the content.
func (c content) object(size int) []byte {
	if c.mode == 0 {
		return make([]byte, size)
	}
	hash := sha1.New()
	if size == sha256.Size {
		hash = sha256.New()
	}
	fmt.Fprintf(hash, "blob %d\x00%s", len(c.data), c.data)
	return hash.Sum(nil)
}

// hunksOf returns the hunks of a unified diff. It uses git's test for text: no NUL near the start.
func hunksOf(old, held []byte) (hunks string, isText bool) {
	for _, data := range [][]byte{old, held} {
		if len(data) > maxText || bytes.IndexByte(data[:min(len(data), 8000)], 0) >= 0 {
			return "", false
		}
	}
	_, hunks, _ = strings.Cut(string(diff.Diff("old", old, "new", held)), "+++ new\n")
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
