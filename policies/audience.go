package policies

import (
	"fmt"
	"slices"

	"sbx/policies/ceiling"
)

// withAudience adds the attributes that say who one of the administrator's blocks is for.
func (d decoder) withAudience(into *ceiling.Audience, known fields) fields {
	known["users"] = plainText().list(d, &into.Users)
	known["groups"] = plainText().list(d, &into.Groups)
	known["except_users"] = plainText().list(d, &into.ExceptUsers)
	known["except_groups"] = plainText().list(d, &into.ExceptGroups)
	return known
}

// namedGroups returns the groups that any of a file's blocks names.
func (f *file) namedGroups() (groups []Text) {
	d := decoder{report: &report{file: f.path}} // any errors are the file's already
	for _, block := range f.nodes {
		for _, n := range block.items {
			if n.name == "groups" || n.name == "except_groups" {
				plainText().list(d, &groups)(n)
			}
		}
	}
	return groups
}

// UnknownGroups warns of each group in the policy that this machine does not know.
func (a *Admin) UnknownGroups() (warnings []Problem) {
	unknown, err := ceiling.UnknownGroups(Values(a.groups))
	if err != nil {
		return []Problem{{a.groups[0].Origin, err.Error()}}
	}
	for _, group := range a.groups {
		if slices.Contains(unknown, group.Value) {
			const format = "this machine does not know the group %q"
			warnings = append(warnings, Problem{group.Origin, fmt.Sprintf(format, group.Value)})
		}
	}
	return warnings
}
