package cli

import (
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// terminalOnStdin makes a new terminal the standard input until the test ends, and returns its keyboard.
func terminalOnStdin(t *testing.T) *os.File {
	t.Helper()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	check(err)
	check(unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0))
	terminal, _, errno := unix.Syscall(unix.SYS_IOCTL, keyboard.Fd(), unix.TIOCGPTPEER, unix.O_RDWR|unix.O_NOCTTY)
	if errno != 0 {
		t.Fatal(errno)
	}
	saved, err := unix.Dup(unix.Stdin)
	check(err)
	check(unix.Dup3(int(terminal), unix.Stdin, 0))
	t.Cleanup(func() {
		check(unix.Dup3(saved, unix.Stdin, 0))
		unix.Close(saved)
		unix.Close(int(terminal))
		keyboard.Close()
	})
	return keyboard
}

// answerer types its keys when it is shown a question.
type answerer struct {
	keyboard *os.File
	keys     string
}

func (a answerer) Write(shown []byte) (int, error) {
	if strings.Contains(string(shown), "?") {
		_, _ = a.keyboard.WriteString(a.keys)
	}
	return len(shown), nil
}

func TestOnlyASingleKeyAfterTheQuestionAnswersIt(t *testing.T) {
	for _, c := range []struct {
		before, after string
		want          byte
	}{{"", "Y", 'y'}, {"y", "n", 'n'}, {"\x1b[?2004;2$y", "y", 'y'}, {"", "yarn", 0}} {
		keyboard := terminalOnStdin(t)
		_, _ = keyboard.WriteString(c.before)
		a := &app{stderr: answerer{keyboard, c.after}}
		if got := a.askKey("Apply?"); got != c.want {
			t.Errorf("%q before the question and %q after it give %q", c.before, c.after, got)
		}
	}
}
