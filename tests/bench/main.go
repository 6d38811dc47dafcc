//go:build system

// Command bench measures sbx beside its peers, in one box and interleaved, and
// prints Markdown. Its arguments name the parts to run; without any, all run.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"slices"
	"testing"

	"sbx/tests/bed"
)

var rounds = flag.Int("rounds", 41, "how often each short figure is measured")

type part struct {
	name string
	run  func(testing.TB)
}

var parts = []part{
	{"timeline", benchTimeline}, {"start", benchStart}, {"first-byte", benchFirstByte}, {"exec", benchExec}, {"verify", benchVerify},
	{"files", benchFiles}, {"policy", benchPolicy}, {"crowd", benchCrowd},
	{"work", benchWork}, {"gateway", benchGateway}, {"load", benchLoad},
}

func main() {
	log.SetFlags(0)
	flag.Parse()
	for _, name := range flag.Args() {
		if !slices.ContainsFunc(parts, func(p part) bool { return p.name == name }) {
			log.Fatalf("there is no part %q", name)
		}
	}
	for _, p := range parts {
		if flag.NArg() == 0 || slices.Contains(flag.Args(), p.name) {
			bed.Standalone(p.run)
		}
	}
}

// benchGateway is a program of its own, since it also runs inside the sandboxes.
func benchGateway(t testing.TB) {
	cmd := exec.Command(os.Args[0] + "-gateway")
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	fmt.Println()
	bed.Check(t, cmd.Run())
}
