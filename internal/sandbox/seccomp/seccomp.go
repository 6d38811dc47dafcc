// Package seccomp closes the parts of the kernel that agents have no use for.
// All of it acts on the calling thread and what that thread starts.
package seccomp

import (
	"errors"
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Options says what differs between sandboxes.
type Options struct {
	// Nested permits user namespaces.
	Nested bool
	// Root forbids making setuid and setgid files, which would be root's on the host.
	Root bool
}

// refused lists the calls that fail with EPERM. The keyrings are shared with the
// user's other processes; the rest are the usual ways into kernel bugs, or need
// a capability anyway.
var refused = []uint32{
	unix.SYS_ADD_KEY, unix.SYS_KEYCTL, unix.SYS_REQUEST_KEY,
	unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN, unix.SYS_USERFAULTFD, unix.SYS_SYSLOG,
	unix.SYS_OPEN_BY_HANDLE_AT, unix.SYS_ACCT, unix.SYS_QUOTACTL, unix.SYS_QUOTACTL_FD,
	unix.SYS_INIT_MODULE, unix.SYS_FINIT_MODULE, unix.SYS_DELETE_MODULE,
	unix.SYS_KEXEC_LOAD, unix.SYS_KEXEC_FILE_LOAD, unix.SYS_SWAPON, unix.SYS_SWAPOFF,
}

// absent lists the calls that fail with ENOSYS, so that programs fall back.
// io_uring would do its work past this filter.
var absent = []uint32{unix.SYS_IO_URING_SETUP, unix.SYS_IO_URING_ENTER, unix.SYS_IO_URING_REGISTER}

// families lists the sockets that may be made. Others, such as vsock, know no network namespace.
var families = []uint32{unix.AF_UNIX, unix.AF_INET, unix.AF_INET6, unix.AF_NETLINK}

// modeArgument says, for a call that sets a file's mode, which argument that is.
type modeArgument struct{ call, index uint32 }

func build(options Options) program {
	var p program
	p.onlyNativeCalls()
	for _, call := range refused {
		p.refuse(call, unix.EPERM)
	}
	for _, call := range absent {
		p.refuse(call, unix.ENOSYS)
	}
	p.refuseValues(unix.SYS_IOCTL, 1, unix.TIOCSTI, unix.TIOCLINUX, unix.TIOCSETD)
	p.allowValues(unix.SYS_SOCKET, 0, unix.EAFNOSUPPORT, families...)
	p.allowValues(unix.SYS_SOCKETPAIR, 0, unix.EAFNOSUPPORT, families...)
	if !options.Nested {
		p.refuseBits(unix.SYS_UNSHARE, 0, unix.CLONE_NEWUSER)
		p.refuseBits(unix.SYS_CLONE, 0, unix.CLONE_NEWUSER)
		p.refuse(unix.SYS_CLONE3, unix.ENOSYS) // its flags are behind a pointer
	}
	if options.Root {
		common := []modeArgument{{unix.SYS_FCHMOD, 1}, {unix.SYS_FCHMODAT, 2}, {unix.SYS_FCHMODAT2, 2}, {unix.SYS_OPENAT, 3}, {unix.SYS_MKNODAT, 2}}
		for _, mode := range append(common, olderModeCalls...) {
			p.refuseBits(mode.call, mode.index, unix.S_ISUID|unix.S_ISGID)
		}
		p.refuse(unix.SYS_OPENAT2, unix.ENOSYS) // likewise
	}
	p.emit(finish(unix.SECCOMP_RET_ALLOW))
	return p
}

// Install needs no_new_privs.
func Install(options Options) error {
	p := build(options)
	compiled := unix.SockFprog{Len: uint16(len(p)), Filter: &p[0]}
	// SPEC_ALLOW keeps older kernels from slowing every process that has a filter.
	_, _, errno := unix.RawSyscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW, uintptr(unsafe.Pointer(&compiled)))
	if errno != 0 {
		return fmt.Errorf("cannot install the system call filter: %w", errno)
	}
	return nil
}

// Check tries calls that would fail in another way without the filter.
func Check(options Options) error {
	if err := unix.IoctlSetInt(-1, unix.TIOCSTI, 0); !errors.Is(err, unix.EPERM) {
		return errors.New("the system call filter has no effect")
	}
	if !options.Nested && !errors.Is(unix.Unshare(unix.CLONE_NEWUSER), unix.EPERM) {
		return errors.New("user namespaces are not refused")
	}
	return nil
}

// CloseAbstractSockets keeps the thread from reaching abstract unix sockets made
// outside the sandbox. Kernels before 6.12, or without Landlock, cannot do that.
func CloseAbstractSockets() error {
	const firstWithScopes = 6
	abi, _, errno := unix.RawSyscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 || abi < firstWithScopes {
		return nil
	}
	attr := unix.LandlockRulesetAttr{Scoped: unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET}
	ruleset, _, errno := unix.RawSyscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno == 0 {
		defer unix.Close(int(ruleset))
		_, _, errno = unix.RawSyscall(unix.SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0, 0)
	}
	if errno != 0 {
		return fmt.Errorf("cannot close the host's abstract sockets: %w", errno)
	}
	return nil
}
