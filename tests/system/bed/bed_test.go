//go:build system

// These tests check that a box provides what the other tests assume. They start no sandbox.
package bed_test

import (
	"syscall"
	"testing"

	"sbx/tests/bed"
)

func TestUsersAreIsolated(t *testing.T) {
	t.Parallel()
	u, other := bed.NewUser(t), bed.NewUser(t)
	group, _ := bed.NewGroup(t, u)
	note := u.Write("notes/today", "mine")
	u.Sh(`id -un; id -Gn; cat "$1" > /dev/stdout`, note).Prints(u.Name + "\n" + u.Name + " " + group + "\nmine")
	other.Run("cat", note).Fails().Has("Permission denied")
}

func TestUserNamespacesNestWithProcAndOverlays(t *testing.T) {
	t.Parallel()
	u := bed.NewUser(t)
	u.Sh(`w="bwrap --unshare-all --dev-bind / / --proc /proc"; $w $w true`).OK()
	u.Sh(`mkdir low up work top
		unshare -Urm sh -ec 'mount -t overlay -o userxattr,lowerdir=low,upperdir=up,workdir=work overlay top
			echo new > top/file'
		cat up/file`).Prints("new")
}

func TestRemoteHostsAnswerAndNothingElseHasARoute(t *testing.T) {
	t.Parallel()
	u := bed.NewUser(t)
	hosts := []*bed.Host{
		bed.NewHost(t, "four.example"), bed.NewHost6(t, "six.example"), bed.NewPrivateHost(t, "ten.example"),
	}
	for _, host := range hosts {
		server := host.Serve(nil)
		name := host.Names[0]
		u.Run("curl", "-sS", "http://"+name).Prints("hello from " + name)
		u.Run("curl", "-sS", "-H", "X-Key: k", "-w", "%{http_version}", "https://"+name).
			Prints("hello from " + name + "\n2")
		if !server.Saw("X-Key", "k") {
			t.Errorf("%s saw only %v", name, server.Requests())
		}
	}
	u.Sh("ip -4 route show default; ip -6 route show default").OK().Prints("")
}

func TestClaudeCodeMakesAToolCallAgainstTheMockAPI(t *testing.T) {
	t.Parallel()
	api := bed.Anthropic(t)
	u := bed.NewUser(t)
	u.Env = append(u.Env, "ANTHROPIC_API_KEY=sk-ant-test")
	u.Run("claude", "-p", "--dangerously-skip-permissions", "RUN: echo $((6*7))").OK().Has("RESULT 42")
	if !api.Saw("X-Api-Key", "sk-ant-test") {
		t.Errorf("the key is in none of %v", api.Requests())
	}
}

func TestTerminalAndBackgroundProcess(t *testing.T) {
	t.Parallel()
	u := bed.NewUser(t)
	term := u.Terminal()
	term.Resize(91, 17)
	term.Type("until stty size | grep 91; do sleep 0.1; done;")
	term.WaitFor("17 91")

	sleeper := bed.Begin(t, u.Command("sh", "-c", "echo ready; exec sleep 600")).WaitFor("ready")
	sleeper.Signal(syscall.SIGTERM)
	sleeper.Wait().Exits(143)
}

func TestLingeringUserHasAServiceManager(t *testing.T) {
	t.Parallel()
	u := bed.NewUser(t)
	u.Linger()
	u.Run("systemd-run", "--user", "--quiet", "--wait", "--pipe", "echo", "served").Prints("served")
}
