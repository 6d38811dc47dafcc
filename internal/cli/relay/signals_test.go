package relay

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"
)

const childRole = "SBX_TEST_RELAY"

func TestMain(m *testing.M) {
	switch os.Getenv(childRole) {
	case "starting":
		caught()
		fmt.Println("ready")
		_, _ = os.Stdin.Read(make([]byte, 1))
	case "running":
		caught()
		signals := takeSignals()
		fmt.Println("ready")
		fmt.Println(<-signals)
	default:
		m.Run()
	}
}

// child sends the signal to a process in that role, and returns what became of it and what it then printed.
func child(t *testing.T, role string, number syscall.Signal) (syscall.WaitStatus, string) {
	t.Helper()
	// A shell's background job ignores SIGINT, and its children would too.
	cmd := exec.CommandContext(t.Context(), "env", "--default-signal", childRole+"="+role, os.Args[0])
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // in an orphaned group SIGTSTP does nothing
	_, _ = cmd.StdinPipe()
	pipe, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	output := bufio.NewScanner(pipe)
	output.Scan()
	var status syscall.WaitStatus
	_ = cmd.Process.Signal(number)
	if _, err := syscall.Wait4(cmd.Process.Pid, &status, syscall.WUNTRACED, nil); err != nil {
		t.Fatal(err)
	}
	if status.Stopped() {
		_, _ = cmd.Process.Kill(), cmd.Wait()
	}
	output.Scan()
	return status, output.Text()
}

func TestSignalsActAsUsualUntilTheCommandGetsThem(t *testing.T) {
	for _, number := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGTSTP} {
		if status, _ := child(t, "starting", number); status.Signal() != number && status.StopSignal() != number {
			t.Errorf("during a start, %v gives the status %#x", number, status)
		}
		if status, got := child(t, "running", number); status != 0 || got != number.String() {
			t.Errorf("in a session, %v gives %q and the status %#x", number, got, status)
		}
	}
}
