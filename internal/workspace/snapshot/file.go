package snapshot

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"strings"

	"golang.org/x/sys/unix"

	"sbx/internal/workspace/safefs"
)

// File is one version of a file or symlink. The zero File means that there is none.
type File struct {
	// Mode holds the type and the permissions.
	Mode uint32 `cbor:",omitempty"`
	Size int64  `cbor:",omitempty"`
	// Object is the SHA-256 of the content, or of a symlink's target.
	Object string `cbor:",omitempty"`
}

// Exists reports whether f is a version at all.
func (f File) Exists() bool { return f.Mode != 0 }

// Stat describes the version as far as it can without its path.
func (f File) Stat() safefs.Entry { return safefs.Entry{Mode: f.Mode, Size: f.Size} }

// IsDir reports whether f is a folder.
func (f File) IsDir() bool { return f.Stat().IsDir() }

// HasContent reports whether f is a file or a symlink.
func (f File) HasContent() bool { return f.Stat().IsFile() || f.Stat().IsLink() }

func content(a *safefs.Access, path string, entry safefs.Entry) (io.ReadCloser, error) {
	if !entry.IsLink() {
		return a.Open(path)
	}
	target, err := a.Readlink(path)
	return io.NopCloser(strings.NewReader(target)), err
}

// describe reads what is at path, and also writes it to w. Anything but a file or a symlink gives the zero File.
func describe(a *safefs.Access, path string, w io.Writer) (File, error) {
	return describeEntry(a, path, a.Stat(path), w)
}

func describeEntry(a *safefs.Access, path string, entry safefs.Entry, w io.Writer) (File, error) {
	if !entry.IsFile() && !entry.IsLink() {
		return File{}, nil
	}
	from, err := content(a, path, entry)
	if safefs.Missing(err) {
		return File{}, nil
	} else if err != nil {
		return File{}, err
	}
	defer from.Close()
	hash := sha256.New()
	size, err := io.Copy(io.MultiWriter(hash, w), io.LimitReader(from, max(entry.Size, unix.PathMax)))
	return File{entry.Kind() | entry.Perm(), size, hex.EncodeToString(hash.Sum(nil))}, err
}

// Hash returns the version that is at path, without storing it.
func Hash(a *safefs.Access, path string) (File, error) { return describe(a, path, io.Discard) }

// Is reports whether path holds exactly this version. A folder counts as nothing.
func (f File) Is(a *safefs.Access, path string) bool {
	entry := a.Stat(path)
	if !entry.Exists() || entry.IsDir() {
		return !f.Exists()
	}
	if entry.Kind()|entry.Perm() != f.Mode || entry.IsFile() && entry.Size != f.Size {
		return false
	}
	now, err := Hash(a, path)
	return err == nil && now == f
}
