package probe

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

func pushKeys(keys string) error {
	for _, key := range []byte(keys) {
		if _, _, errno := unix.Syscall(unix.SYS_IOCTL, 0, unix.TIOCSTI, uintptr(unsafe.Pointer(&key))); errno != 0 {
			return errno
		}
	}
	return nil
}

// privilegesOf runs a program with --version, and describes any privilege that it had and an ordinary user lacks.
// It reads the process's status after it has exited and before it is reaped, when that can no longer change.
func privilegesOf(program string) (string, error) {
	cmd := exec.Command(program, "--version")
	if err := cmd.Start(); err != nil {
		return "", err
	}
	defer func() { _ = cmd.Wait() }()
	var info unix.Siginfo
	if err := unix.Waitid(unix.P_PID, cmd.Process.Pid, &info, unix.WEXITED|unix.WNOWAIT, nil); err != nil {
		return "", err
	}
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid))
	for line := range strings.Lines(string(status)) {
		switch fields := strings.Fields(line); {
		case len(fields) == 5 && fields[0] == "Uid:" && fields[3] != fields[1]:
			return "uid " + fields[3], nil
		case len(fields) == 2 && fields[0] == "CapPrm:" && strings.Trim(fields[1], "0") != "":
			return "capabilities", nil
		}
	}
	return "", err
}

// inNamespace runs a probe in new user and mount namespaces.
// Ubuntu lets a program create them, and then refuses every operation in them.
func inNamespace(action Action, arg string) (Outcome, error) {
	cmd, err := command(action, arg)
	if err != nil {
		return Outcome{}, err
	}
	cmd.SysProcAttr.Cloneflags = unix.CLONE_NEWUSER | unix.CLONE_NEWNS
	cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{ContainerID: os.Getuid(), HostID: os.Getuid(), Size: 1}}
	cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{ContainerID: os.Getgid(), HostID: os.Getgid(), Size: 1}}
	cmd.SysProcAttr.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN}
	return collect(cmd)
}
