//go:build system

package main

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"sbx/tests/bed"
)

// benchMemory measures what one more idle sandbox costs. Another sandbox of the same tool is already running, so the
// pages of program files that all sandboxes share do not count as private.
func benchMemory(t testing.TB) {
	server := newServer(t)
	systemd := measureMemory(t, sbx(t, bed.Systemd).checkSandboxes(t, server))
	rootless := measureMemory(t, sbx(t, bed.Rootless).checkSandboxes(t, server))
	bySrt := measureMemory(t, srt(t).checkSandboxes(t, server))

	comparisons("One more idle sandbox, private memory in MiB")
	under(systemd.total, bySrt.total, 0.5)
	under(rootless.total, bySrt.total, 0.5)

	printHeader("The same by program, MiB", systemd.total.name, rootless.total.name)
	all := maps.Clone(systemd.programs)
	maps.Copy(all, rootless.programs)
	for _, program := range slices.Sorted(maps.Keys(all)) {
		printRow(program, systemd.summary(program), rootless.summary(program))
	}
}

// memory has the measurements of one tool, in MiB.
type memory struct {
	total    *series
	programs map[string]*series
}

func (m memory) summary(program string) string {
	if m.programs[program] == nil {
		return "not running"
	}
	return m.programs[program].summary()
}

// measureMemory needs few rounds and no interleaving, since memory does not depend on the machine's speed.
func measureMemory(t testing.TB, s *tool) memory {
	stopFirst := runIdle(t, s)
	defer stopFirst()
	m := memory{total: &series{name: s.name}, programs: map[string]*series{}}
	for range (halfRounds() + 1) / 2 {
		var total float64
		for program, mib := range oneMore(t, s) {
			if m.programs[program] == nil {
				m.programs[program] = &series{}
			}
			m.programs[program].values = append(m.programs[program].values, mib)
			total += mib
		}
		m.total.values = append(m.total.values, total)
	}
	return m
}

// idleProgram is what runs in an idle sandbox. Its own memory is not counted.
const idleProgram = "cat"

// runIdle starts a sandbox that looks up one name, and returns when it has been idle for a second.
func runIdle(t testing.TB, s *tool) (stop func()) {
	cmd := s.command("sh", "-c", "getent hosts "+allowedHost+"; echo idle; exec "+idleProgram)
	input, err := cmd.StdinPipe()
	bed.Check(t, err)
	sandbox := bed.Begin(t, cmd).WaitFor("idle")
	time.Sleep(time.Second)
	return func() {
		input.Close()
		sandbox.Wait().OK()
	}
}

// oneMore starts an idle sandbox, and returns the private memory of the processes that this adds, by program.
func oneMore(t testing.TB, s *tool) map[string]float64 {
	before := processes(t, s.user)
	stop := runIdle(t, s)
	defer stop()
	sizes := map[string]float64{}
	for pid, program := range processes(t, s.user) {
		if before[pid] == "" && program != idleProgram {
			sizes[program] += privateMiB(t, pid)
		}
	}
	return sizes
}

// processes maps pids to programs, for the user's processes and for sbx's programs under any other account.
func processes(t testing.TB, u *bed.User) map[string]string {
	found := map[string]string{}
	for line := range strings.Lines(bed.Root(t).Run("ps", "-e", "-o", "pid=,uid=").OK().Stdout) {
		fields := strings.Fields(line)
		executable, err := os.Readlink("/proc/" + fields[0] + "/exe")
		if err != nil {
			continue // It has exited, as ps itself has.
		}
		program := filepath.Base(executable)
		if fields[1] == fmt.Sprint(u.UID) || strings.HasPrefix(program, "sbx") {
			found[fields[0]] = program
		}
	}
	return found
}

var privatePages = regexp.MustCompile(`(?m)^Private_(?:Clean|Dirty):\s+(\d+) kB`)

func privateMiB(t testing.TB, pid string) (mib float64) {
	rollup, err := os.ReadFile("/proc/" + pid + "/smaps_rollup")
	bed.Check(t, err)
	for _, match := range privatePages.FindAllStringSubmatch(string(rollup), -1) {
		kib, err := strconv.ParseFloat(match[1], 64)
		bed.Check(t, err)
		mib += kib / 1024
	}
	return mib
}
