package snapshot

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"sbx/internal/workspace/safefs"
)

// Versions keeps single files while a run lasts. Unlike a Store it does not compress them, so that one can be handed to
// the user even on a full disk. Its callers must keep Prune from running beside a Save.
type Versions string

// OpenVersions returns the versions in a project's state folder. The name holds the version of the format.
func OpenVersions(dir string) Versions { return Versions(filepath.Join(dir, "objects.v1")) }

func (s Versions) path(object string) string { return filepath.Join(string(s), object) }

// Save stores what is at path.
func (s Versions) Save(a *safefs.Access, path string) (File, error) {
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
func (s Versions) has(f File) bool {
	stored, err := describe(safefs.Plain, s.path(f.Object), io.Discard)
	return err == nil && stored.Object == f.Object
}

// Read returns a version's content. It fails if the object is damaged, as it may be after a power cut.
func (s Versions) Read(f File) ([]byte, error) {
	if !f.Exists() {
		return nil, nil
	}
	data, err := safefs.Plain.Read(s.path(f.Object), f.Size)
	if sum := sha256.Sum256(data); err == nil && hex.EncodeToString(sum[:]) != f.Object {
		err = &fs.PathError{Op: "read", Path: s.path(f.Object), Err: errDamaged}
	}
	return data, err
}

// Export gives a version's content a name outside the store, on the same file system. That takes no space.
func (s Versions) Export(f File, path string) error {
	if err := safefs.MkdirPrivate(filepath.Dir(path)); err != nil {
		return err
	}
	return os.Link(s.Path(f), path) //nolint:forbidigo // both are in sbx's state folder, which no sandbox sees
}

// Path returns the file that holds a version's content.
func (s Versions) Path(f File) string { return s.path(f.Object) }

// Prune removes every object that is not wanted.
func (s Versions) Prune(wanted map[string]bool) {
	names, _ := safefs.Plain.Names(string(s))
	for _, name := range names {
		if !wanted[name] {
			_ = safefs.Plain.Remove(s.path(name)) // the next call tries again
		}
	}
}
