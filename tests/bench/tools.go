//go:build system

package main

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"sbx/tests/bed"
)

var backends = []string{bed.Systemd, bed.Rootless}

// The rows that measure the sandbox itself start with noSnapshot, and add withoutSnapshot to their name or title.
const (
	noSnapshot      = "--no-snapshot"
	withoutSnapshot = ", `" + noSnapshot + "`"
)

// tool is a way to run a command in a project: sbx, another sandbox, or no sandbox at all.
type tool struct {
	name    string
	user    *bed.User
	dir     string
	command func(args ...string) *exec.Cmd
}

func (s *tool) runTrue() *exec.Cmd { return s.command("true") }

// startToExit measures a run of `true`.
func (s *tool) startToExit(t testing.TB) *series { return timed(t, s.name, s.runTrue) }

// checkSandboxes stops the benchmark unless the tool really is a sandbox. A program in it must be able to write to
// the project, but not to the rest of the home, and must reach neither a forbidden host nor the server's address.
func (s *tool) checkSandboxes(t testing.TB, server *bed.Server) *tool {
	const probe = `#!/bin/sh
		touch inside || exit 1
		! curl -fsm 2 http://%s/ || exit 1
		! curl -fsm 2 --noproxy '*' http://%s/ || exit 1
		touch %s/escaped || true`
	s.user.Run("curl", "-fs", "http://"+forbiddenHost+"/", "http://"+server.Addr+"/").OK()
	script := s.user.Write(s.dir+"/probe", fmt.Sprintf(probe, forbiddenHost, server.Addr, s.user.Home))
	bed.Run(t, s.command(script)).OK()
	if s.user.Exists("escaped") || !s.user.Exists(s.dir+"/inside") {
		t.Fatalf("%s does not sandbox", s.name)
	}
	return s
}

func newUser(t testing.TB, backend string) *bed.User {
	u := bed.NewUser(t)
	u.Backend = backend
	return u
}

func allowRule(hosts ...string) string {
	return `network { allow = ["` + strings.Join(hosts, `", "`) + `"] }` + "\n"
}

// newProject creates a git repository under the default policy, with an allowlist and one injected key.
func newProject(u *bed.User, name string, moreHosts ...string) *bed.Project {
	secret := fmt.Sprintf("secret \"KEY\" {\n hosts = [%q]\n header = \"X-Api-Key\"\n}", keyedHost)
	p := u.Project(name, allowRule(append([]string{allowedHost, keyedHost}, moreHosts...)...)+secret)
	p.SetSecret("KEY", key)
	p.Outside("git init -q").OK()
	return p
}

func sbxIn(name string, p *bed.Project) *tool {
	return &tool{name: name, user: p.User, dir: p.Dir, command: p.Command}
}

func sbx(t testing.TB, backend string) *tool {
	return sbxIn("sbx, "+backend, newProject(newUser(t, backend), "bench"))
}

// withPrefix runs commands in a new git repository of the owner's, after a prefix in which {P} stands for the
// repository. The caller is the user who runs the prefix.
func withPrefix(name string, owner, caller *bed.User, prefix string) *tool {
	dir := owner.Mkdir("project")
	owner.Run("git", "init", "-q", dir).OK()
	words := strings.Fields(strings.ReplaceAll(prefix, "{P}", dir))
	return &tool{name: name, user: owner, dir: dir, command: func(args ...string) *exec.Cmd {
		args = slices.Concat(words, args)
		cmd := caller.Command(args[0], args[1:]...)
		cmd.Dir = dir
		return cmd
	}}
}

// noSandbox runs commands directly, with the real key in their environment.
func noSandbox(t testing.TB, name string) *tool {
	u := bed.NewUser(t)
	u.Env = []string{"KEY=" + key}
	return withPrefix(name, u, u, "")
}

func bwrap(t testing.TB) *tool {
	u := bed.NewUser(t)
	return withPrefix("bwrap", u, u, `bwrap --ro-bind / / --dev /dev --proc /proc --tmpfs /tmp --bind {P} {P}
		--unshare-user --unshare-pid --unshare-ipc --unshare-uts --unshare-net --die-with-parent --new-session`)
}

// systemdRun is run by root, so unlike sbx it does not wait for polkit.
func systemdRun(t testing.TB, name, moreFlags string) *tool {
	u := bed.NewUser(t)
	return withPrefix(name, u, bed.Root(t), `systemd-run --quiet --wait --pipe --collect --same-dir -p User=`+u.Name+`
		-p ProtectSystem=strict -p ProtectHome=tmpfs -p BindPaths={P} -p ReadWritePaths={P}
		-p PrivateTmp=yes -p PrivateDevices=yes -p PrivateNetwork=yes -p PrivateIPC=yes -p IPAddressDeny=any
		-p NoNewPrivileges=yes -p CapabilityBoundingSet= -p SystemCallFilter=@system-service `+moreFlags)
}

func hardenedUnit(t testing.TB) *tool { return systemdRun(t, "hardened systemd-run", "") }

func hardenedUnitWithCredential(t testing.TB) *tool {
	bed.Root(t).Sh(`echo "$1" | systemd-creds encrypt --with-key=host --name=key - /root/key.cred`, key).OK()
	return systemdRun(t, "hardened systemd-run with a credential", "-p LoadCredentialEncrypted=key:/root/key.cred")
}

func codex(t testing.TB) *tool {
	u := bed.NewUser(t)
	u.Mkdir(".codex")
	return withPrefix("codex sandbox", u, u, "codex sandbox -P :workspace --")
}

func srt(t testing.TB) *tool {
	u := bed.NewUser(t)
	settings := u.Write("srt.json", `{
		"network": {"allowedDomains": ["`+allowedHost+`"], "deniedDomains": []},
		"filesystem": {"denyRead": [], "allowWrite": ["."], "denyWrite": []}}`)
	return withPrefix("srt", u, u, "srt --settings "+settings+" --")
}
