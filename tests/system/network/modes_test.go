//go:build system

package network_test

import (
	"testing"

	"golang.org/x/sys/unix"

	"sbx/tests/bed"
)

func TestModesNoneAndHost(t *testing.T) {
	t.Parallel()
	near := bed.NewHost(t, "near.mode.test").Serve(nil)
	far := bed.NewPrivateHost(t).Serve(nil)
	bed.EachBackend(t, func(_ *testing.T, u *bed.User) {
		none := u.Project("none", "network {\n mode = \"none\"\n allow = [\"near.mode.test\"]\n}")
		none.Sh(curl + "http://near.mode.test || " + curl + near.Addr).Exits(7)
		u.Project("host", `network { mode = "host" }`).Sh(curl + "http://near.mode.test " + far.Addr).OK()
		fenced := u.Project("fenced", "network {\n mode = \"host\"\n deny = [\"10.99.0.0/24\"]\n}")
		result := fenced.Sh(curl + near.Addr + "; " + curl + "--connect-timeout 1 " + far.Addr)
		if u.Backend == bed.Rootless {
			result.Exits(125).Has("deny")
		} else {
			result.Fails().Has("hello from " + near.Addr).Lacks("hello from " + far.Addr)
		}
	})
}

func TestModeHostClosesTheHostsAbstractSockets(t *testing.T) {
	t.Parallel()
	const firstABIWithScopes = 6
	abi, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 || abi < firstABIWithScopes {
		t.Skip("Landlock scopes are missing from this kernel, or blocked by the box's seccomp filter")
	}
	serveEach(listenOnHost(t, "@sbx-mode-test"), greet)
	bed.EachBackend(t, func(_ *testing.T, u *bed.User) {
		const script = "socat -u ABSTRACT-CONNECT:sbx-mode-test -"
		p := u.Project("host", `network { mode = "host" }`)
		p.Outside(script).Prints("greetings")
		p.Sh(script).Fails().Has("not permitted")
		u.Sbxctl("explain", p.Name).OK().Has("abstract")
	})
}
