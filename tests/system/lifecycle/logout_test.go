//go:build system

package lifecycle_test

import (
	"fmt"
	"strings"
	"testing"

	"sbx/tests/bed"
	"sbx/tests/bed/runs"
)

// overSSH runs a script in a login session of its own, which has ended on return.
func overSSH(t *testing.T, u *bed.User, script string) bed.Result {
	t.Helper()
	u.Sh(`[ -e .ssh ] || { mkdir -m 700 .ssh; ssh-keygen -qt ed25519 -N "" -f .ssh/id_ed25519
		cp .ssh/id_ed25519.pub .ssh/authorized_keys; }`).OK()
	// A process that only leaves its terminal is the control: logind must kill it.
	result := u.Run("ssh", "-o", "BatchMode=yes", "-o", "StrictHostKeyChecking=accept-new", "127.0.0.1",
		"setsid nohup tail -f /dev/null &> /dev/null & "+
			"until pgrep -u $UID -x tail > /dev/null; do sleep 0.1; done; "+script).OK()
	bed.Eventually(t, "logind to end the session", func() bool {
		sessions := u.Run("systemctl", "show", "--value", "--property=Slice", "session-*.scope").OK().Stdout
		return !strings.Contains(sessions, fmt.Sprintf("user-%d.slice", u.UID))
	})
	u.Sh("pgrep -u $UID -x tail").Exits(1)
	return result
}

func TestADetachedSandboxOutlivesTheLogin(t *testing.T) {
	root := bed.Root(t)
	settings := root.Write("/run/systemd/logind.conf.d/kill.conf",
		"[Login]\nKillUserProcesses=yes\nUserStopDelaySec=0\n")
	root.Run("systemctl", "restart", "systemd-logind", "ssh").OK()
	t.Cleanup(func() { root.Sh(`rm "$1"; systemctl stop ssh; systemctl restart systemd-logind`, settings).OK() })
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		u.Project("demo", runs.Offline)
		detach := start(u, "--detach") + "sleep 600"
		if u.Backend == bed.Rootless {
			id := overSSH(t, u, detach).Has("will end when you log out", "loginctl enable-linger").Out()
			bed.Eventually(t, "the sandbox to end", func() bool { return runs.Show(u, id).Ended != nil })
			u.Linger()
		}
		id := overSSH(t, u, detach).Lacks("log out").Out()
		u.Sbxctl("exec", id, "pgrep", "sleep").OK()
	})
}
