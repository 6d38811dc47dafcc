package cli

import (
	"bufio"
	"fmt"
	"os"
	"slices"
	"strings"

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
