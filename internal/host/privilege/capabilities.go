// Package privilege changes a process's identity and gives up its capabilities. The kernel keeps both
// per thread, so each function says which threads it acts on.
package privilege

import (
	"errors"
	"fmt"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Set is a set of capabilities, with one bit for each CAP_* number.
type Set uint64

func encode(set Set) (*unix.CapUserHeader, *[2]unix.CapUserData) {
	low, high := uint32(set), uint32(set>>32)
	return &unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3},
		&[2]unix.CapUserData{{Permitted: low, Effective: low}, {Permitted: high, Effective: high}}
}

// Limit leaves every thread only these capabilities. It empties the inheritable and ambient sets.
func Limit(kept Set) error {
	header, data := encode(kept)
	_, _, errno := syscall.AllThreadsSyscall(
		unix.SYS_CAPSET, uintptr(unsafe.Pointer(header)), uintptr(unsafe.Pointer(data)), 0)
	if errno != 0 {
		return fmt.Errorf("cannot drop capabilities: %w", errno)
	}
	return nil
}

// Without runs work with no effective capability. The goroutine must be locked to its thread.
func Without(work func() error) error {
	header, data := encode(0)
	if err := unix.Capget(header, &data[0]); err != nil {
		return fmt.Errorf("cannot read capabilities: %w", err)
	}
	lowered := *data
	lowered[0].Effective = 0
	lowered[1].Effective = 0
	if err := unix.Capset(header, &lowered[0]); err != nil {
		return fmt.Errorf("cannot set capabilities: %w", err)
	}
	err := work()
	return errors.Join(err, unix.Capset(header, &data[0]))
}

// Held returns every capability that the calling thread has or could pass on.
func Held() (Set, error) {
	header, data := encode(0)
	if err := unix.Capget(header, &data[0]); err != nil {
		return 0, fmt.Errorf("cannot read capabilities: %w", err)
	}
	return Set(data[0].Permitted|data[0].Inheritable) | Set(data[1].Permitted|data[1].Inheritable)<<32, nil
}

// NoNewPrivileges keeps the calling thread and its children from gaining privilege by running a program.
func NoNewPrivileges() error {
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("cannot set no_new_privs: %w", err)
	}
	return nil
}

// EmptyBoundingSet acts on the calling thread, and so on its children. It needs CAP_SETPCAP.
func EmptyBoundingSet() error {
	for capability := uintptr(0); ; capability++ {
		err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0)
		if errors.Is(err, unix.EINVAL) {
			return nil // past this kernel's last capability
		}
		if err != nil {
			return fmt.Errorf("cannot empty the bounding set: %w", err)
		}
	}
}

// Undumpable keeps other processes of the same user from tracing this one, or reading its memory or descriptors.
func Undumpable() error {
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return fmt.Errorf("cannot become undumpable: %w", err)
	}
	return nil
}
