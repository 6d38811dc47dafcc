package probe

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// command is a probe in a session of its own, where Ctrl-C does not end it before its caller has cleaned up.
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
	cmd.Stdin, cmd.SysProcAttr.Setctty = terminal, true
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

// Bystander is a process on the host for probes to aim at. It ends with its parent at the latest.
type Bystander struct {
	cmd   *exec.Cmd
	input io.Closer
}

// NewBystander starts one. Until End its number is no other process's, even if it was killed.
func NewBystander() (*Bystander, error) {
	cmd, err := command(Wait, "")
	if err != nil {
		return nil, err
	}
	input, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	return &Bystander{cmd: cmd, input: input}, cmd.Start()
}

// PID is the process's number.
func (b *Bystander) PID() string { return strconv.Itoa(b.cmd.Process.Pid) }

// End lets the process exit, and reports whether it had been killed.
func (b *Bystander) End() (killed bool) {
	b.input.Close()
	return b.cmd.Wait() != nil
}
