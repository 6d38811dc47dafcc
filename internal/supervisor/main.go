// Package supervisor is the part of sbx-init that stays outside the sandbox.
//
// In a unit it starts as root. As root it reads the credentials, checks what
// systemd was asked for, makes the writable mounts and starts PID 1 as the
// caller; then it becomes the caller itself. It never opens a path of the
// user's with root's rights. It knows nothing of policy or the bus.
package supervisor

import (
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"sbx/internal/proto/launch"
	"sbx/internal/proto/wire"
	"sbx/internal/sandbox"
)

// Main plays one of sbx-init's roles. It must be called on the main thread, locked.
func Main(role string) error {
	// A child that is started through /proc/self/exe would be named after that.
	name := []byte("sbx-init\x00")
	_ = unix.Prctl(unix.PR_SET_NAME, uintptr(unsafe.Pointer(&name[0])), 0, 0, 0)
	parent, err := connect(role)
	if err != nil {
		return fmt.Errorf("cannot reach the process that started it: %w", err)
	}
	switch role {
	case launch.RoleUnit, launch.RoleRootless:
		return keep(parent, role == launch.RoleUnit)
	case launch.RoleInside:
		return sandbox.Main(parent)
	case launch.RoleLayers:
		return mountLayers(parent)
	}
	return fmt.Errorf("%q is not a role", role)
}

func connect(role string) (*wire.Conn, error) {
	if role == launch.RoleUnit {
		return wire.Dial(launch.BootSocket)
	}
	conn, err := wire.FromFile(os.Stdin)
	if err != nil {
		return nil, err
	}
	// Descriptor 0 is free now, and must not go to a file that matters.
	_, err = unix.Open(os.DevNull, unix.O_RDONLY, 0)
	return conn, err
}
