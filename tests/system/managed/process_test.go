//go:build system

package managed_test

import (
	"net"
	"os"
	"regexp"
	"testing"

	"sbx/tests/bed"
)

// These tests try to get a managed key out of the gateway's process, which runs under the user's own uid.

// readMemory prints "found" if process $1 has the text $2$3 in its memory.
const readMemory = `exec python3 - "$@" << 'END'
import sys
pid, text = sys.argv[1], (sys.argv[2] + sys.argv[3]).encode()
with open(f"/proc/{pid}/maps") as maps, open(f"/proc/{pid}/mem", "rb") as memory:
    for line in maps:
        addresses, rights = line.split()[:2]
        start, end = (int(a, 16) for a in addresses.split("-"))
        if rights.startswith("rw") and memory.seek(start) and text in memory.read(end - start):
            print("found")
            break
END`

func gatewayOf(t *testing.T, id string) string {
	return bed.Root(t).Run("systemctl", "show", "--value", "-pMainPID", "sbx-"+id+"-gateway").OK().Out()
}

func TestTheGatewaysMemoryAndFilesAreClosedToItsUser(t *testing.T) {
	t.Parallel()
	u, root := bed.NewUser(t), bed.Root(t)
	c := newCompany(t, u, "MEMORY_KEY", "", echoHeaders)
	c.setNewKey()
	id := u.Project("shop", c.allow()).Detach("sleep", "600")
	wantKey(t, c.sent(u, id), c.key)
	gateway := gatewayOf(t, id)

	root.Sh(readMemory, gateway, c.key[:9], c.key[9:]).Prints("found")
	u.Sh(readMemory, gateway, c.key[:9], c.key[9:]).Fails().Has("Permission denied")
	for _, probe := range []string{"cat /proc/$1/environ", "cat /proc/$1/cwd/rules", "ls /proc/$1/fd /proc/$1/root/"} {
		root.Sh(probe, gateway).OK()
		u.Sh(probe, gateway).Fails().Has("Permission denied")
	}
	const takeDescriptor = `python3 -c 'import ctypes, os, sys
sys.exit(ctypes.CDLL(None).syscall(438, os.pidfd_open(int(sys.argv[1])), 1, 0) < 0)' $1` // pidfd_getfd
	root.Sh(takeDescriptor, gateway).OK()
	u.Sh(takeDescriptor, gateway).Exits(1).Lacks("Traceback")
	u.Sh(`cat /run/sbx/$1/gateway /run/sbx/$1/live/rules /var/lib/sbx/secrets/v1/0/@managed/$2`, id, c.name).
		Fails().Prints("")
	root.Sh(`test -s /var/lib/sbx/secrets/v1/0/@managed/$2; ! grep -rlF -D skip "$1" /run/sbx /var/lib/sbx`,
		c.key, c.name).OK()
	root.Sh(`ls -l /proc/$1/fd/`, gateway).OK().Has("/live/rules").Lacks(id + "/gateway")

	// No other process of the user's ever has it.
	for _, pid := range regexp.MustCompile(`\d+`).FindAllString(root.Run("pgrep", "-u", u.Name).OK().Stdout, -1) {
		if pid != gateway {
			root.Sh(readMemory, pid, c.key[:9], c.key[9:]).Lacks("found")
		}
	}

	t.Run("debugger", func(t *testing.T) {
		bed.Need(t, "gdb")
		const attach = `gdb -nx -batch --readnever -p $1 -ex 'info registers' 2>&1`
		root.In(t).Sh(attach, gateway).OK().Lacks("not permitted")
		u.In(t).Sh(attach, gateway).Has("Operation not permitted")
	})
}

func TestAGatewayThatItsUserCrashesShowsNothing(t *testing.T) {
	t.Parallel()
	u, root := bed.NewUser(t), bed.Root(t)
	c := newCompany(t, u, "CRASH_KEY", "", echoHeaders)
	c.setNewKey()
	id := u.Project("shop", c.allow()).Detach("sleep", "600")
	// The control: the user may allow a core dump of another process of theirs.
	u.Sh(`prlimit --pid $$ --core=1000:1000`).OK()
	for _, signal := range []string{"QUIT", "ABRT", "SEGV"} {
		wantKey(t, c.sent(u, id), c.key)
		gateway := gatewayOf(t, id)
		u.Sh(`prlimit --pid $1 --core=1000:1000`, gateway).Fails().Has("not permitted")
		u.Run("kill", "-"+signal, gateway).OK()
		bed.Eventually(t, "a new gateway", func() bool {
			now := gatewayOf(t, id)
			return now != gateway && now != "0"
		})
	}
	// Registers and the arguments in a traceback could hold parts of the key.
	root.Run("journalctl", "--sync").OK()
	root.Run("journalctl", "-o", "cat", "-u", "sbx-"+id+"-gateway").
		Has("code=exited").Lacks("code=dumped", "goroutine ", "rip ", "pc ", c.key)
}

func TestAChildOfTheGatewayHasNothingOfIt(t *testing.T) {
	u, root := bed.NewUser(t), bed.Root(t)
	c := newCompany(t, u, "CHILD_KEY", "", echoHeaders)
	c.setNewKey()
	// With such a module the gateway runs getent, which then waits for a name server that does not answer.
	const nsswitch = "/etc/nsswitch.conf"
	before, err := os.ReadFile(nsswitch)
	bed.Check(t, err)
	t.Cleanup(func() { bed.Check(t, os.WriteFile(nsswitch, before, 0o644)) })
	root.Run("sed", "-i", "s/^hosts:.*/hosts: files dns myhostname/", nsswitch).OK()
	silent, err := net.ListenPacket("udp", "127.0.0.1:53")
	bed.Check(t, err)
	defer silent.Close()

	id := u.Project("shop", `network { allow = ["*.corp.test"] }`).Detach("sleep", "600")
	wantKey(t, c.sent(u, id), c.key)
	bed.Begin(t, u.Command("sbxctl", "exec", id, "curl", "-s", "https://slow.corp.test"))
	var child string
	bed.Eventually(t, "the gateway's child", func() bool {
		child = root.Run("pgrep", "-x", "-P", gatewayOf(t, id), "getent").Out()
		return child != ""
	})
	u.Run("kill", "-STOP", child).OK()
	u.Sh(`cd /proc/$1; cat environ; readlink cwd`, child).OK().Has("INVOCATION_ID=").Lacks(c.key, "/live")
	u.Sh(`readlink /proc/$1/fd/*`, child).OK().Has("pipe:").Lacks("/sbx/", "memfd")
	u.Sh(`cat /proc/$1/root/run/sbx/$2/gateway /proc/$1/root/run/sbx/$2/live/rules`, child, id).Fails().Prints("")
	root.Sh(readMemory, child, "slow.", "corp.test").Prints("found")
	root.Sh(readMemory, child, c.key[:9], c.key[9:]).OK().Prints("")
}
