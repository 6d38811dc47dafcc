package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

var shells = []string{"sh", "ash", "bash", "dash", "ksh", "mksh", "zsh", "fish", "csh", "tcsh", "nu", "xonsh", "elvish"}

// startedByPerson reports whether somebody will be there to answer a question when a command ends: they typed it, or
// it needs them anyway, as a shell or an agent without arguments does. An empty command is the user's shell.
func startedByPerson(command []string, isAgent bool) bool {
	switch {
	case len(command) == 0, isAgent && len(command) == 1:
		return true
	case isShell(command[0]):
		return !runsScript(command[1:])
	}
	return typedAtPrompt()
}

// typedAtPrompt reports whether an interactive shell started this process as a job. A script's commands stay in the
// script's process group, and what `ssh -t` or script(1) runs leads a session.
func typedAtPrompt() bool {
	session, _ := unix.Getsid(0)
	if unix.Getpgrp() != os.Getpid() || session == os.Getpid() {
		return false
	}
	// A script can turn on job control.
	line, err := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", os.Getppid()))
	parent := strings.Split(strings.TrimRight(string(line), "\x00"), "\x00")
	return err == nil && (!isShell(parent[0]) || !runsScript(parent[1:]))
}

func isShell(program string) bool {
	return slices.Contains(shells, strings.TrimPrefix(filepath.Base(program), "-")) // a login shell's name has a dash
}

// runsScript reports whether a shell's arguments have an operand, which is a script or the text after -c.
func runsScript(args []string) bool {
	withValue := []string{"-o", "-O", "--rcfile", "--init-file", "--init-command"}
	for i, arg := range args {
		isValue := i > 0 && slices.Contains(withValue, args[i-1])
		if strings.HasPrefix(arg, "--command") || !strings.HasPrefix(arg, "-") && !isValue {
			return true
		}
	}
	return false
}

// inForeground reports whether all standard streams are this process's terminal, and it is the foreground job there.
func inForeground() bool {
	for _, stream := range []int{unix.Stdin, unix.Stdout, unix.Stderr} {
		if group, err := unix.IoctlGetUint32(stream, unix.TIOCGPGRP); err != nil || int(group) != unix.Getpgrp() {
			return false
		}
	}
	return true
}
