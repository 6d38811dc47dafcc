package rootfs

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
)

// NewOverlay returns the detached mount for an Overlay.
//
// overlayfs does all its work with the rights of whoever mounted it, and the
// user chooses both layers. So this must run in a user namespace that maps
// nobody else, where a capability reaches only the user's own files.
func NewOverlay(m plan.Mount) (*os.File, error) {
	// A layer is mounted once. Without volatile, its unmount would sync the whole file system.
	options := []string{"userxattr", "volatile"}
	for option, dir := range map[string]string{"lowerdir": m.Source, "upperdir": m.Layer + "/upper", "workdir": m.Layer + "/work"} {
		fd, err := openSource(dir, unix.O_PATH|unix.O_DIRECTORY)
		if err != nil {
			return nil, fmt.Errorf("cannot open %s: %w", dir, err)
		}
		defer unix.Close(fd)
		options = append(options, option+"="+fdPath(fd))
	}
	tree, err := newFilesystem("overlay", plain, options...)
	if err == nil && checkReadOnly(tree) == nil {
		unix.Close(tree)
		err = errors.New("overlayfs fell back to read-only")
	}
	if err != nil {
		return nil, fail.New(fail.Failed, "cannot put a layer over %s: %v", m.Source, err).
			WithHint("a layer needs no mount below that folder, and %s on a local file system that is not itself an overlay; XDG_STATE_HOME moves it", m.Layer)
	}
	return os.NewFile(uintptr(tree), m.Target), nil
}
