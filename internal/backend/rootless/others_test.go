package rootless

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
)

func TestOnlyWhatIsStillASupervisorIsKilled(t *testing.T) {
	namespace, err := os.Readlink("/proc/self/ns/pid")
	shell, readErr := os.ReadFile("/bin/sh")
	if err := errors.Join(err, readErr); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]syscall.Signal{"sbx-supervisor": syscall.SIGKILL, "other": syscall.SIGTERM} {
		program, handle := filepath.Join(t.TempDir(), name), -1
		child := exec.Command(program, "-c", "read line")
		child.Args[0], child.SysProcAttr = "sh", &syscall.SysProcAttr{PidFD: &handle}
		_, pipeErr := child.StdinPipe()
		if err := errors.Join(pipeErr, os.WriteFile(program, shell, 0o700), child.Start()); err != nil {
			t.Fatal(err)
		}
		killSupervisor(handle, strconv.Itoa(child.Process.Pid), namespace)
		syscall.Close(handle)
		_ = child.Process.Signal(syscall.SIGTERM)
		_ = child.Wait()
		if got := child.ProcessState.Sys().(syscall.WaitStatus).Signal(); got != want {
			t.Errorf("%s ended with %v", name, got)
		}
	}
}
