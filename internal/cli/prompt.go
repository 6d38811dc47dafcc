package cli

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// confirm asks a yes-or-no question. Without a terminal the answer is no. It first discards pending input:
// keys that were meant for the sandboxed command, and terminal replies that the command may have provoked.
func (a *app) confirm(question string) bool {
	if !term.IsTerminal(unix.Stdin) || !term.IsTerminal(unix.Stderr) {
		return false
	}
	if err := unix.IoctlSetInt(unix.Stdin, unix.TCFLSH, unix.TCIFLUSH); err != nil {
		return false
	}
	fmt.Fprintf(a.stderr, "%s [y/N] ", question)
	answer, _ := bufio.NewReader(os.Stdin).ReadString('\n')
	return slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer)))
}

// askKey asks a question that one key answers, and returns that key in lower case. It returns 0 for anything longer,
// such as a paste or a terminal's reply, and without asking if input keeps arriving.
func (a *app) askKey(question string) (key byte) {
	modes, err := term.MakeRaw(unix.Stdin)
	if err != nil {
		return 0
	}
	defer func() {
		_ = unix.IoctlSetInt(unix.Stdin, unix.TCFLSH, unix.TCIFLUSH)
		_ = term.Restore(unix.Stdin, modes)
	}()
	if !discardInput() {
		return 0
	}
	fmt.Fprintf(a.stderr, "%s ", question)
	typed := make([]byte, 64)
	if n, _ := os.Stdin.Read(typed); n == 1 {
		key = bytes.ToLower(typed[:1])[0]
	}
	echo := "n"
	if key == 'y' || key == 'd' {
		echo = string(key)
	}
	fmt.Fprintf(a.stderr, "%s\r\n", echo)
	return key
}

// discardInput drops input until none has come for a moment, and reports whether that happened. One flush is not
// enough: it could cut a terminal's reply in two, and some replies end in y.
func discardInput() bool {
	const quietMilliseconds = 250
	for deadline := time.Now().Add(5 * time.Second); time.Now().Before(deadline); {
		if err := unix.IoctlSetInt(unix.Stdin, unix.TCFLSH, unix.TCIFLUSH); err != nil {
			return false
		}
		input := []unix.PollFd{{Fd: int32(unix.Stdin), Events: unix.POLLIN}}
		if n, err := unix.Poll(input, quietMilliseconds); n == 0 && err == nil {
			return true
		}
	}
	return false
}
