//go:build system

package promises_test

import (
	"strconv"
	"syscall"
	"testing"

	"sbx/internal/proto/control"
	"sbx/tests/bed"
	"sbx/tests/bed/runs"
)

// stubborn leaves a process that has left its session and ignores a hang-up.
const stubborn = `(trap '' HUP; exec setsid sleep 600) < /dev/null &> /dev/null & `

func TestNothingIsLeftBehindHoweverTheRunEnds(t *testing.T) {
	t.Parallel()
	type run struct {
		*bed.Project
		client *bed.Process
		id     string
		root   *bed.User
	}
	// In the target, $1 is the pid of the sandbox's PID 1.
	kill := func(target string) func(run) {
		return func(r run) { r.root.Sh("kill -KILL "+target, strconv.Itoa(runs.Show(r.User, r.id).PID)).OK() }
	}
	for _, c := range []struct {
		name   string
		end    func(run)
		status int
		reason string
	}{
		{"the command exits", func(r run) { r.User.Sbxctl("exec", r.id, "touch", "/tmp/end") }, 3, control.ReasonExit},
		{"sbxctl is killed", func(r run) { r.client.Signal(syscall.SIGKILL) }, 129, control.ReasonHangup},
		{"sbxctl stop", func(r run) { r.User.Sbxctl("stop", r.id).OK() }, 143, control.ReasonStopped},
		{"PID 1 is killed", kill(`"$1"`), 137, control.ReasonKilled},
		{"the supervisor is killed", kill(`$(ps -o ppid= "$1")`), 137, control.ReasonKilled},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			bed.EachBackend(t, func(t *testing.T, u *bed.User) {
				p := u.Project("demo", `secret "KEY" { as = "file" }`)
				p.SetSecret("KEY", "value")
				// The lookup waits for the gateway, so that it is among the traces.
				client, id := runs.Begin(t, p, stubborn+`getent hosts denied.example; ready
					until [ -e /tmp/end ]; do sleep 0.1; done; exit 3`)
				if traces := runs.Traces(t, u, id); len(traces) < 6 {
					t.Fatalf("a running sandbox has only these traces: %q", traces)
				}
				c.end(run{p, client, id, bed.Root(t)})
				runs.Ends(t, u, id, c.status, c.reason)
				client.Wait()
				// On the rootless backend, the next command cleans up after a supervisor that was killed.
				u.Sbxctl("list", "--json").Prints("[]")
				runs.NothingIsLeft(t, u, id)
				p.Outside("ls -A").Prints("")
			})
		})
	}
}

func TestSystemctlStopEndsTheWholeSandbox(t *testing.T) {
	t.Parallel()
	u := bed.NewUser(t)
	client, id := runs.Begin(t, u.Project("demo", ""), stubborn+"ready; sleep 600")
	bed.Root(t).Run("systemctl", "stop", runs.Show(u, id).Unit).OK()
	client.Wait().Exits(143).Has("stopped")
	runs.Ends(t, u, id, 143, control.ReasonStopped)
	runs.NothingIsLeft(t, u, id)
}

func TestClosingTheTerminalEndsTheWholeSandbox(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		u.Project("demo", "").Write("agent", "#!/bin/bash\n"+stubborn+"trap '' HUP; echo working; sleep 600")
		term := u.Terminal()
		term.Type("sbxctl start --backend " + u.Backend + " demo ./agent")
		term.WaitFor("working")
		id := runs.Show(u, "demo").ID
		term.Close()
		runs.Ends(t, u, id, 137, control.ReasonHangup)
		runs.NothingIsLeft(t, u, id)
	})
}

func TestACommandThatNeverRanLeavesNothing(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := u.Project("demo", "")
		p.Start("./missing").Exits(127)
		p.With("--detach").Start("./missing").Exits(127).Prints("")
		runs.NothingIsLeft(t, u, runs.IDs(u, "--all")...)
	})
}
