// Package store is the files of a backend: secrets, records, and the folder of
// each running sandbox. sbxd keeps them as root, the rootless backend as the
// user. It knows nothing of systemd, and trusts its caller to say who may see what.
package store

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"sbx/internal/model/fail"
)

// draftPrefix marks a file that is not whole yet.
const draftPrefix = ".new-"

// Store is one backend's files.
type Store struct {
	// State lasts. Run holds a folder and a control socket for each running sandbox.
	State, Run string
}

// RunDir is a running sandbox's folder, which only the backend can enter.
func (s Store) RunDir(id string) string { return filepath.Join(s.Run, id) }

// LiveDir is the gateway's working directory. A gateway that is put there can read it as any user.
func (s Store) LiveDir(id string) string { return filepath.Join(s.Run, id, "live") }

// Socket is a sandbox's control socket.
func (s Store) Socket(id string) string { return filepath.Join(s.Run, id+".sock") }

func (s Store) recordsDir(uid uint32) string { return filepath.Join(s.State, "records", number(uid)) }

func (s Store) recordPath(uid uint32, id string) string {
	return filepath.Join(s.recordsDir(uid), id+".json")
}

// LogPath is the file to which a sandbox's gateway appends.
func (s Store) LogPath(uid uint32, id string) string {
	return filepath.Join(s.recordsDir(uid), id+".log")
}

func number(uid uint32) string { return strconv.FormatUint(uint64(uid), 10) }

// NoSandbox is the answer for an id that does not exist, and for another user's.
func NoSandbox(id string) error {
	return fail.New(fail.NotFound, "there is no sandbox %.40q", id).WithHint("`sbxctl list --all` shows them")
}

func names(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	list := make([]string, len(entries))
	for i, entry := range entries {
		list[i] = entry.Name()
	}
	return list, err
}

// clearDrafts removes what a replace that was killed left in the folder, and keeps other writers out until unlock.
func clearDrafts(dir string) (unlock func()) {
	folder, err := os.Open(dir)
	if err != nil {
		return func() {}
	}
	_ = unix.Flock(int(folder.Fd()), unix.LOCK_EX)
	entries, _ := folder.Readdirnames(-1)
	for _, entry := range entries {
		if strings.HasPrefix(entry, draftPrefix) {
			_ = os.Remove(filepath.Join(dir, entry))
		}
	}
	return func() { folder.Close() }
}

// replace writes a file by rename, so that the old content is whole until the
// new is. A durable one is also on the disk by then.
func replace(path string, content []byte, mode os.FileMode, durable bool) error {
	file, err := os.CreateTemp(filepath.Dir(path), draftPrefix+"*")
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err == nil && durable {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Chmod(mode), file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		_ = os.Remove(file.Name())
		if inner, ok := errors.AsType[*os.PathError](err); ok {
			err = inner.Err
		}
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	return nil
}
