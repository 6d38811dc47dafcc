//go:build system

package faults_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"sbx/internal/model/record"
	"sbx/tests/bed"
	"sbx/tests/bed/runs"
)

// killAt gives the arguments with which strace kills a process as it enters one of these system calls.
func killAt(calls string) []string {
	calls = "?" + strings.ReplaceAll(calls, ",", ",?") // not every architecture has each
	return []string{
		"--follow-forks", "--detach-on=execve", "--output=/dev/null",
		"--trace=" + calls, "--inject=" + calls + ":signal=KILL",
	}
}

// killDaemonAt arranges for sbxd to be killed, and returns a function that waits until it has been.
func killDaemonAt(t *testing.T, calls string) (wait func()) {
	t.Helper()
	args := append(killAt(calls), "--attach", runs.DaemonPID(t))
	tracer := bed.Begin(t, bed.Root(t).Command("strace", args...)).WaitFor("attached")
	return func() {
		t.Helper()
		bed.Eventually(t, "sbxd to reach "+calls, tracer.Ended)
	}
}

// killedAt prepares a command of the user's to be killed on the way.
func killedAt(u *bed.User, calls string, cmd *exec.Cmd) *exec.Cmd {
	traced := u.Command("strace", append(killAt(calls), cmd.Args...)...)
	traced.Stdin = cmd.Stdin
	return traced
}

// settle checks that each sandbox either works or is gone.
func settle(t *testing.T, p *bed.Project) {
	t.Helper()
	u := p.User
	bed.Eventually(t, "sandboxes without a client to end", func() bool {
		var running []record.Record
		u.Sbxctl("list", "--json").OK().JSON(&running)
		for _, r := range running {
			if r.Detached && u.Sbxctl("exec", r.ID, "true").Status == 0 {
				u.Sbxctl("stop", r.ID).OK()
			}
		}
		return len(running) == 0
	})
	u.Sbxctl("list", "--all").OK().Lacks("damaged", "running")
	p.Start("true").OK()
	runs.NothingIsLeft(t, u, "")
}

const withSecret = `secret "KEY" {}`

func TestSbxdKilledAtEachStepOfAStartLeavesNothing(t *testing.T) {
	u := bed.NewUser(t)
	p := u.Project("demo", withSecret)
	for _, step := range []struct{ name, calls string }{
		{"looking the caller up", "openat"},
		{"locking the record", "flock"},
		{"placing the record", "renameat,renameat2"},
		{"making the control socket", "bind"},
		{"giving the socket to the user", "fchownat"},
		{"checking a secret", "waitid"},
		{"linking an anchor", "symlinkat"},
		{"accepting the unit", "accept4"},
		{"handing over the plan", "sendmsg"},
	} {
		t.Run(step.name, func(t *testing.T) {
			p := &bed.Project{Name: p.Name, Dir: p.Dir, User: u.In(t)}
			p.SetSecret("KEY", "value") // again, because sbxd checks each file once
			wait := killDaemonAt(t, step.calls)
			if result := p.With("--detach").Start("sleep", "600"); result.Status != 0 {
				result.Exits(125).Has("hint:")
			}
			wait()
			runs.DaemonPID(t)
			settle(t, p)
		})
	}
}

// sbxd makes no system call of its own for this step, so PID 1 is held up while it copies a file.
func TestSbxdKilledWhileItWaitsForTheResultLeavesNothing(t *testing.T) {
	u := bed.NewUser(t)
	u.Backend = bed.Systemd
	p := u.Project("demo", `filesystem { copy = ["~/slow"] }`)
	wait := stall(t, u.Write("slow", "text"))
	client := bed.Begin(t, p.With("--detach").Command("sleep", "600"))
	_, release := wait()
	bed.Root(t).Run("systemctl", "kill", "--signal=KILL", "sbxd").OK()
	client.Wait().Exits(125).Has("hint:")
	release()
	runs.DaemonPID(t)
	settle(t, p)
}

// One test for both backends, since a sandbox waits ten seconds for a client that has died.
func TestSbxctlKilledAtEachStepOfAStartLeavesNothing(t *testing.T) {
	var projects []*bed.Project
	for backend, steps := range map[string][]string{
		bed.Systemd:  {"connect", "mkdirat", "sendmsg"},
		bed.Rootless: {"mkdirat", "bind", "fchownat", "sendmsg", "recvmsg"},
	} {
		u := bed.NewUser(t)
		u.Backend = backend
		p := u.Project("demo", withSecret)
		p.SetSecret("KEY", "value")
		for _, calls := range steps {
			bed.Run(t, killedAt(u, calls, p.Command("sleep", "600"))).Exits(137)
		}
		killAtEveryMoment(t, p)
		killAtEveryMoment(t, p.With("--detach"))
		projects = append(projects, p)
	}
	for _, p := range projects {
		bed.Eventually(t, "the sandboxes to end", func() bool {
			return !strings.Contains(p.User.Sbxctl("list", "--json").Stdout, `"detached": false`)
		})
		for _, id := range runs.IDs(p.User) {
			p.User.Sbxctl("stop", id).OK()
		}
	}
	for _, p := range projects {
		settle(t, p)
	}
}

// killAtEveryMoment spreads kills over the time that a whole start takes here.
func killAtEveryMoment(t *testing.T, p *bed.Project) {
	t.Helper()
	const moments = 12
	began := time.Now()
	p.Start("true").OK()
	whole := time.Since(began)
	for delay := time.Duration(0); delay < whole; delay += whole / moments {
		client := bed.Begin(t, p.Command("sleep", "600"))
		time.Sleep(delay)
		_ = client.Cmd.Process.Signal(os.Kill)
		client.Wait()
	}
}
