package ceiling

import (
	"errors"
	"os"
	"strconv"
	"strings"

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
	// Without AT_STATX_DONT_SYNC, this would wait for the server of a FUSE mount at the path.
	const flags = unix.AT_SYMLINK_NOFOLLOW | unix.AT_NO_AUTOMOUNT | unix.AT_STATX_DONT_SYNC
	const fields = unix.STATX_TYPE | unix.STATX_MODE | unix.STATX_UID | unix.STATX_MNT_ID
	var stat unix.Statx_t
	if err := unix.Statx(unix.AT_FDCWD, path, flags, fields, &stat); err != nil {
		return "", err
	}
	switch {
	case stat.Uid != 0, path != "/" && mayBeUsersMount(&stat):
		return "", errNotRootOwned
	case stat.Mode&unix.S_IFMT == unix.S_IFLNK:
		return os.Readlink(path)
	case stat.Mode&0o022 != 0 && stat.Mode&unix.S_ISVTX == 0:
		return "", errNotRootOwned
	}
	return "", nil
}

// mayBeUsersMount recognizes the top of a user's FUSE mount, whose server can claim any owner and delay any answer.
func mayBeUsersMount(stat *unix.Statx_t) bool {
	if stat.Attributes&unix.STATX_ATTR_MOUNT_ROOT == 0 || stat.Dev_major != 0 {
		return false
	}
	table, _ := os.ReadFile("/proc/thread-self/mountinfo")
	id := strconv.FormatUint(stat.Mnt_id, 10) + " "
	for line := range strings.Lines(string(table)) {
		if strings.HasPrefix(line, id) {
			options := line[strings.LastIndexByte(line, ' '):]
			return strings.Contains(line, " - fuse") && !strings.Contains(options, ",user_id=0,")
		}
	}
	return true // it has just been unmounted
}
