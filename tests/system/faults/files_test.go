//go:build system

package faults_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"sbx/internal/proto/control"
	"sbx/tests/bed"
	"sbx/tests/bed/runs"
)

// fillDisk moves a folder onto a small disk of its own and fills that. It returns a function that frees the space.
func fillDisk(t *testing.T, dir string) (free func()) {
	t.Helper()
	root := bed.Root(t)
	root.Sh(`cd "$1"; mount --no-canonicalize -t tmpfs -o size=256k tmpfs "$1"
		cp -a . "$1"; ! cat /dev/zero > "$1/.filler"`, dir).OK()
	t.Cleanup(func() { root.Run("umount", "--lazy", dir).OK() })
	return func() { bed.Check(t, os.Remove(dir+"/.filler")) }
}

func setSecret(p *bed.Project, value string) *exec.Cmd {
	cmd := p.User.Command("sbxctl", "secret", "set", "--backend", p.User.Backend, p.Name, "KEY")
	cmd.Stdin = strings.NewReader(value)
	return cmd
}

func TestAFullDiskLeavesTheOldSecretWhole(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := u.Project("demo", withSecret)
		p.SetSecret("KEY", "old")
		free := fillDisk(t, runs.SecretsDir(u))
		bed.Run(t, setSecret(p, "new")).Exits(1).Has("no space", "unchanged")
		p.Start("printenv", "KEY").Prints("old")
		free()
		p.SetSecret("KEY", "new")
		p.Start("printenv", "KEY").Prints("new")
		bed.Root(t).Run("ls", "-A", runs.SecretsDir(u)+"/demo").Prints("KEY")
	})
}

func TestAKillDuringSecretSetLeavesTheOldValueWhole(t *testing.T) {
	bed.EachBackendInTurn(t, func(t *testing.T, u *bed.User) {
		p := u.Project("demo", runs.Offline+"\n"+withSecret)
		p.SetSecret("KEY", "old")
		for _, calls := range []string{"fsync", "renameat,renameat2"} {
			if u.Backend == bed.Rootless {
				bed.Run(t, killedAt(u, calls, setSecret(p, "new"))).Exits(137)
			} else {
				wait := killDaemonAt(t, calls)
				bed.Run(t, setSecret(p, "new")).Exits(1)
				wait()
				runs.DaemonPID(t)
			}
			p.Start("printenv", "KEY").Prints("old")
			runs.Secret(u, "list", "demo").Prints("KEY")
		}
		runs.Secret(u, "rm", "demo", "KEY").OK()
		bed.Root(t).Run("find", runs.SecretsDir(u), "-type", "f").OK().Prints("")
	})
}

func TestAFullDiskOrAKillDuringAllowLeavesThePolicyWhole(t *testing.T) {
	t.Parallel()
	u := bed.NewUser(t)
	p := u.Project("demo", "# a comment\nnetwork { allow = [\"old.example\"] }")
	before := u.Read(p.PolicyFile())
	unchanged := func() {
		t.Helper()
		if now := u.Read(p.PolicyFile()); now != before {
			t.Fatalf("the policy is now:\n%s", now)
		}
		u.Sbxctl("check").OK()
	}
	for _, calls := range []string{"fchmod", "fsync", "renameat,renameat2"} {
		bed.Run(t, killedAt(u, calls, u.Command("sbxctl", "allow", "demo", "new.example"))).Exits(137)
		unchanged()
	}
	free := fillDisk(t, filepath.Dir(p.PolicyFile()))
	u.Sbxctl("allow", "demo", "new.example").Exits(1).Has("no space", "unchanged")
	unchanged()
	free()
	u.Sbxctl("allow", "demo", "new.example").OK()
	u.Run("cat", p.PolicyFile()).Has("a comment", "old.example", "new.example")
}

func TestAFullDiskForRecordsStopsTheStart(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := u.Project("demo", runs.Offline)
		p.Start("true").OK()
		runs.NothingIsLeft(t, u)
		free := fillDisk(t, runs.RecordsDir(u))
		p.Start("echo", "it ran").Exits(125).Has("record", "no space").Lacks("it ran")
		free()
		p.Start("true").OK()
	})
}

func TestASecretThatCannotBeDecryptedIsNamedWithItsRemedy(t *testing.T) {
	root := bed.Root(t)
	for name, damage := range map[string]string{
		"its file is cut short":   `truncate -s 100 "$1/demo/KEY"`,
		"the host key is another": `rm /var/lib/systemd/credential.secret; systemd-creds setup`,
	} {
		t.Run(name, func(t *testing.T) {
			u := bed.NewUser(t)
			u.Backend = bed.Systemd
			p := u.Project("demo", withSecret)
			p.SetSecret("KEY", "old")
			id := p.Detach("sleep", "600")
			root.In(t).Sh(damage, runs.SecretsDir(u)).OK()
			p.Start("true").Exits(125).Has("cannot decrypt the secret KEY", "sbxctl secret set demo KEY")

			u.Sbxctl("exec", id, "printenv", "KEY").Prints("old")
			u.Project("other", "").Start("true").OK()
			p.SetSecret("KEY", "new")
			p.Start("printenv", "KEY").Prints("new")
		})
	}
}

func TestARecordThatIsCutShortIsNamedWithItsRemedy(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := u.Project("demo", runs.Offline)
		for range 4 {
			p.Start("true").OK()
		}
		ids := runs.IDs(u, "--all")
		runs.NothingIsLeft(t, u, ids...)
		for i, size := range []string{"0", "40", "-10"} {
			file := filepath.Join(runs.RecordsDir(u), ids[i]+".json")
			bed.Root(t).Run("truncate", "--size="+size, file).OK()
			u.Sbxctl("show", ids[i]).OK().Has(file, "delete that file")
			u.Sbxctl("list", "--all").OK().Has(file, "damaged", "exited (0)")
		}
		runs.Ends(t, u, ids[3], 0, control.ReasonExit)
		u.Sbxctl("list", "--json").Prints("[]")
		p.Sh("exit 3").Exits(3)
		runs.Ends(t, u, "demo", 3, control.ReasonExit)
	})
}
