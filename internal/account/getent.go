package account

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"time"
)

const (
	getentPath = "/usr/bin/getent"
	notFound   = 2 // getent's exit status
	patience   = 20 * time.Second
)

func getent(database string, keys ...string) (string, error) {
	out, status, err := output(append([]string{getentPath, "--", database}, keys...), patience)
	if err == nil && status != 0 && status != notFound {
		err = fmt.Errorf("getent ended with status %d", status)
	}
	if err != nil {
		return "", fmt.Errorf("cannot look up %s in %s: %w", strings.Join(keys, ", "), database, err)
	}
	return string(out), nil
}

// output does without os/exec, which first forks once more, to try out pidfds. That would be on every start's path.
func output(args []string, patience time.Duration) (out []byte, status int, err error) {
	from, to, err := os.Pipe()
	if err != nil {
		return nil, 0, err
	}
	defer from.Close()
	pid, err := spawn(args, to)
	if to.Close(); err != nil {
		return nil, 0, err
	}
	_ = from.SetReadDeadline(time.Now().Add(patience))
	if out, err = io.ReadAll(from); err != nil {
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
	for {
		var ending syscall.WaitStatus
		if _, waitErr := syscall.Wait4(pid, &ending, 0, nil); !errors.Is(waitErr, syscall.EINTR) {
			return out, ending.ExitStatus(), errors.Join(err, waitErr)
		}
	}
}

func spawn(args []string, stdout *os.File) (int, error) {
	null, err := syscall.Open(os.DevNull, syscall.O_RDWR|syscall.O_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	defer syscall.Close(null)
	return syscall.ForkExec(args[0], args, &syscall.ProcAttr{Env: os.Environ(), Files: []uintptr{uintptr(null), stdout.Fd(), uintptr(null)}})
}
