//go:build system

package policy_test

import (
	"fmt"
	"testing"

	"sbx/tests/bed"
)

func TestOnlyTheAccountsGroupsGiveAnException(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := u.Project("demo", "").With("--allow", "above.example")
		own, ownGID := bed.NewGroup(t, u)
		others, othersGID := bed.NewGroup(t)
		const bound = "\nnetwork { allow = [] }"

		u.Groups = []uint32{othersGID} // as after newgrp, or in a session from before a change
		for exception, excepted := range map[string]bool{
			fmt.Sprintf("except_groups = [%q]", own):           true,
			fmt.Sprintf("except_groups = [\"%d\"]", ownGID):    true,
			fmt.Sprintf("except_users = [%q]", u.Name):         true,
			fmt.Sprintf("except_groups = [%q]", others):        false,
			fmt.Sprintf("except_groups = [\"no-%s\"]", u.Name): false,
		} {
			ceiling(t, u, exception+bound)
			if r := p.Start("true"); excepted {
				r.OK()
			} else {
				r.Exits(refused).Has("above the ceiling")
			}
		}
	})
}

func TestDefaultsAreForTheirUsersAndGroups(t *testing.T) {
	t.Parallel()
	member, other := bed.NewUser(t), bed.NewUser(t)
	group, _ := bed.NewGroup(t, member)
	member.Groups = nil
	bed.AdminPolicy(t, group+".hcl", fmt.Sprintf(`defaults {
  groups = [%q]
  env { set = { TEAM = "group" } }
}
defaults {
  users = [%q]
  env { set = { PERSON = "user" } }
}`, group, other.Name))
	member.Project("demo", "").Sh(`echo $TEAM $PERSON`).Prints("group")
	other.Project("demo", "").Sh(`echo $TEAM $PERSON`).Prints("user")
}

// This test is not parallel, because every user would get its warning.
func TestAnUnknownGroupIsReportedAndMatchesNobody(t *testing.T) {
	u := bed.NewUser(t)
	p := u.Project("demo", "").With("--allow", "above.example")
	u.Sbxctl("check").OK().Lacks("does not know")
	file := bed.AdminPolicy(t, "unknown.hcl", `ceiling "corp" {
  groups = ["in-the-directory"]
  network { allow = [] }
  users        = ["alcie", "424242"]
  except_users = ["root", "bbo"]
}`)
	const warning = `this machine does not know the group "in-the-directory"`
	u.Sbxctl("check").OK().Has(file + ":2: warning: " + warning)
	u.Sbxctl("check").OK().Has(`:4: warning: this machine does not know the user "alcie"`, `"bbo"`).
		Lacks(`"root"`, `"424242"`)
	u.Sbxctl("doctor").OK().Has(warning)
	u.Groups = []uint32{424242} // a group without a name, such as one that was deleted
	p.Start("true").OK()
}
