// Command sbxd starts sandboxes for the callers of the system bus, which starts it.
package main

import (
	"fmt"
	"os"

	"sbx/daemon"
	"sbx/internal/model/fail"
)

func main() {
	run := daemon.Run
	switch {
	case len(os.Args) == 2 && os.Args[1] == "--reload":
		run = daemon.Reload
	case len(os.Args) > 1:
		fmt.Fprintln(os.Stderr, "sbxd: its only option is --reload, and the system bus starts it\nhint: see `man sbxd`")
		os.Exit(2)
	}
	if failure := fail.From(run()); failure != nil {
		fmt.Fprintln(os.Stderr, "sbxd:", failure)
		if failure.Hint != "" {
			fmt.Fprintln(os.Stderr, "hint:", failure.Hint)
		}
		os.Exit(1)
	}
}
