package ceiling

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"sbx/internal/host/symlink"
)

var errNotRootOwned = errors.New("a user other than root can change this path")

// ResolveRootOwned follows the symlinks in an absolute path for as long as only root can change it. It stops at the
// first component that is missing or that another user could change, and returns the rest unresolved. It never looks
// inside a user's folder, where the user could have moved even a symlink that root owns.
func ResolveRootOwned(path string) (resolved, rest string) {
	result, _ := symlink.Walk(path, readRootOwnedLink) // an error only says why it stopped
	return result.Path, result.Rest
}

func readRootOwnedLink(path string) (target string, err error) {
	var stat unix.Stat_t
	if err := unix.Lstat(path, &stat); err != nil {
		return "", err
	}
	switch {
	case stat.Uid != 0:
		return "", errNotRootOwned
	case stat.Mode&unix.S_IFMT == unix.S_IFLNK:
		return os.Readlink(path)
	case stat.Mode&0o022 != 0 && stat.Mode&unix.S_ISVTX == 0:
		return "", errNotRootOwned
	}
	return "", nil
}
