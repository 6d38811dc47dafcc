package seccomp

import (
	"encoding/binary"
	"testing"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// verdict runs the filter in an interpreter, which loads words big-endian.
func verdict(t *testing.T, options Options, arch, call uint32, args ...uint32) uint32 {
	t.Helper()
	var instructions []bpf.Instruction
	for _, in := range build(options) {
		instructions = append(instructions, bpf.RawInstruction{Op: in.Code, Jt: in.Jt, Jf: in.Jf, K: in.K}.Disassemble())
	}
	machine, err := bpf.NewVM(instructions)
	if err != nil {
		t.Fatal(err)
	}
	data := make([]byte, 64)
	binary.BigEndian.PutUint32(data[numberOffset:], call)
	binary.BigEndian.PutUint32(data[archOffset:], arch)
	for i, arg := range args {
		binary.BigEndian.PutUint32(data[argumentsOffset+8*i:], arg)
	}
	action, err := machine.Run(data)
	if err != nil {
		t.Fatal(err)
	}
	return uint32(action)
}

func TestVerdicts(t *testing.T) {
	const allow = unix.SECCOMP_RET_ALLOW
	refuse := func(errno unix.Errno) uint32 { return unix.SECCOMP_RET_ERRNO | uint32(errno) }
	plain, nested, root := Options{}, Options{Nested: true}, Options{Root: true}
	for what, pair := range map[string][2]uint32{
		"read":                {verdict(t, plain, nativeArch, unix.SYS_READ), allow},
		"ptrace":              {verdict(t, plain, nativeArch, unix.SYS_PTRACE), allow},
		"a 32-bit call":       {verdict(t, plain, unix.AUDIT_ARCH_I386, 3), unix.SECCOMP_RET_KILL_PROCESS},
		"an x32 call":         {verdict(t, plain, nativeArch, x32Bit|514), refuse(unix.ENOSYS)},
		"keyctl":              {verdict(t, nested, nativeArch, unix.SYS_KEYCTL), refuse(unix.EPERM)},
		"TIOCSTI":             {verdict(t, plain, nativeArch, unix.SYS_IOCTL, 0, unix.TIOCSTI), refuse(unix.EPERM)},
		"TIOCLINUX":           {verdict(t, plain, nativeArch, unix.SYS_IOCTL, 0, unix.TIOCLINUX), refuse(unix.EPERM)},
		"another ioctl":       {verdict(t, plain, nativeArch, unix.SYS_IOCTL, 0, unix.TCGETS), allow},
		"vsock":               {verdict(t, plain, nativeArch, unix.SYS_SOCKET, unix.AF_VSOCK), refuse(unix.EAFNOSUPPORT)},
		"a unix socket":       {verdict(t, plain, nativeArch, unix.SYS_SOCKET, unix.AF_UNIX), allow},
		"a netlink socket":    {verdict(t, plain, nativeArch, unix.SYS_SOCKET, unix.AF_NETLINK), allow},
		"a user namespace":    {verdict(t, plain, nativeArch, unix.SYS_CLONE, unix.CLONE_NEWUSER|unix.CLONE_VM), refuse(unix.EPERM)},
		"the same, nested":    {verdict(t, nested, nativeArch, unix.SYS_CLONE, unix.CLONE_NEWUSER), allow},
		"a thread":            {verdict(t, plain, nativeArch, unix.SYS_CLONE, unix.CLONE_VM), allow},
		"root's setuid file":  {verdict(t, root, nativeArch, unix.SYS_FCHMODAT, 0, 0, 0o4755), refuse(unix.EPERM)},
		"root's plain file":   {verdict(t, root, nativeArch, unix.SYS_FCHMODAT, 0, 0, 0o755), allow},
		"a user's setgid dir": {verdict(t, plain, nativeArch, unix.SYS_FCHMODAT, 0, 0, 0o2775), allow},
	} {
		if pair[0] != pair[1] {
			t.Errorf("%s gives %#x, want %#x", what, pair[0], pair[1])
		}
	}
}
