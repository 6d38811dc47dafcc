//go:build system

// These tests make things go wrong around sandboxes, as docs/reliability.md lists them.
package faults_test

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sbx/internal/proto/control"
	"sbx/tests/bed"
	"sbx/tests/bed/runs"
)

// working is two sandboxes of one user: an agent in a terminal, and a detached one.
type working struct {
	*bed.Project
	term               *bed.Terminal
	attached, detached string
	before             string
}

// The agent keeps one connection open from the start, and makes a new one for each line that is typed.
const agent = `#!/bin/bash
exec 3<> /dev/tcp/echo.example/7
while read -r line; do
	echo "kept $line" >&3; head -n 1 <&3
	echo "$(curl -sS https://web.example) for $line"
done
exit 6
`

func startWorking(t *testing.T, backend string) *working {
	t.Helper()
	u := bed.NewUser(t)
	u.Backend = backend
	const policy = `network { allow = ["web.example", "echo.example:7"] }
		secret "KEY" { as = "file" }`
	w := &working{Project: u.Project("demo", policy), term: u.Terminal()}
	w.SetSecret("KEY", "value")
	w.Write("agent", agent)
	w.term.Type("sbxctl start --backend " + backend + ` demo ./agent; echo "status $?."`)
	w.answers("before")
	w.attached = runs.Show(u, "demo").ID
	w.detached = w.Detach("sleep", "600")
	w.before = w.describe()
	return w
}

func (w *working) answers(line string) {
	w.term.Type(line)
	w.term.WaitFor("kept " + line + "\nhello from web.example for " + line)
}

func (w *working) describe() string {
	const inside = `readlink /proc/self/ns/*; cat /proc/self/mountinfo "$KEY"
		grep -E '^(Cap|Seccomp)' /proc/self/status`
	return w.User.Sh(`sbxctl exec "$1" sh -c "$2"
		systemctl show "sbx-$1" \
			-p MainPID,ExecStart,Slice,ProtectSystem,ProtectHome,PrivateNetwork,CapabilityBoundingSet |
			sed 's/; start_time.*//'`,
		w.detached, inside).OK().Stdout
}

func (w *working) stillWorks(t *testing.T) {
	t.Helper()
	u := w.User
	w.answers("after")
	if listed := runs.IDs(u); !slices.Equal(listed, []string{w.attached, w.detached}) {
		t.Errorf("list has %v", listed)
	}
	if now := w.describe(); now != w.before {
		t.Errorf("the sandbox was\n%s\nand is\n%s", w.before, now)
	}
	u.Sbxctl("exec", w.detached, "curl", "-sS", "http://web.example").Prints("hello from web.example")
	w.Start("true").OK()
	u.Sbxctl("stop", w.detached).OK()
	runs.Ends(t, u, w.detached, 143, control.ReasonStopped)
	w.term.Press("C-d")
	w.term.WaitFor("status 6.")
	runs.Ends(t, u, w.attached, 6, control.ReasonExit)
	w.term.Close()
	runs.NothingIsLeft(t, u, w.attached, w.detached)
}

func serveRemoteHosts(t *testing.T) {
	t.Helper()
	bed.NewHost(t, "web.example").Serve(nil)
	listener := bed.NewHost(t, "echo.example").Listen(7)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				_, _ = io.Copy(conn, conn)
			}()
		}
	}()
}

func TestSandboxesKeepRunningThrough(t *testing.T) {
	serveRemoteHosts(t)
	for _, c := range []struct {
		name, fault string
		newDaemon   bool
	}{
		{"a kill of sbxd", "systemctl kill --signal=KILL sbxd", true},
		{"a restart of sbxd", "systemctl restart sbxd", true},
		{"daemon-reload", "systemctl daemon-reload", false},
		{"daemon-reexec", "systemctl daemon-reexec; until systemctl show -p Version; do sleep 0.1; done", false},
		{"an upgrade", bed.Source("tests/bed/install-package"), true},
	} {
		t.Run(c.name, func(t *testing.T) {
			all := []*working{startWorking(t, bed.Systemd)}
			if strings.HasSuffix(c.fault, "install-package") {
				if built, _ := filepath.Glob(bed.Source("dist/sbx_*.deb")); len(built) == 0 {
					t.Skip("there is no package to install: run make deb")
				}
				all = append(all, startWorking(t, bed.Rootless))
			}
			daemon := runs.DaemonPID(t)
			bed.Root(t).Sh(c.fault).OK()
			if replaced := runs.DaemonPID(t) != daemon; replaced != c.newDaemon {
				t.Errorf("sbxd was replaced: %t", replaced)
			}
			for _, w := range all {
				w.stillWorks(t)
			}
		})
	}
}

func TestASandboxNeedsNoDaemonToRunOrToEnd(t *testing.T) {
	serveRemoteHosts(t)
	root, w := bed.Root(t), startWorking(t, bed.Systemd)
	root.Run("systemctl", "mask", "--runtime", "--now", "sbxd").OK()
	t.Cleanup(func() { root.Run("systemctl", "unmask", "--runtime", "sbxd").OK() })
	w.User.Sbxctl("list").Exits(1).Has("sbxd does not answer")

	w.answers("meanwhile")
	w.User.Sbxctl("exec", w.detached, "curl", "-sS", "http://web.example").Prints("hello from web.example")
	w.User.Sbxctl("exec", w.detached, "pkill", "-USR1", "sleep")
	w.term.Press("C-d")
	w.term.WaitFor("status 6.")
	w.term.Close()

	root.Run("systemctl", "unmask", "--runtime", "sbxd").OK()
	runs.Ends(t, w.User, w.attached, 6, control.ReasonExit)
	runs.Ends(t, w.User, w.detached, 138, control.ReasonExit)
	runs.NothingIsLeft(t, w.User, w.attached, w.detached)
}

func TestAProjectThatIsDeletedOrRenamedDuringARunEndsCleanly(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]string{
		"deleted": "rm -rf src/demo", "renamed": "mv src/demo src/moved", "its parent renamed": "mv src old",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			bed.EachBackend(t, func(t *testing.T, u *bed.User) {
				p := u.Project("demo", "")
				p.Outside("git init -q; echo KEY=private > .env").OK()
				client, id := runs.Begin(t, p, `ready; until [ -e /tmp/end ]; do sleep 0.1; done; cat .env; exit 3`)
				u.Sh(fault).OK()
				status, reason := 3, control.ReasonExit
				if name != "deleted" { // the monitor could no longer find the project's files
					status, reason = 137, control.ReasonFailed
					client.WaitFor("a writable folder was moved to " + u.Sh("ls -d ~/src/moved ~/old/demo").Out())
				}
				u.Sbxctl("exec", id, "touch", "/tmp/end")
				client.Wait().Exits(status).Lacks("private", "panic")
				runs.Ends(t, u, id, status, reason)
				runs.NothingIsLeft(t, u, id)
				if u.Exists(p.Dir) {
					t.Error("the project's folder was made again")
				}
				u.Sbxctl("start", "demo", "true").Exits(125).Has(p.Dir, "hint:")
			})
		})
	}
}

func TestAFloodOfOutputHoldsUpNothingElse(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := u.Project("demo", runs.Offline)
		flood := fmt.Sprintf(`yes "$((6*7)) from %s"`, u.Name)
		detached := p.Detach("sh", "-c", flood)
		unread, stdout, err := os.Pipe()
		bed.Check(t, err)
		defer unread.Close()
		cmd := p.Command("sh", "-c", flood)
		cmd.Stdout = stdout
		bed.Begin(t, cmd)
		bed.Check(t, stdout.Close())
		_, err = unread.Read(make([]byte, 1))
		bed.Check(t, err)

		p.Start("echo", "served").Prints("served")
		for _, id := range runs.IDs(u) {
			u.Sbxctl("exec", id, "sh", "-c", "until pgrep yes; do sleep 0.1; done").OK()
			u.Sbxctl("stop", id).OK()
		}
		runs.Ends(t, u, detached, 143, control.ReasonStopped)
		bed.Root(t).Sh(`journalctl -o cat; grep -rh "" "$1"`, runs.RecordsDir(u)).
			Has(detached).Lacks("42 from " + u.Name)
	})
}
