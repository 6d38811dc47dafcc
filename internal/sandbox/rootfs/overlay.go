package rootfs

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"sbx/internal/host/mount"
	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
)

// NewOverlay returns the detached mount for an Overlay.
//
// overlayfs does all its work with the rights of the process that mounted it, and the user chooses both layers.
// So this must run in a user namespace that maps nobody else, where a capability reaches only the user's files.
func NewOverlay(m plan.Mount) (*os.File, error) {
	// A layer is mounted only once. Without volatile, unmounting it would sync the whole file system.
	options := []string{"userxattr", "volatile"}
	dirs := map[string]string{"lowerdir": m.Source, "upperdir": m.Layer + "/upper", "workdir": m.Layer + "/work"}
	for option, dir := range dirs {
		fd, err := mount.Open(dir, unix.O_PATH|unix.O_DIRECTORY)
		if err != nil {
			return nil, fmt.Errorf("cannot open %s: %w", dir, err)
		}
		defer unix.Close(fd)
		options = append(options, option+"="+fdPath(fd))
	}
	tree, err := newFilesystem("overlay", mount.Writable, options...)
	if err == nil && mount.IsReadOnly(tree) {
		unix.Close(tree)
		err = errors.New("overlayfs fell back to read-only")
	}
	if err != nil {
		return nil, fail.New(fail.Failed, "cannot put a layer over %s: %v", m.Source, err).
			WithHint("that folder must have no mount below it, and %s must be on a local file system "+
				"that is not itself an overlay; set XDG_STATE_HOME to move it", m.Layer)
	}
	return os.NewFile(uintptr(tree), m.Target), nil
}
