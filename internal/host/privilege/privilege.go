// Package privilege gives up identities and capabilities. The kernel keeps both
// for each thread, so each function says which threads it acts on.
package privilege

import (
	"errors"
	"fmt"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"sbx/internal/model/plan"
)

// Set is a set of capabilities.
type Set uint64

// Of makes a set from CAP_* numbers.
func Of(capabilities ...uintptr) Set {
	var set Set
	for _, capability := range capabilities {
		set |= 1 << capability
	}
	return set
}

// Drop makes every thread the given user, with no capability, even if that is
// root. With nil the process stays who it is. Either way it is not dumpable
// afterwards, so the user's other processes cannot read its memory.
func Drop(who *plan.Identity) error {
	if who != nil {
		if err := become(who); err != nil {
			return fmt.Errorf("cannot become uid %d: %w", who.UID, err)
		}
	}
	if who != nil || os.Geteuid() == 0 {
		if err := LimitProcess(0, 0); err != nil {
			return err
		}
	}
	return Undumpable()
}

// OpenAs makes the calling thread open files with the user's rights, and leaves it only these capabilities.
// It stays root in all else, so the user can neither signal it nor set its limits.
func OpenAs(who plan.Identity, kept Set) error {
	if err := unix.Setgroups(groups(&who)); err != nil { // unlike syscall's, this acts on one thread
		return fmt.Errorf("cannot take the groups of uid %d: %w", who.UID, err)
	}
	// These calls report no failure, but each returns what was set before.
	_, _ = unix.Setfsgid(int(who.GID)), unix.Setfsuid(int(who.UID))
	gid, _ := unix.SetfsgidRetGid(-1)
	uid, _ := unix.SetfsuidRetUid(-1)
	if uid != int(who.UID) || gid != int(who.GID) {
		return fmt.Errorf("cannot open files as uid %d", who.UID)
	}
	return LimitThread(kept, kept)
}

func groups(who *plan.Identity) []int {
	list := make([]int, len(who.Groups))
	for i, gid := range who.Groups {
		list[i] = int(gid)
	}
	return list
}

func become(who *plan.Identity) error {
	if err := syscall.Setgroups(groups(who)); err != nil {
		return err
	}
	if err := syscall.Setresgid(int(who.GID), int(who.GID), int(who.GID)); err != nil {
		return err
	}
	return syscall.Setresuid(int(who.UID), int(who.UID), int(who.UID))
}

// Undumpable closes the process to ptrace and its /proc entry to the same user.
func Undumpable() error {
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return fmt.Errorf("cannot become undumpable: %w", err)
	}
	return nil
}

func encode(permitted, effective Set) (*unix.CapUserHeader, *[2]unix.CapUserData) {
	return &unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &[2]unix.CapUserData{
		{Permitted: uint32(permitted), Effective: uint32(effective)},
		{Permitted: uint32(permitted >> 32), Effective: uint32(effective >> 32)},
	}
}

// LimitProcess sets the capabilities of every thread. The inheritable set is
// emptied, and the ambient one with it.
func LimitProcess(permitted, effective Set) error {
	header, data := encode(permitted, effective)
	_, _, errno := syscall.AllThreadsSyscall(unix.SYS_CAPSET, uintptr(unsafe.Pointer(header)), uintptr(unsafe.Pointer(data)), 0)
	if errno != 0 {
		return fmt.Errorf("cannot drop capabilities: %w", errno)
	}
	return nil
}

// LimitThread is LimitProcess for the calling thread, to which the goroutine must be locked.
func LimitThread(permitted, effective Set) error {
	header, data := encode(permitted, effective)
	if err := unix.Capset(header, &data[0]); err != nil {
		return fmt.Errorf("cannot set capabilities: %w", err)
	}
	return nil
}

// Without does work with none of the calling thread's capabilities in effect.
func Without(work func() error) error {
	header, data := encode(0, 0)
	if err := unix.Capget(header, &data[0]); err != nil {
		return fmt.Errorf("cannot read capabilities: %w", err)
	}
	lowered := *data
	lowered[0].Effective, lowered[1].Effective = 0, 0
	if err := unix.Capset(header, &lowered[0]); err != nil {
		return fmt.Errorf("cannot set capabilities: %w", err)
	}
	return errors.Join(work(), unix.Capset(header, &data[0]))
}

// Held returns every capability that the calling thread has or could pass on.
func Held() (Set, error) {
	header, data := encode(0, 0)
	if err := unix.Capget(header, &data[0]); err != nil {
		return 0, fmt.Errorf("cannot read capabilities: %w", err)
	}
	return Set(data[0].Permitted|data[0].Inheritable) | Set(data[1].Permitted|data[1].Inheritable)<<32, nil
}

// SealThread keeps the calling thread and its children from gaining anything
// by running a program. It needs CAP_SETPCAP.
func SealThread() error {
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("cannot set no_new_privs: %w", err)
	}
	for capability := uintptr(0); ; capability++ {
		held, err := unix.PrctlRetInt(unix.PR_CAPBSET_READ, capability, 0, 0, 0)
		if err != nil {
			return nil //nolint:nilerr // past this kernel's last capability
		}
		if held == 0 {
			continue
		}
		if err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0); err != nil {
			return fmt.Errorf("cannot empty the bounding set: %w", err)
		}
	}
}
