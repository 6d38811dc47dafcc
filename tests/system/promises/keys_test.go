//go:build system

package promises_test

import (
	"crypto/rand"
	"encoding/base64"
	"strings"
	"testing"

	"sbx/internal/model/plan"
	"sbx/tests/bed"
	"sbx/tests/bed/runs"
)

const twoSecrets = runs.Offline + `
	secret "AS_ENV" {}
	secret "AS_FILE" { as = "file" }`

func TestSecretsArriveAsAVariableAndAsAFile(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(_ *testing.T, u *bed.User) {
		p := u.Project("demo", twoSecrets)
		p.Start("true").Exits(125).Has("AS_ENV has no value", "sbxctl secret set demo AS_ENV")
		p.SetSecret("AS_ENV", "two\nlines $HOME é\r\n")
		p.SetSecret("AS_FILE", "\x00\xff\n\n")
		p.Sh(`printf '%s|' "$AS_ENV"; od -An -tx1 "$AS_FILE"`).Prints("two\nlines $HOME é| 00 ff 0a")
		p.Sh(`echo x >> "$AS_FILE"`).Fails()
		runs.Secret(u, "list", "demo").Prints("AS_ENV\nAS_FILE")

		runs.Secret(u, "rm", "demo", "AS_FILE").OK()
		runs.Secret(u, "rm", "demo", "AS_FILE").Exits(1).Has("there is no secret")
		p.Start("true").Exits(125).Has("AS_FILE has no value")
	})
}

func TestAProjectsKeysAreItsOwn(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(_ *testing.T, u *bed.User) {
		const policy = runs.Offline + "\nsecret \"KEY\" {}"
		p, other := u.Project("demo", policy), u.Project("other", policy)
		p.SetSecret("KEY", "own")
		other.Start("printenv", "KEY").Exits(125).Has("KEY has no value")
		u.Sh(`echo shared | sbxctl secret set --backend "$1" --default KEY`, u.Backend).OK()
		other.Start("printenv", "KEY").Prints("shared")
		p.Start("printenv", "KEY").Prints("own")

		// A folder of the same name is another project, and a policy that does not name a key does not get it.
		namesake := &bed.Project{Name: u.Mkdir("elsewhere/demo"), Dir: u.Home, User: u}
		runs.Secret(u, "list", namesake.Name).Prints("KEY  (default)")
		namesake.Start("printenv", "KEY").Fails()
	})
}

func TestAKeyIsInNoUnitCommandLineJournalOrFile(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		root, key, control := bed.Root(t), rand.Text(), rand.Text()
		p := u.Project("demo", twoSecrets)
		p.SetSecret("AS_ENV", key)
		p.SetSecret("AS_FILE", key)
		id := p.Detach("sh", "-c", `echo "$AS_ENV"; sleep 600`, control)
		u.Sbxctl("exec", id, "sh", "-c", `echo "$AS_ENV"; cat "$AS_FILE"`).Prints(key + "\n" + key)
		encoded := base64.StdEncoding.EncodeToString([]byte(key))[:32]

		root.Sh(`cat /proc/[0-9]*/cmdline || true`).Has(control).Lacks(key)
		root.Sh(`systemctl show "sbx-$1*" sbxd; systemctl cat "sbx-$1*"`, id).Has("sbxd.service").Lacks(key, encoded)
		u.Sbxctl("show", "--json", id).Has(control).Lacks(key)
		bed.Eventually(t, "the start in the journal", func() bool {
			return strings.Contains(root.Sh("journalctl -o export").Stdout, id)
		})
		root.Sh("journalctl -o export").Lacks(key, encoded)

		const search = `grep -rlsF -D skip -f - /var/lib/sbx /var/log /run/sbx /run/systemd/transient "$1" || true`
		holders := func(text string) bed.Result {
			cmd := root.Command("bash", "-c", search, "bash", u.Home)
			cmd.Stdin = strings.NewReader(text)
			return bed.Run(t, cmd)
		}
		holders(control).Has(id + ".json")
		if u.Backend == bed.Systemd {
			holders(key + "\n" + encoded).Prints("")
			return
		}
		// Without root there is nothing to encrypt with, so only the store itself may hold it.
		u.Sh(`stat -c '%a %n' "$@" | sort`, strings.Fields(holders(key).Out())...).
			Prints("600 " + runs.SecretsDir(u) + "/demo/AS_ENV\n600 " + runs.SecretsDir(u) + "/demo/AS_FILE")
	})
}

func TestOneUserCannotReadAnothersSecret(t *testing.T) {
	t.Parallel()
	owner, other := bed.NewUser(t), bed.NewUser(t)
	owner.Backend, other.Backend = bed.Systemd, bed.Systemd
	ask := func(u *bed.User, key string) (bed.Result, string) {
		p := handMade(u)
		p.Project.Key, p.Secrets = key, []plan.Secret{{Name: "KEY", As: plan.AsEnv}}
		return startPlan(t, u, p), p.ID
	}
	refused := func(key, why string) {
		result, _ := ask(other, key)
		result.Fails().Has(why)
	}
	owner.Project("demo", "").SetSecret("KEY", "private")
	result, id := ask(owner, "demo")
	result.OK()
	owner.Sbxctl("exec", id, "printenv", "KEY").Prints("private")

	other.Project("demo", "")
	runs.Secret(other, "list", "demo").OK().Prints("")
	refused("demo", "has no value")
	refused("../"+strings.TrimPrefix(owner.Name, "u")+"/demo", "not a project's key")
	other.Sh(`cat "$1/demo/KEY"`, runs.SecretsDir(owner)).Fails().Has("Permission denied")
	other.Sh(`cat /run/credentials/sbx-"$1".service/* /run/sbx/"$1"/s0`, id).Fails().Lacks("private")

	// Even the encrypted file, as from a backup, opens for no other user.
	bed.Root(t).Run("cp", "-r", runs.SecretsDir(owner), runs.SecretsDir(other)).OK()
	refused("demo", "cannot decrypt")
}

func TestABadValueOrNameIsRefusedAndTheOldValueStays(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(_ *testing.T, u *bed.User) {
		p := u.Project("demo", runs.Offline+"\nsecret \"KEY\" {}")
		p.SetSecret("KEY", "old")
		runs.Secret(u, "set", "demo", "KEY").Exits(1).Has("empty")
		runs.Secret(u, "set", "demo", "KEY=typed").Exits(2).Has("command line").Lacks("typed")
		runs.Secret(u, "set", "demo", "../KEY").Exits(1).Has("not a secret's name")
		u.Sh(`sbxctl secret set --backend "$1" demo KEY < /dev/zero`, u.Backend).Exits(1).Has("limit")
		p.Start("printenv", "KEY").Prints("old")
	})
}

func TestThePromptHidesTheValue(t *testing.T) {
	t.Parallel()
	u := bed.NewUser(t)
	p, term := u.Project("demo", runs.Offline+"\nsecret \"KEY\" {}"), u.Terminal()
	term.Type("sbxctl secret set demo KEY")
	term.WaitFor("(hidden)")
	term.Type("typed-unseen")
	if screen := term.WaitFor("stored KEY"); strings.Contains(screen, "typed-unseen") {
		t.Errorf("the value was shown:\n%s", screen)
	}
	p.Start("printenv", "KEY").Prints("typed-unseen")
}
