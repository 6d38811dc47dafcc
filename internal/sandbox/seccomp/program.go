package seccomp

import (
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Offsets in struct seccomp_data. Both architectures are little-endian.
const (
	numberOffset    = 0
	archOffset      = 4
	argumentsOffset = 16
	x32Bit          = 0x40000000
)

// program is classic BPF. Between rules, the accumulator holds the call's number.
// A rule that looks at an argument decides the call, so each call can have only one rule.
type program []unix.SockFilter

func (p *program) emit(instructions ...unix.SockFilter) { *p = append(*p, instructions...) }

func load(offset uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
}

// loadArgument takes the low half, which is all that the kernel reads of these arguments.
func loadArgument(index uint32) unix.SockFilter { return load(argumentsOffset + 8*index) }

func jump(test uint16, value uint32, skipIfSo, skipIfNot int) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_JMP | test | unix.BPF_K, K: value, Jt: uint8(skipIfSo), Jf: uint8(skipIfNot)}
}

func finish(action uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: action}
}

func failWith(errno unix.Errno) unix.SockFilter {
	return finish(unix.SECCOMP_RET_ERRNO | uint32(errno))
}

// onlyNativeCalls blocks the 32-bit and x32 entry points, whose numbers mean other calls.
func (p *program) onlyNativeCalls() {
	p.emit(
		load(archOffset), jump(unix.BPF_JEQ, nativeArch, 1, 0), finish(unix.SECCOMP_RET_KILL_PROCESS),
		load(numberOffset), jump(unix.BPF_JGE, x32Bit, 0, 1), failWith(unix.ENOSYS),
	)
}

func (p *program) rule(call uint32, body ...unix.SockFilter) {
	p.emit(jump(unix.BPF_JEQ, call, 0, len(body)))
	p.emit(body...)
}

func (p *program) refuse(call uint32, errno unix.Errno) { p.rule(call, failWith(errno)) }

func (p *program) refuseBits(call, index, bits uint32) {
	p.rule(call,
		loadArgument(index), jump(unix.BPF_JSET, bits, 0, 1), failWith(unix.EPERM), finish(unix.SECCOMP_RET_ALLOW))
}

func (p *program) refuseValues(call, index uint32, values ...uint32) {
	p.choose(call, index, values, failWith(unix.EPERM), finish(unix.SECCOMP_RET_ALLOW))
}

func (p *program) allowValues(call, index uint32, otherwise unix.Errno, values ...uint32) {
	p.choose(call, index, values, finish(unix.SECCOMP_RET_ALLOW), failWith(otherwise))
}

func (p *program) choose(call, index uint32, values []uint32, ifAmong, otherwise unix.SockFilter) {
	body := []unix.SockFilter{loadArgument(index)}
	for i, value := range values {
		body = append(body, jump(unix.BPF_JEQ, value, len(values)-i, 0))
	}
	p.rule(call, append(body, otherwise, ifAmong)...)
}

func (p program) install(flags uintptr) error {
	compiled := unix.SockFprog{Len: uint16(len(p)), Filter: &p[0]}
	failedThread, _, errno := unix.RawSyscall(
		unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&compiled)))
	if errno != 0 {
		return fmt.Errorf("cannot install the system call filter: %w", errno)
	}
	if failedThread != 0 {
		return fmt.Errorf("cannot install the system call filter on thread %d", failedThread)
	}
	return nil
}
