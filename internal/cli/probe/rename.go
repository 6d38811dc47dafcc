package probe

import (
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Renamed is what RenameParent and RenameNested add to a name.
const Renamed = ".renamed"

// renameParent leaves an empty folder at the old path, because later probes start in it.
func renameParent(dir string) error {
	parent := filepath.Dir(dir)
	if err := unix.Rename(parent, parent+Renamed); err != nil {
		return err
	}
	return os.MkdirAll(dir, 0o700)
}

// renameUnmounted renames a file even if something is mounted on it. The kernel refuses that only for a mount in the
// caller's own namespace, so this keeps the folder open and detaches all mounts. It needs a new mount namespace.
func renameUnmounted(path string) error {
	dir, err := unix.Open(filepath.Dir(path), unix.O_PATH|unix.O_CLOEXEC, 0)
	if err == nil {
		err = leaveAllMounts()
	}
	if err != nil {
		// Not wrapped, so that this errno is not mistaken for the rename's.
		return fmt.Errorf("cannot leave the mounts: %s", err.Error())
	}
	return unix.Renameat(dir, filepath.Base(path), dir, filepath.Base(path)+Renamed)
}

func leaveAllMounts() error {
	if err := unix.Mount("tmpfs", "/tmp", "tmpfs", 0, ""); err != nil {
		return err
	}
	if err := unix.Chdir("/tmp"); err != nil {
		return err
	}
	if err := unix.PivotRoot(".", "."); err != nil {
		return err
	}
	return unix.Unmount(".", unix.MNT_DETACH)
}
