//go:build system

// Command gateway measures sbx's gateway beside a direct connection, a bare Go relay and srt.
// It runs as root in the trixie box, and prints a Markdown table.
package main

import (
	"flag"
	"log"
	"os"
	"testing"

	"sbx/tests/bed"
)

// self is where this program copies itself, so that every sandbox sees it.
const self = "/opt/bed/bench-gateway"

func main() {
	log.SetFlags(0)
	rounds := flag.Int("rounds", 31, "how often each figure is measured")
	only := flag.String("only", "", "measure only the rows whose title has this text")
	flag.Parse()
	switch flag.Arg(0) {
	case "work":
		work(flag.Arg(1))
	case "relay":
		relay(flag.Arg(1))
	default:
		bed.Standalone(func(t testing.TB) {
			program, err := os.Executable()
			bed.Check(t, err)
			if program != self {
				bed.Root(t).Run("install", "-D", program, self).OK()
			}
			compare(t, *rounds, *only)
		})
	}
}
