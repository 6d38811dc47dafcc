package sandbox

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// unignoreSignals lets commands start with every signal's default action. An ignored
// one would be inherited, and package signal cannot reach those that libc keeps for itself.
func unignoreSignals() {
	const ignore, last, maskSize = 1, 64, 8
	for number := uintptr(1); number <= last; number++ {
		var action, fallback [4]uint64 // a struct sigaction, which begins with the handler; zero is SIG_DFL
		_, _, _ = unix.RawSyscall6(
			unix.SYS_RT_SIGACTION, number, 0, uintptr(unsafe.Pointer(&action)), maskSize, 0, 0)
		if action[0] == ignore {
			_, _, _ = unix.RawSyscall6(
				unix.SYS_RT_SIGACTION, number, uintptr(unsafe.Pointer(&fallback)), 0, maskSize, 0, 0)
		}
	}
}
