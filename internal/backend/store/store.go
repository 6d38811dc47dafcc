// Package store keeps the files of a backend: secrets, records, and the folder of
// each running sandbox. sbxd keeps them as root, the rootless backend as the
// user. It knows nothing of systemd, and trusts its caller to say who may see what.
package store

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"sbx/internal/host/atomicfile"
	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
)

// Store is one backend's files.
type Store struct {
	// State holds what is permanent. Run holds a folder and a control socket for each running sandbox.
	State, Run string
	// Charge, if set, is asked before a sandbox's rules are written for its user, and may refuse their size.
	Charge func(id, path string, size int) error
	// Complete, if set, has the last word on a sandbox's rules each time that they are written. It runs under their
	// lock, so it must not wait for anything.
	Complete func(id string, rules *plan.Rules) error
}

// RunDir is a running sandbox's folder, which only the backend can enter.
func (s Store) RunDir(id string) string { return filepath.Join(s.Run, id) }

// LiveDir is the gateway's working directory. A process that starts in it can read the rules, as any user.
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

// isTemp reports whether a file is the leftover of an interrupted write. Release 0.1.1 used the prefix ".new-".
func isTemp(name string) bool { return atomicfile.IsTemp(name) || strings.HasPrefix(name, ".new-") }
