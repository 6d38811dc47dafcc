package relay

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"
)

// childRole names the variable that turns the test binary into a process for the test to signal.
const childRole = "SBX_TEST_RELAY"

func TestMain(m *testing.M) {
	switch os.Getenv(childRole) {
	case "in-session":
		signals := catchSignals()
		fmt.Println("ready")
		fmt.Println(<-signals)
	case "after-session":
		catchSignals()
		releaseSignals()
		fmt.Println("ready")
		_, _ = os.Stdin.Read(make([]byte, 1))
	default:
		m.Run()
	}
}

// signalChild sends a signal to a process in the given role, and returns its wait status and what it then printed.
func signalChild(t *testing.T, role string, number syscall.Signal) (syscall.WaitStatus, string) {
	t.Helper()
	// A shell's background job ignores SIGINT, and its children would inherit that.
	cmd := exec.CommandContext(t.Context(), "env", "--default-signal", childRole+"="+role, os.Args[0])
	_, _ = cmd.StdinPipe()
	pipe, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	output := bufio.NewScanner(pipe)
	output.Scan()
	_ = cmd.Process.Signal(number)
	output.Scan()
	_ = cmd.Wait() // the caller checks the status
	return cmd.ProcessState.Sys().(syscall.WaitStatus), output.Text()
}

func TestSignalsAreCaughtOnlyDuringASession(t *testing.T) {
	for _, number := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		if status, got := signalChild(t, "in-session", number); status != 0 || got != number.String() {
			t.Errorf("in a session, %v gives %q and the status %#x", number, got, status)
		}
		if status, _ := signalChild(t, "after-session", number); status.Signal() != number {
			t.Errorf("after a session, %v gives the status %#x", number, status)
		}
	}
}
