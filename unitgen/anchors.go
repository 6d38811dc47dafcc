package unitgen

import (
	"errors"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"sbx/internal/host/mount"
	"sbx/internal/model/fail"
)

// maxAnchors limits the mounts that one start makes systemd set up.
const maxAnchors = 256

// systemMounts are the mount points that the search for an anchor passes through. Any other may be a user's,
// such as a FUSE file system or a removable disk, where the user decides what "owned by root" is shown for.
var systemMounts = []string{"/home", "/root", "/run", "/run/user"}

// Anchors returns the paths to name in the unit's ReadWritePaths, so that the writable paths lie below them.
//
// systemd resolves ReadWritePaths by name as root, and looks each path up twice. A user who could swap a part
// of one for a symlink could have any folder mounted on any other, such as their own on that of ExecStart.
// sbx-setup narrows the anchors down to the writable paths.
func Anchors(writable []string) ([]string, error) {
	root, err := mount.Open("/", unix.O_PATH)
	if err != nil {
		return nil, err
	}
	defer unix.Close(root)
	var all []string
	for _, wanted := range writable {
		found, err := anchor(root, "/", wanted, isSystemFolder)
		switch {
		case errors.Is(err, unix.ENOENT): // PID 1 knows whether that matters
		case err != nil:
			return nil, mount.Failure(wanted, err)
		default:
			all = append(all, found)
		}
	}
	slices.Sort(all)
	all = slices.Compact(all)
	if len(all) > maxAnchors {
		return nil, fail.New(fail.Denied, "the writable paths lie in more than %d system folders", maxAnchors).
			WithHint("name fewer paths in `write`, or use `--backend rootless`")
	}
	return all, nil
}

// anchor returns the deepest part of wanted that is reached only through trusted folders, starting from the open
// folder dir, whose path is at. It never looks into any other folder, or at a mounted file system that may be a
// user's, so a user cannot make it hang either.
func anchor(dir int, at, wanted string, trusted func(dir int) bool) (string, error) {
	if at == wanted || !trusted(dir) {
		if at == "/" {
			return "", errors.New("the root folder cannot be made writable, or is writable by others than root")
		}
		return at, nil
	}
	name, _, _ := strings.Cut(strings.TrimPrefix(wanted[len(at):], "/"), "/")
	next := path.Join(at, name)
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS | unix.RESOLVE_NO_XDEV}
	if slices.Contains(systemMounts, next) {
		how.Resolve = unix.RESOLVE_NO_SYMLINKS
	}
	fd, err := unix.Openat2(dir, name, &how)
	if errors.Is(err, unix.EXDEV) {
		return next, nil
	}
	if err != nil {
		return "", err
	}
	defer unix.Close(fd)
	return anchor(fd, next, wanted, trusted)
}

// isSystemFolder reports whether only root can change a folder. That covers ACLs, since the group bits show the
// most that one grants. It must also be open to all, or the result would tell a user what lies in it.
func isSystemFolder(dir int) bool {
	var stat unix.Stat_t
	return unix.Fstat(dir, &stat) == nil && stat.Uid == 0 && stat.Mode&0o022 == 0 && stat.Mode&0o011 == 0o011
}
