package rootfs

import (
	"fmt"
	"strings"

	"golang.org/x/sys/unix"

	"sbx/internal/host/mount"
)

// newFilesystem returns a detached mount. Each option is NAME or NAME=VALUE.
func newFilesystem(kind string, flags mount.Flags, options ...string) (int, error) {
	context, err := unix.Fsopen(kind, unix.FSOPEN_CLOEXEC)
	if err != nil {
		return -1, fmt.Errorf("cannot mount %s: %w", kind, err)
	}
	defer unix.Close(context)
	for _, option := range append(options, "source="+kind) {
		if name, value, found := strings.Cut(option, "="); found {
			err = unix.FsconfigSetString(context, name, value)
		} else {
			err = unix.FsconfigSetFlag(context, name)
		}
		if err != nil {
			return -1, fmt.Errorf("cannot mount %s with %s: %w", kind, option, err)
		}
	}
	if err := unix.FsconfigCreate(context); err != nil {
		return -1, fmt.Errorf("cannot mount %s: %w", kind, err)
	}
	tree, err := unix.Fsmount(context, unix.FSMOUNT_CLOEXEC, int(flags))
	if err != nil {
		return -1, fmt.Errorf("cannot mount %s: %w", kind, err)
	}
	return tree, nil
}

func fdPath(fd int) string { return fmt.Sprintf("/proc/self/fd/%d", fd) }
