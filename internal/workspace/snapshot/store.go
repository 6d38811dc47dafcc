// Package snapshot records folders and files by their content, so that they can be compared and put back.
//
// The store lies in sbx's state folder, which no sandbox can see. A file is always copied into it, and never linked:
// a sandbox could write through the other name. The package changes nothing in a project.
package snapshot

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/fxamacker/cbor/v2"

	"sbx/internal/workspace/safefs"
)

// Store holds a project's snapshots and its trash. It is safe for concurrent use. Its folder has:
//
//	objects/X/HASH   the content of a file or symlink, or the listing of a folder; with .zst if it is compressed
//	runs/ID          a Run
//	trash/ENTRY      a Trashed, and the folder that it has taken
//	latest           the listings of the newest snapshot, as a cache; latest-elsewhere is that of other folders
//	upkeep           when old records were last removed, and how much has been added since
type Store struct {
	dir string
	// added counts the bytes of new objects.
	added atomic.Int64
	// cannotClone is set once the file system has refused a reflink.
	cannotClone atomic.Bool
	// peeked is set once a snapshot has been taken whose files are only in the project.
	peeked atomic.Bool

	mutex sync.RWMutex
	// listings holds, by their hashes, the listings that are in memory.
	listings map[string]string
	// decoded holds some of the same.
	decoded map[string][]Entry
}

// Open returns the store in a project's state folder. The name holds the version of the format.
func Open(dir string) *Store {
	return &Store{dir: filepath.Join(dir, "snapshots.v1"), listings: map[string]string{}, decoded: map[string][]Entry{}}
}

func (s *Store) path(names ...string) string { return filepath.Join(s.dir, filepath.Join(names...)) }

// Size returns the disk space that the snapshots and the trash use.
func (s *Store) Size() int64 { return safefs.Size(s.dir) }

// Hold keeps every object in the store until the file is closed, whether or not a record names it.
func (s *Store) Hold() (*os.File, error) {
	if err := safefs.MkdirPrivate(s.path("objects")); err != nil {
		return nil, err
	}
	return safefs.Share(s.path("objects"))
}

// LockWrites lets only one process at a time put files into the project, until the file is closed.
func (s *Store) LockWrites() (*os.File, error) {
	if err := safefs.MkdirPrivate(s.path("trash")); err != nil {
		return nil, err
	}
	return safefs.Lock(s.path("trash"))
}

// Scratch returns a new private folder. The caller removes it.
func (s *Store) Scratch() (string, error) {
	if err := safefs.MkdirPrivate(s.path("scratch")); err != nil {
		return "", err
	}
	return os.MkdirTemp(s.path("scratch"), "")
}

const maxRecordSize = 1 << 30

// encode gives equal values the same bytes.
func encode(value any) []byte {
	mode, _ := cbor.EncOptions{Sort: cbor.SortCoreDeterministic}.EncMode() // the options are valid
	data, _ := mode.Marshal(value)                                         // cannot fail for strings and numbers
	return data
}

// decode accepts paths that are not UTF-8, and lists of any length.
func decode(data []byte, into any) error {
	options := cbor.DecOptions{UTF8: cbor.UTF8DecodeInvalid, MaxArrayElements: 1 << 30, MaxMapPairs: 1 << 30}
	mode, _ := options.DecMode() // the options are valid
	return mode.Unmarshal(data, into)
}

func saveRecord(path string, value any) error {
	if err := safefs.MkdirPrivate(filepath.Dir(path)); err != nil {
		return err
	}
	return safefs.Plain.WriteBytes(path, encode(value))
}

func loadRecord(path string, into any) error {
	data, err := safefs.Plain.Read(path, maxRecordSize)
	if err == nil && decode(data, into) != nil {
		return fmt.Errorf("%s is damaged", path)
	}
	return err
}
