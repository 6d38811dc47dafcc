package probe

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"sbx/internal/workspace/safefs"
)

// command returns a probe that runs in its own session, so that Ctrl-C does not kill it before the caller cleans up.
func command(action Action, arg string) (*exec.Cmd, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(self, Command, string(action), arg)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd, nil
}

func collect(cmd *exec.Cmd) (Outcome, error) {
	out, err := cmd.Output()
	if err != nil {
		return Outcome{}, fmt.Errorf("cannot run the probe: %w", err)
	}
	return decode(out)
}

func decode(out []byte) (outcome Outcome, err error) {
	if json.Unmarshal(out, &outcome) != nil {
		err = fmt.Errorf("the probe answered %.200q", out)
	}
	return outcome, err
}

// Outside runs a probe on the host, as the caller.
func Outside(action Action, arg string) (Outcome, error) {
	if action == Create || action == Overwrite || (action == Unix && filepath.IsAbs(arg)) {
		return inFolder(action, arg)
	}
	cmd, err := command(action, arg)
	if err != nil {
		return Outcome{}, err
	}
	if action != Type {
		return collect(cmd)
	}
	master, terminal, err := newTerminal()
	if err != nil {
		return Outcome{}, fmt.Errorf("cannot open a terminal: %w", err)
	}
	defer master.Close()
	defer terminal.Close()
	cmd.Stdin = terminal
	cmd.SysProcAttr.Setctty = true
	return collect(cmd)
}

// inFolder runs a probe on a path whose folder is opened here, so that no symlink leads the probe elsewhere.
// The probe cannot use safefs itself, because root's sandboxes have no openat2.
func inFolder(action Action, path string) (Outcome, error) {
	dir, err := safefs.OpenFolder(filepath.Dir(path))
	if err != nil {
		return outcomeOf("", err), nil
	}
	defer dir.Close()
	cmd, err := command(action, "/proc/self/fd/3/"+filepath.Base(path))
	if err != nil {
		return Outcome{}, err
	}
	cmd.ExtraFiles = []*os.File{dir}
	return collect(cmd)
}

func newTerminal() (master, terminal *os.File, err error) {
	fd, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	master = os.NewFile(uintptr(fd), "/dev/ptmx")
	number, err := unix.IoctlGetUint32(fd, unix.TIOCGPTN)
	if err == nil {
		err = unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0)
	}
	if err == nil {
		terminal, err = os.OpenFile(fmt.Sprintf("/dev/pts/%d", number), os.O_RDWR|unix.O_NOCTTY, 0)
	}
	if err != nil {
		master.Close()
	}
	return master, terminal, err
}

// Target is a process on the host for probes to act on. It exits when its parent does, if not before.
type Target struct {
	cmd   *exec.Cmd
	input io.Closer
}

// NewTarget starts a Target. Its pid is not reused until End is called, even if it is killed.
func NewTarget() (*Target, error) {
	cmd, err := command(Wait, "")
	if err != nil {
		return nil, err
	}
	input, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	return &Target{cmd: cmd, input: input}, cmd.Start()
}

// PID returns the process id in decimal.
func (t *Target) PID() string { return strconv.Itoa(t.cmd.Process.Pid) }

// End lets the process exit, and reports whether it had been killed.
func (t *Target) End() (killed bool) {
	t.input.Close()
	return t.cmd.Wait() != nil
}
