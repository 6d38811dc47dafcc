// Command sbx-init keeps one sandbox, and is its PID 1. Backends start it; people do not.
//
// It holds no cgroup file open, since PID 1 must keep nothing of the host's:
//
//go:debug containermaxprocs=0
//go:debug updatemaxprocs=0
package main

import (
	"fmt"
	"os"
	"runtime"

	"sbx/internal/proto/launch"
	"sbx/internal/supervisor"
)

// Capabilities and filters belong to a thread, so main stays on the first.
func init() { runtime.LockOSThread() }

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "sbx-init: this is a part of sbx\nhint: use `sbxctl start`")
		os.Exit(2)
	}
	if err := supervisor.Main(os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, "sbx-init:", err)
		os.Exit(launch.StatusRefused)
	}
}
