package policies

import (
	"strings"
	"testing"

	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
)

func TestAManagedSecretReplacesTheUsersOfItsName(t *testing.T) {
	for who, applies := range map[string]bool{
		``: true, `users = ["dev"]`: true, `users = ["root"]`: false, `except_users = ["dev"]`: false,
		// Only the process has this group, and a process can keep a group that its user has lost.
		`groups = ["500"]`: false, `groups = ["no-such-group"]`: false,
		// That group has no name, so it may be the one that the directory service cannot find.
		`except_groups = ["no-such-group"]`: false, `except_groups = ["root"]`: true,
	} {
		m := newMachine(t)
		m.admin = "managed_secret \"KEY\" {\nhosts = [\"llm.example\"]\n" + who + "\n}"
		m.demo(`secret "KEY" { from_env = "MINE" }`)
		p := m.merged(Run{})
		noted := strings.Contains(strings.Join(p.Notes(), "\n"), "your administrator manages it")
		if (len(p.Managed) == 1) != applies || (len(p.Secrets) == 0) != applies || noted != applies {
			t.Errorf("with %s: managed %v, secrets %v, notes %v", who, p.Managed, p.Secrets, p.Notes())
		}
		if applies && (p.Managed[0].Header != "Authorization" || p.Managed[0].Prefix != plan.DefaultPrefix) {
			t.Errorf("got %v", p.Managed)
		}
	}
}

func TestAManagedSecretIsCheckedStrictly(t *testing.T) {
	const good = "managed_secret \"KEY\" { hosts = [\"a.example\"] }\n"
	for source, want := range map[string]string{
		`managed_secret "KEY" {}`:                   "needs hosts",
		`managed_secret "KEY" { hosts = ["*"] }`:    "not allowed here",
		`managed_secret "KEY" { as = "env" }`:       `"as" is unknown`,
		`managed_secret "KEY" { from_env = "KEY" }`: `"from_env" is unknown`,
		`managed_secret "KEY" { groups = [] }`:      "groups is empty",
		good + good:                                 "already defined",
	} {
		_, problems := newAdmin([]*file{newFile("company.hcl", source, nil, roleAdmin)})
		wantError(t, invalidPolicy(problems...), fail.InvalidPolicy, want)
	}
}
