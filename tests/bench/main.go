//go:build system

// Command bench measures sbx and the tools that it is compared with, and prints Markdown tables.
// It runs as root in a box. Its arguments name the groups of rows to run; without any, it runs them all.
// docs/performance.md describes the method.
package main

import (
	"flag"
	"log"
	"slices"
	"strings"
	"testing"
	"time"

	"sbx/tests/bed"
)

var (
	rounds    = flag.Int("rounds", 17, "measurements of each row that has a target; most other rows get half as many")
	sandboxes = flag.Int("sandboxes", 100, "sandboxes in the groups crowd and load")
	files     = flag.Int("files", 200_000, "files in the large project of the groups work and snapshot")
)

// halfRounds is the number of measurements of a row without a target.
func halfRounds() int { return (*rounds + 1) / 2 }

var groups = []struct {
	name string
	run  func(testing.TB)
}{
	{"start", benchStart},
	{"exec", benchExec},
	{"grant", benchGrant},
	{"network", benchNetwork},
	{"push", benchPush},
	{"work", benchWork},
	{"snapshot", benchSnapshot},
	{"worktree", benchWorktree},
	{"live", benchLive},
	{"containers", benchContainers},
	{"memory", benchMemory},
	{"first-byte", benchFirstByte},
	{"verify", benchVerify},
	{"policy", benchPolicy},
	{"crowd", benchCrowd},
	{"load", benchLoad},
}

func main() {
	log.SetFlags(0)
	flag.Parse()
	// The group network runs this program again in these two roles.
	switch flag.Arg(0) {
	case clientRole:
		runClient(flag.Arg(1))
	case relayRole:
		runRelay(flag.Arg(1))
	default:
		runGroups(flag.Args())
	}
}

func runGroups(wanted []string) {
	if min(*rounds, *sandboxes, *files) < 1 {
		log.Fatal("-rounds, -sandboxes and -files must be at least 1")
	}
	var names []string
	for _, group := range groups {
		names = append(names, group.name)
	}
	for _, name := range wanted {
		if !slices.Contains(names, name) {
			log.Fatalf("unknown group %q; the groups are %s", name, strings.Join(names, ", "))
		}
	}
	for _, group := range groups {
		if len(wanted) == 0 || slices.Contains(wanted, group.name) {
			began := time.Now()
			bed.Standalone(group.run)
			log.Printf("\n(%s took %.0f s)", group.name, time.Since(began).Seconds())
		}
	}
}
