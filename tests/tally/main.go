// Command tally summarises files of `go test -json` events: the output of what
// failed, the reason for what was skipped, and a last line with the counts.
// It exits 1 if anything failed, or if nothing passed.
package main

import (
	"fmt"
	"os"
)

func main() {
	var all tally
	for _, path := range os.Args[1:] {
		events, err := os.ReadFile(path)
		if err != nil {
			fmt.Fprintln(os.Stderr, "tally:", err)
			os.Exit(1)
		}
		all.add(path, events)
	}
	fmt.Print(all.report())
	if len(all.failed) > 0 || all.passed == 0 {
		os.Exit(1)
	}
}
