//go:build system

package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"sbx/tests/bed"
)

const (
	// window is the length of one measurement of wake-ups or processor time, and windows is how many there are.
	window  = 2 * time.Second
	windows = 3

	filesPerSecond = 200
)

// benchLive measures what it costs to watch a project while a sandbox runs.
func benchLive(t testing.TB) {
	targets("Wake-ups a second of one idle sandbox")
	for _, backend := range backends {
		belowLimit(wakeUps(t, backend+", a small project", withEnvFiles(t, backend, 1)), "at most", 10)
		belowLimit(wakeUps(t, backend+", 2,000 `.env` files", withEnvFiles(t, backend, 2000)), "at most", 10)
	}
	targets(fmt.Sprintf("sbx's processor time while %d files a second are created, %% of a core", filesPerSecond))
	for _, backend := range backends {
		belowLimit(processorShare(t, backend+", 200 `.env` files", withEnvFiles(t, backend, 200)), "under", 5)
		belowLimit(processorShare(t, backend+", 300 repositories", withRepositories(t, backend, 300)), "under", 5)
	}
	targets("From a save on the host until a private copy shows it, ms")
	for _, backend := range backends {
		belowLimit(saveDelay(t, backend), "at most", 100)
	}
	printHeader("The first start with 2 GiB in `.claude/worktrees`"+withoutSnapshot,
		"Start to exit, ms", "Stored, MiB", "Target")
	for _, backend := range backends {
		startWithLargeWorktree(t, backend)
	}
}

func withEnvFiles(t testing.TB, backend string, count int) *bed.Project {
	p := newProject(newUser(t, backend), "bench")
	p.Outside(`seq -f packages/%g "$1" | xargs mkdir -p
		for dir in packages/*; do echo "TOKEN=secret-of-$dir" > "$dir/.env"; done`, strconv.Itoa(count)).OK()
	return p
}

func withRepositories(t testing.TB, backend string, count int) *bed.Project {
	p := newProject(newUser(t, backend), "bench")
	p.Outside(`seq -f packages/%g "$1" | xargs -n 1 git init -q`, strconv.Itoa(count)).OK()
	return p
}

// agentProgram runs each line of its input, and then prints an empty line.
const agentProgram = `
import glob, sys, time

folders = glob.glob("packages/*")

def create(prefix, rate, seconds):
    began = time.monotonic()
    for n in range(int(rate * seconds)):
        with open(f"{folders[n % len(folders)]}/{prefix}-{n}.js", "w") as file:
            file.write("content")
        time.sleep(max(0, began + (n + 1) / rate - time.monotonic()))

def wait_for(path, text):
    deadline = time.monotonic() + 2
    while open(path).read() != text and time.monotonic() < deadline:
        time.sleep(0.001)

for line in sys.stdin:
    exec(line)
    print(flush=True)
`

// agent is a sandbox that takes orders through a pipe. It cannot take them through `sbxctl exec`, which would add its
// own cost and bring the private copies up to date.
type agent struct {
	t       testing.TB
	process *bed.Process
	input   io.WriteCloser
	output  *bufio.Reader
	// pids are all of sbx's processes, including sbxd and the attached sbxctl.
	pids []string
}

// startAgent returns when the sandbox has been idle for a second.
func startAgent(t testing.TB, p *bed.Project) *agent {
	cmd := p.Command("python3", "-c", agentProgram)
	input, err := cmd.StdinPipe()
	bed.Check(t, err)
	output, err := cmd.StdoutPipe()
	bed.Check(t, err)
	a := &agent{t: t, process: bed.Begin(t, cmd), input: input, output: bufio.NewReader(output)}
	a.run("pass")
	for pid, program := range processes(t, p.User) {
		if strings.HasPrefix(program, "sbx") {
			a.pids = append(a.pids, pid)
		}
	}
	time.Sleep(time.Second)
	return a
}

func (a *agent) run(format string, args ...any) {
	fmt.Fprintf(a.input, format+"\n", args...)
	if _, err := a.output.ReadString('\n'); err != nil {
		a.t.Fatalf("the sandbox ended: %s", a.process.Wait())
	}
}

func (a *agent) stop() {
	a.input.Close()
	a.process.Wait().OK()
}

var contextSwitches = regexp.MustCompile(`voluntary_ctxt_switches:\s+(\d+)`)

// switches counts the context switches, voluntary or not, of all threads.
func (a *agent) switches() (total float64) {
	for _, pid := range a.pids {
		threads, _ := filepath.Glob("/proc/" + pid + "/task/*/status")
		for _, thread := range threads {
			status, _ := os.ReadFile(thread) // The thread may have exited.
			for _, match := range contextSwitches.FindAllStringSubmatch(string(status), -1) {
				count, err := strconv.ParseFloat(match[1], 64)
				bed.Check(a.t, err)
				total += count
			}
		}
	}
	return total
}

func (a *agent) processorSeconds() (total float64) {
	for _, pid := range a.pids {
		number, err := strconv.Atoi(pid)
		bed.Check(a.t, err)
		var used unix.Timespec
		// This is the clock that clock_getcpuclockid(3) returns.
		bed.Check(a.t, unix.ClockGettime(int32(^number<<3|2), &used))
		total += time.Duration(used.Nano()).Seconds()
	}
	return total
}

// growth measures by how much a counter grows in each second of work.
func growth(name string, counter func() float64, work func(n int)) *series {
	s := &series{name: name}
	for n := range windows {
		before, began := counter(), time.Now()
		work(n)
		s.values = append(s.values, (counter()-before)/time.Since(began).Seconds())
	}
	return s
}

func wakeUps(t testing.TB, name string, p *bed.Project) *series {
	a := startAgent(t, p)
	defer a.stop()
	return growth(name, a.switches, func(int) { time.Sleep(window) })
}

func processorShare(t testing.TB, name string, p *bed.Project) *series {
	a := startAgent(t, p)
	defer a.stop()
	percent := func() float64 { return 100 * a.processorSeconds() }
	return growth(name, percent, func(n int) { a.run("create(%d, %d, %g)", n, filesPerSecond, window.Seconds()) })
}

// saveDelay saves as an editor does, by a rename. A save that never shows counts as two seconds.
func saveDelay(t testing.TB, backend string) *series {
	const file = ".claude/settings.json"
	p := newProject(newUser(t, backend), "bench")
	p.Write(file, "{}")
	a := startAgent(t, p)
	defer a.stop()
	saves := 0
	s := &series{name: backend, measure: func() float64 {
		saves++
		text := strconv.Itoa(saves)
		temporary := p.Write(file+"~", text)
		began := time.Now()
		bed.Check(t, os.Rename(temporary, p.Path(file)))
		a.run("wait_for(%q, %q)", file, text)
		return milliseconds(began)
	}}
	interleave(*rounds, s)
	return s
}

// startWithLargeWorktree puts half of the data in a git checkout, and half in a plain folder. Each file has its own
// content, so that no store can share them.
func startWithLargeWorktree(t testing.TB, backend string) {
	p := newProject(newUser(t, backend), "bench")
	p.Write(".claude/settings.json", "{}")
	p.Outside(`git -c user.name=bench -c user.email=bench@example.com commit -q --allow-empty -m first
		git worktree add -q .claude/worktrees/task0
		mkdir .claude/worktrees/task1
		python3 -c 'for n in range(2048): open(f".claude/worktrees/task{n % 2}/{n}", "wb").write(b"%08d" % n * 2**17)'
		sync --file-system .`).OK()
	before := storedMiB(t, p)
	took := sbxIn(backend, p.With(noSnapshot)).startToExit(t).measure()
	stored := storedMiB(t, p) - before
	printRow(backend, fmt.Sprintf("%.0f", took), fmt.Sprintf("%.1f", stored), verdict("no copy", stored < 10))
	bed.Check(t, os.RemoveAll(p.Path(".claude/worktrees")))
}

// storedMiB is the disk space that the user's home and sbxd's folder take.
func storedMiB(t testing.TB, p *bed.Project) float64 {
	var kib float64
	du := bed.Root(t).Sh(`du -skc "$1" /var/lib/sbx* | tail -n 1`, p.User.Home).OK()
	_, err := fmt.Sscan(du.Stdout, &kib)
	bed.Check(t, err)
	return kib / 1024
}
