package seccomp

import (
	"encoding/binary"
	"testing"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// verdict runs the filter in an interpreter, which loads words big-endian.
func verdict(t *testing.T, filter program, arch, call uint32, args ...uint32) uint32 {
	t.Helper()
	var instructions []bpf.Instruction
	for _, in := range filter {
		raw := bpf.RawInstruction{Op: in.Code, Jt: in.Jt, Jf: in.Jf, K: in.K}
		instructions = append(instructions, raw.Disassemble())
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
	eperm := refuse(unix.EPERM)
	plain, nested, root := build(Options{}), build(Options{Nested: true}), build(Options{Root: true})
	helper := buildAllowlist([]uint32{unix.SYS_MOVE_MOUNT})
	native := func(filter program, call uint32, args ...uint32) uint32 {
		return verdict(t, filter, nativeArch, call, args...)
	}
	for what, pair := range map[string][2]uint32{
		"read":                {native(plain, unix.SYS_READ), allow},
		"ptrace":              {native(plain, unix.SYS_PTRACE), allow},
		"a 32-bit call":       {verdict(t, plain, unix.AUDIT_ARCH_I386, 3), unix.SECCOMP_RET_KILL_PROCESS},
		"an x32 call":         {native(plain, x32Bit|514), refuse(unix.ENOSYS)},
		"keyctl":              {native(nested, unix.SYS_KEYCTL), eperm},
		"TIOCSTI":             {native(plain, unix.SYS_IOCTL, 0, unix.TIOCSTI), eperm},
		"TIOCLINUX":           {native(plain, unix.SYS_IOCTL, 0, unix.TIOCLINUX), eperm},
		"another ioctl":       {native(plain, unix.SYS_IOCTL, 0, unix.TCGETS), allow},
		"vsock":               {native(plain, unix.SYS_SOCKET, unix.AF_VSOCK), refuse(unix.EAFNOSUPPORT)},
		"a unix socket":       {native(plain, unix.SYS_SOCKET, unix.AF_UNIX), allow},
		"a netlink socket":    {native(plain, unix.SYS_SOCKET, unix.AF_NETLINK), allow},
		"a user namespace":    {native(plain, unix.SYS_CLONE, unix.CLONE_NEWUSER|unix.CLONE_VM), eperm},
		"the same, nested":    {native(nested, unix.SYS_CLONE, unix.CLONE_NEWUSER), allow},
		"a thread":            {native(plain, unix.SYS_CLONE, unix.CLONE_VM), allow},
		"root's setuid file":  {native(root, unix.SYS_FCHMODAT, 0, 0, 0o4755), eperm},
		"root's plain file":   {native(root, unix.SYS_FCHMODAT, 0, 0, 0o755), allow},
		"a user's setgid dir": {native(plain, unix.SYS_FCHMODAT, 0, 0, 0o2775), allow},

		"the helper's own call":    {native(helper, unix.SYS_MOVE_MOUNT), allow},
		"the helper's thread":      {native(helper, unix.SYS_CLONE, unix.CLONE_VM|unix.CLONE_THREAD), allow},
		"the helper's process":     {native(helper, unix.SYS_CLONE, unix.CLONE_VM), eperm},
		"the helper's open":        {native(helper, unix.SYS_OPENAT), eperm},
		"the helper's execve":      {native(helper, unix.SYS_EXECVE), eperm},
		"the helper's setns":       {native(helper, unix.SYS_SETNS), eperm},
		"the helper's 32-bit call": {verdict(t, helper, unix.AUDIT_ARCH_I386, 3), unix.SECCOMP_RET_KILL_PROCESS},
	} {
		if pair[0] != pair[1] {
			t.Errorf("%s gives %#x, want %#x", what, pair[0], pair[1])
		}
	}
}
