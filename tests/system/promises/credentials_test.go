//go:build system

package promises_test

import (
	"testing"

	"sbx/tests/bed"
)

func TestDecryptedKeysDoNotStayMountedOnTheHost(t *testing.T) {
	t.Parallel()
	root, u := bed.Root(t), bed.NewUser(t)
	u.Backend = bed.Systemd
	const mounts = `grep -c " /run/credentials/$1" /proc/1/mountinfo || true`
	// The control: systemd keeps the mount of a unit that does nothing about it.
	root.Run("systemd-run", "--unit=keeps-"+u.Name, "--service-type=exec", "-p", "SetCredential=key:value", "sleep", "600").OK()
	root.Sh(mounts, "keeps-"+u.Name).Prints("1")
	root.Run("systemctl", "stop", "keeps-"+u.Name).OK()

	bed.NewHost(t, "mounted.test")
	p := u.Project("demo", `network { allow = ["mounted.test"] }
		secret "INSIDE" {}
		secret "INJECTED" {
		  hosts  = ["mounted.test"]
		  header = "X-Key"
		}`)
	p.SetSecret("INSIDE", "inside")
	p.SetSecret("INJECTED", "injected")
	id := p.Detach("sleep", "600")
	released := func() {
		u.Sbxctl("exec", id, "sh", "-c", `getent hosts mounted.test > /dev/null && echo "$INSIDE"`).Prints("inside")
		root.Sh(mounts, "sbx-"+id).Prints("0")
		// No thread stays on the host, and none keeps what took it there.
		for _, unit := range []string{"sbx-" + id, "sbx-" + id + "-gateway"} {
			root.Sh(`cd "/proc/$(systemctl show -P MainPID "$1")/task"
				readlink */ns/mnt | grep -cF "$(readlink /proc/1/ns/mnt)" || true
				grep -h CapPrm */status | sort -u`, unit).Prints("0\nCapPrm:\t0000000000000000")
		}
	}
	released()
	root.Run("systemctl", "restart", "sbx-"+id+"-gateway").OK()
	released()
}

func TestARootlessSandboxLeavesTheCredentialsOfItsCallersUnit(t *testing.T) {
	t.Parallel()
	bed.NewHost(t, "caller.test")
	bed.Root(t).Sh(`cd "$(mktemp -d -p /srv)"; mkdir project
		systemd-run --quiet --wait --pipe --collect -p SetCredential=key:kept -E HOME="$PWD" sh -ec \
			'sbxctl start --backend rootless --allow caller.test ~/project getent hosts caller.test; cat "$CREDENTIALS_DIRECTORY/key"'`).
		OK().Has("caller.test", "kept")
}
