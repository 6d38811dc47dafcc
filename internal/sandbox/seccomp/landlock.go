package seccomp

import (
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"
)

// CloseAbstractSockets keeps the calling thread and its children from reaching abstract unix sockets made
// outside the sandbox. Kernels before 6.12, or without Landlock, cannot do that.
func CloseAbstractSockets() error {
	const firstWithScopes = 6
	abi, _, errno := unix.RawSyscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 || abi < firstWithScopes {
		return nil
	}
	attr := unix.LandlockRulesetAttr{Scoped: unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET}
	ruleset, _, errno := unix.RawSyscall(
		unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno == 0 {
		defer unix.Close(int(ruleset))
		_, _, errno = unix.RawSyscall(unix.SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0, 0)
	}
	if errno != 0 {
		return fmt.Errorf("cannot close the host's abstract sockets: %w", errno)
	}
	return nil
}
