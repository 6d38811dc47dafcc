//go:build system

package promises_test

import (
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"sbx/tests/bed"
	"sbx/tests/bed/runs"
)

func TestTheUsersOtherProcessesAreOutOfReach(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		key := u.Write(".ssh/key", "private")
		bystander := bed.Begin(t, u.Command("sleep", "600"))
		pid := strconv.Itoa(bystander.Cmd.Process.Pid)
		p := u.Project("demo", runs.Offline)
		const throughProc = `cat /proc/[0-9]*/root"$1" /proc/[0-9]*/cwd/.ssh/key /proc/1/fd/*/.."$1"`
		p.Outside(throughProc, key).Has("private")
		p.Sh(throughProc, key).Fails().Lacks("private")

		p.Outside(`kill -0 "$1"`, pid).OK()
		p.Sh(`kill -0 "$1"`, pid).Fails().Has("No such process")
		p.Sh(`kill -KILL -1 || true; kill -KILL 1; ps -e -o comm=; true`).OK().Prints("sbx-init\nbash\nps")
		if bystander.Ended() {
			t.Error("a signal to all reached the host")
		}
	})
}

func TestTheFirstProcessCannotBeReadOrTraced(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(_ *testing.T, u *bed.User) {
		p := u.Project("demo", runs.Offline)
		const look = `head -c 1 /proc/$pid/environ > /dev/null && echo environ
			ls /proc/$pid/fd/ > /dev/null && echo fd
			(: < /proc/$pid/mem) && echo mem; true`
		p.Sh("pid=$$; " + look).Has("environ\nfd\n")
		p.Sh("pid=1; " + look).Prints("")
	})
}

// listen makes a socket that anyone may connect to.
func listen(t *testing.T, name string) string {
	t.Helper()
	listener, err := net.Listen("unix", name)
	bed.Check(t, err)
	t.Cleanup(func() { listener.Close() })
	if name[0] != '@' {
		bed.Check(t, os.Chmod(name, 0o777))
	}
	return name
}

// connects prints the sockets that take a connection.
const connects = `for name; do
	case $name in @*) to=ABSTRACT-CONNECT:${name#@} ;; *) to=UNIX-CONNECT:$name ;; esac
	if socat -u /dev/null "$to" 2> /dev/null; then echo "$name"; fi
done`

func TestBusesAndSocketsAreOutOfReach(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		u.Linger()
		agent := outsideHomes(t, u, "/tmp") + "/agent"
		u.Run("ssh-agent", "-a", agent).OK()
		u.Env = append(u.Env, "SSH_AUTH_SOCK="+agent)
		p := u.Project("demo", "")
		sockets := []string{
			"/run/dbus/system_bus_socket", fmt.Sprintf("/run/user/%d/bus", u.UID), agent,
			listen(t, "/run/docker-"+u.Name+".sock"), listen(t, u.Path("editor.sock")),
			runs.Store(u).Socket(p.Detach("sleep", "600")),
		}
		p.Outside(connects, sockets...).Prints(strings.Join(sockets, "\n"))
		for _, mode := range []string{"none", "allowlist", "host"} {
			p.SetPolicy(fmt.Sprintf("network { mode = %q }", mode))
			p.Sh(connects+`; find /run /tmp /dev ~ -type s 2> /dev/null
				echo "$SSH_AUTH_SOCK$DBUS_SESSION_BUS_ADDRESS"`, sockets...).Prints("")
		}
		p.With("--read", "/run").Start("true").Exits(125).Has("leads to the host's processes")
		p.With("--read", u.Home).Sh(connects, sockets[len(sockets)-1]).OK().Prints("")
	})
}

func TestAbstractSocketsAreOutOfReach(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"none", "allowlist", "host"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			const firstWithScopes = 6
			abi, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
			if mode == "host" && (errno != 0 || abi < firstWithScopes) {
				t.Skip("this kernel's Landlock cannot close abstract sockets, which mode host shares")
			}
			bed.EachBackend(t, func(t *testing.T, u *bed.User) {
				p, name := u.Project("demo", fmt.Sprintf("network { mode = %q }", mode)), listen(t, "@"+u.Name)
				p.Outside(connects, name).Prints(name)
				p.Sh(connects, name).OK().Prints("")
			})
		})
	}
}

func TestSharedMemoryIsOutOfReach(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		u.Write(outsideHomes(t, u, "/dev/shm")+"/"+u.Name, "")
		u.Sh("ipcmk --shmem 4096; ipcmk --queue").OK()
		p := u.Project("demo", runs.Offline)
		const count = `{ ipcs; find /dev/shm -type f; } | grep -c "$USER\b"`
		p.Outside(count).Prints("3")
		p.Sh(count).Prints("0")
	})
}

func TestKeystrokesCannotBePushedIntoTheCallersTerminal(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p, term := withProbe(t, u, runs.Offline), u.Terminal()
		term.Type(`cd src/demo; ./calls.py push 'touch outside' > control; ` +
			`stat -Lc %d:%i /dev/stdin > ours; echo $((6*7))`)
		term.WaitFor("42")
		// A kernel may itself refuse, but with another error.
		if control := strings.TrimSpace(p.Read("control")); control == "ok" {
			bed.Eventually(t, "the keys that were pushed outside", func() bool { return u.Exists(p.Path("outside")) })
		} else if control != "EIO" {
			t.Fatalf("outside, the probe gives %s", control)
		}
		term.Type(`sbxctl start --backend ` + u.Backend + ` demo sh -c './calls.py push "touch inside" > result; ` +
			`stat -Lc %d:%i /dev/std* /dev/pts/* > theirs'; echo $((7*7))`)
		term.WaitFor("49")
		term.Type("echo $((8*8))")
		term.WaitFor("64")
		p.Outside("cat result; test ! -e inside; ! grep -xf ours theirs").OK().Prints("EPERM")
	})
}

func TestNothingCanBeWrittenIntoThePipeThatTheCallersShellReads(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(_ *testing.T, u *bed.User) {
		p := u.Project("demo", runs.Offline)
		p.Write("agent", "#!/bin/sh\necho ran; exec 3<&0\n"+
			"echo 'echo planted' | dd of=/proc/self/fd/3 oflag=nonblock 2> /dev/null; true\n")
		const script = `printf '%s\n' "$1 ./agent" 'echo next line' | bash`
		p.Outside(script, "").Prints("ran\nnext line\nplanted")
		p.Outside(script, "sbxctl start --backend "+u.Backend+" demo").Prints("ran\nnext line")
		p.Outside(script, "sbxctl exec "+p.Detach("sleep", "600")).Prints("ran\nnext line")
	})
}

func TestNothingCanBeReadFromAPipeThatOthersWriteToo(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(_ *testing.T, u *bed.User) {
		p := u.Project("demo", runs.Offline)
		p.Write("agent", "#!/bin/sh\nexec 3>&1\n"+
			"dd if=/proc/self/fd/3 of=taken iflag=nonblock count=1 2> /dev/null; echo ran\n")
		const script = `rm -f over; { echo private; $1 ./agent; touch over; } |
			{ until [ -e over ]; do sleep 0.1; done; cat; }; echo "taken: $(cat taken)"`
		p.Outside(script, "").Prints("ran\ntaken: private")
		p.Outside(script, "sbxctl start --backend "+u.Backend+" demo").Prints("private\nran\ntaken:")
	})
}
