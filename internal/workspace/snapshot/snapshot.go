// Package snapshot stores versions of files by their content, so that they can be put back.
//
// The store lies in sbx's state folder, which no sandbox can see. A file is always copied into it, and never linked:
// a sandbox could write through the other name. The package does not know why a version is kept.
package snapshot

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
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

// Store is a folder of objects, each named by its hash. Its callers must keep Prune from running beside a Save.
type Store string

// Open returns the store in a project's state folder. The name holds the version of the format.
func Open(dir string) Store { return Store(filepath.Join(dir, "objects.v1")) }

func (s Store) path(object string) string { return filepath.Join(string(s), object) }

func content(a *safefs.Access, path string, entry safefs.Entry) (io.ReadCloser, error) {
	if !entry.IsLink() {
		return a.Open(path)
	}
	target, err := a.Readlink(path)
	return io.NopCloser(strings.NewReader(target)), err
}

// describe reads what is at path, and also writes it to w. Anything but a file or a symlink gives the zero File.
func describe(a *safefs.Access, path string, w io.Writer) (File, error) {
	entry := a.Stat(path)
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

// Is reports whether path holds exactly this version. A folder counts as nothing.
func (f File) Is(a *safefs.Access, path string) bool {
	entry := a.Stat(path)
	if !entry.Exists() || entry.IsDir() {
		return !f.Exists()
	}
	if entry.Kind()|entry.Perm() != f.Mode || entry.IsFile() && entry.Size != f.Size {
		return false
	}
	now, err := describe(a, path, io.Discard)
	return err == nil && now == f
}

// Save stores what is at path.
func (s Store) Save(a *safefs.Access, path string) (File, error) {
	switch entry := a.Stat(path); {
	case entry.Unknown():
		return File{}, &fs.PathError{Op: "save", Path: path, Err: errors.New("cannot tell what is there")}
	case !entry.IsFile() && !entry.IsLink():
		return File{}, nil
	}
	if err := os.MkdirAll(string(s), 0o700); err != nil {
		return File{}, err
	}
	temp, err := os.CreateTemp(string(s), "new-")
	if err != nil {
		return File{}, err
	}
	file, err := describe(a, path, temp)
	err = errors.Join(err, temp.Close())
	if err == nil && file.Exists() && !s.has(file) {
		return file, os.Rename(temp.Name(), s.path(file.Object))
	}
	return file, errors.Join(err, os.Remove(temp.Name()))
}

// has reports whether a version's object is intact. Such an object is never replaced, since it may be on the disk
// already while the new copy is not.
func (s Store) has(f File) bool {
	stored, err := describe(safefs.Plain, s.path(f.Object), io.Discard)
	return err == nil && stored.Object == f.Object
}

// Read returns a version's content. It fails if the object is damaged, as it may be after a power cut.
func (s Store) Read(f File) ([]byte, error) {
	if !f.Exists() {
		return nil, nil
	}
	data, err := safefs.Plain.Read(s.path(f.Object), f.Size)
	if sum := sha256.Sum256(data); err == nil && hex.EncodeToString(sum[:]) != f.Object {
		err = &fs.PathError{Op: "read", Path: s.path(f.Object), Err: errors.New("the stored version is damaged")}
	}
	return data, err
}

// Export gives a version's content a name outside the store, on the same file system. That takes no space.
func (s Store) Export(f File, path string) error {
	if err := safefs.MkdirPrivate(filepath.Dir(path)); err != nil {
		return err
	}
	return os.Link(s.Path(f), path) //nolint:forbidigo // both are in sbx's state folder, which no sandbox sees
}

// Path returns the file that holds a version's content.
func (s Store) Path(f File) string { return s.path(f.Object) }

// Prune removes every object that is not wanted.
func (s Store) Prune(wanted map[string]bool) {
	names, _ := safefs.Plain.Names(string(s))
	for _, name := range names {
		if !wanted[name] {
			_ = safefs.Plain.Remove(s.path(name)) // the next call tries again
		}
	}
}
