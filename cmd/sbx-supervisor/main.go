// Command sbx-supervisor looks after one sandbox from outside it, as the user. Users do not run it.
package main

import (
	"fmt"
	"os"

	"sbx/internal/model/text"
	"sbx/internal/proto/handoff"
	"sbx/internal/proto/launch"
	"sbx/internal/supervisor"
)

func main() {
	inherited, err := handoff.Accept()
	if err == nil {
		err = supervisor.Main(inherited)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "sbx-supervisor:", text.Block(err.Error()))
		os.Exit(launch.StatusRefused)
	}
}
