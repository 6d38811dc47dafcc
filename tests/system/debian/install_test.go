//go:build system

// These tests install, remove and purge the package in dist/, and use its manual pages, completions and journal
// catalog. Upgrades are tested in ../upgrade.
package debian_test

import (
	"testing"

	"sbx/tests/bed"
)

func install(t *testing.T) *bed.User {
	t.Helper()
	root := bed.Root(t)
	root.Run(bed.Source("tests/bed/install-package")).OK().Lacks("sbx:", "Failed", "warning")
	return root
}

func newProject(t *testing.T) (*bed.User, *bed.Project) {
	t.Helper()
	u := bed.NewUser(t)
	u.Backend = bed.Systemd
	p := u.Project("app", `secret "TOKEN" {}`)
	p.SetSecret("TOKEN", "kept")
	return u, p
}

func TestAutopkgtestPassesRightAfterAnInstall(t *testing.T) {
	root := bed.Root(t)
	root.Run("dpkg", "--purge", "sbx").OK()
	install(t)
	t.Cleanup(func() { root.Run("userdel", "--force", "--remove", "sbx-autopkgtest") })
	root.Run(bed.Source("debian/tests/sandbox")).OK()
}

func TestRemoveEndsSandboxesAndKeepsSecretsAndPolicy(t *testing.T) {
	root := bed.Root(t)
	u, p := newProject(t)
	policy := bed.AdminPolicy(t, "kept.hcl", `defaults {
		env { set = { COMPANY = "ours" } }
	}`)
	p.Detach("sleep", "infinity")
	root.Run("pgrep", "--uid", u.Name, "sleep").OK()

	root.Run("apt-get", "remove", "--yes", "sbx").OK()
	root.Run("pgrep", "--list-full", "--uid", u.Name).Prints("")
	root.Run("pgrep", "--list-full", "^sbx").Prints("")
	root.Run("test", "-f", policy).OK()

	install(t)
	p.Sh("echo $TOKEN $COMPANY").OK().Prints("kept ours")
}

func TestPurgeRemovesAllSystemFilesAndNeverTouchesAHome(t *testing.T) {
	root := bed.Root(t)
	u, p := newProject(t)
	bed.AdminPolicy(t, "purged.hcl", "")
	p.Sh("echo work > file; echo history > ~/.history").OK()
	const leftovers = `find /etc /usr /var /run -xdev -iname '*sbx*' \
			-not -path '/var/lib/dpkg/triggers/*' -not -path '/run/systemd/*' -prune
		systemctl list-units --all --plain --no-legend 'sbx*'`
	const home = `cd "$1"; find . -printf '%p %u %m\n' -type f -exec sha256sum {} + | sort`
	root.Sh(leftovers).OK().Has("/var/lib/sbx", "/etc/sbx", "/run/sbx", "sbxd.service")
	before := root.Sh(home, u.Home).OK().Has(".history").Stdout

	t.Cleanup(func() { install(t) })
	root.Run("apt-get", "purge", "--yes", "sbx").OK().Lacks("warning")
	root.Sh(leftovers).OK().Prints("")
	root.Sh(home, u.Home).Prints(before)
}

func TestUnitIsValidAndHardened(t *testing.T) {
	root := bed.Root(t)
	root.Run("systemd-analyze", "verify", "--man=no", "sbxd.service").OK().Lacks("sbxd")
	_, p := newProject(t)
	p.Start("true").OK()
	status := root.Sh("cat /proc/$(systemctl show --value --property=MainPID sbxd)/status").OK()
	status.Has("NoNewPrivs:\t1", "Seccomp:\t2", "CapBnd:\t0000000000000003")
}

func TestVersionMatchesThePackage(t *testing.T) {
	u := bed.NewUser(t)
	version := u.Run("dpkg-query", "--show", "--showformat=${Version}", "sbx").OK().Out()
	u.Sbxctl("--version").OK().Prints("sbxctl version " + version)
}
