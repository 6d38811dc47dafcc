//go:build system

package host_test

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"sbx/tests/bed"
)

type finding struct{ Backend, Name, Result, Detail, Hint string }

// findings maps "backend/name" to what doctor found.
func findings(result bed.Result) map[string]finding {
	var report struct{ Checks []finding }
	result.JSON(&report)
	all := map[string]finding{}
	for _, f := range report.Checks {
		all[f.Backend+"/"+f.Name] = f
	}
	return all
}

func TestDoctorAgreesWithStart(t *testing.T) {
	t.Parallel()
	u := bed.NewUser(t)
	found := findings(u.Sbxctl("doctor", "--json").OK())
	for _, name := range []string{
		"/systemd", "/sbxd", "/polkit",
		"systemd/sandbox", "systemd/allowlist", "systemd/user namespaces", "systemd/address filter",
		"systemd/credentials",
		"rootless/sandbox", "rootless/allowlist", "rootless/user namespaces", "rootless/credentials",
	} {
		if found[name].Result != "ok" {
			t.Errorf("%s: %+v", name, found[name])
		}
	}
	u.Sbxctl("list", "--all", "--json").Prints("[]")
	limits := map[string]string{
		"memory limit": `memory = "256M"`,
		"tasks limit":  "tasks = 256",
		"cpus limit":   "cpus = 1",
	}
	for _, u.Backend = range []string{bed.Systemd, bed.Rootless} {
		for name, limit := range limits {
			start := u.Project("demo", "limits { "+limit+" }").Start("true")
			switch f := found[u.Backend+"/"+name]; {
			case f.Result == "ok":
				start.OK()
			case f.Hint == "":
				t.Errorf("a gap has no hint: %+v", f)
			default:
				start.Exits(125).Has("hint: " + f.Hint)
			}
		}
	}
}

func TestDoctorAndStartSayHowToFixPolkit(t *testing.T) {
	root, u := bed.Root(t), bed.NewUser(t)
	p := u.Project("demo", "")
	t.Cleanup(func() { root.Run("systemctl", "unmask", "polkit") })
	root.Run("systemctl", "mask", "--now", "polkit").OK()
	f := findings(u.Sbxctl("doctor", "--json").Exits(1))["/polkit"]
	if f.Result != "gap" || !strings.HasPrefix(f.Hint, "sudo ") {
		t.Fatalf("%+v", f)
	}
	p.Start("true").Exits(125).Has("hint: " + f.Hint)
	root.Sh(f.Hint).OK()
	p.Start("true").OK()
}

// The test lowers the limit only in its own user namespace, not for the machine.
func TestDoctorAndStartSayHowToGetUserNamespaces(t *testing.T) {
	t.Parallel()
	u := bed.NewUser(t)
	u.Project("demo", "")
	limited := func(limit, command string) bed.Result {
		const script = "echo %s > /proc/sys/user/max_user_namespaces; " +
			"exec setpriv --reuid=%d --regid=%d --clear-groups %s"
		cmd := u.Command("sh", "-ec", fmt.Sprintf(script, limit, u.UID, u.GID, command))
		everyone := []syscall.SysProcIDMap{{Size: 65536}}
		cmd.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags:                 syscall.CLONE_NEWUSER,
			UidMappings:                everyone,
			GidMappings:                everyone,
			GidMappingsEnableSetgroups: true,
		}
		return bed.Run(t, cmd)
	}
	const start = "sbxctl start --backend rootless demo true"
	limited("100", start).OK()
	f := findings(limited("0", "sbxctl doctor --json"))["rootless/sandbox"]
	if f.Result != "gap" || !strings.Contains(f.Hint, "sudo sysctl user.max_user_namespaces=") {
		t.Fatalf("%+v", f)
	}
	limited("0", start).Exits(125).Has("hint: " + f.Hint)
}

func TestProfileIsWrittenOnlyWhereTheParserCanReadIt(t *testing.T) {
	root := bed.Root(t)
	const file = "/etc/apparmor.d/sbx"
	root.Sbxctl("apparmor", "install").OK()
	if _, err := os.Stat("/etc/apparmor.d/abi/4.0"); err != nil {
		root.Sbxctl("apparmor", "install").Has("nothing to install")
		root.Run("test", "-e", file).Fails()
		return
	}
	root.Run("apparmor_parser", "--skip-kernel-load", "--skip-cache", file).OK()
	bed.NewUser(t).Sbxctl("apparmor", "remove").Exits(1).Has("hint: sudo sbxctl apparmor remove")

	conflicting := root.Write("/etc/apparmor.d/by-hand", "profile mine /usr/bin/bwrap flags=(unconfined) {\n}\n")
	root.Sbxctl("apparmor", "install", "--host-bwrap").Exits(1).Has(conflicting)
	root.Run("test", "-e", file+"-bwrap").Fails()
	bed.Check(t, os.Remove(conflicting))
	root.Sbxctl("apparmor", "install", "--host-bwrap").OK()
	root.Run("apparmor_parser", "--skip-kernel-load", "--skip-cache", file+"-bwrap").OK()

	root.Sbxctl("apparmor", "remove").OK()
	root.Sh("ls /etc/apparmor.d | grep sbx").Fails()
	root.Sbxctl("apparmor", "install").OK()
}

func TestVerifyAndDoctorObeyACeiling(t *testing.T) {
	u := bed.NewUser(t)
	u.Backend = bed.Systemd
	p := u.Project("demo", "")
	ceiling := func(delivery string) {
		bed.AdminPolicy(t, "50-host.hcl", fmt.Sprintf(`ceiling "tight" {
			users    = [%q]
			backends = ["systemd"]
			nested   = false
			filesystem {
				within = ["~/src"]
				hide   = ["private"]
			}
			network { allow = ["*.corp.example"] }
			env { pass = [] }
			secrets { as = [%q] }
		}`, u.Name, delivery))
	}
	ceiling("inject")
	verify(p).OK().Has("16 passed", "test project does not start")
	found := findings(u.Sbxctl("doctor", "--json").OK())
	for name, want := range map[string]string{
		"systemd/allowlist": "ok", "systemd/user namespaces": "skip", "rootless/sandbox": "skip",
	} {
		if found[name].Result != want {
			t.Errorf("%s: %+v", name, found[name])
		}
	}
	ceiling("file")
	verify(p).OK().Has("a ceiling permits no injected key", "15 passed")
}
