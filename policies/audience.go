package policies

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"sbx/internal/host/account"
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

// named returns the "users" or the "groups" that any of a file's blocks is for, or excepts.
func (f *file) named(attribute string) (names []Text) {
	d := decoder{report: &report{file: f.path}} // any errors are the file's already
	for _, block := range f.nodes {
		for _, n := range block.items {
			if n.name == attribute || n.name == "except_"+attribute {
				plainText().list(d, &names)(n)
			}
		}
	}
	return names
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

// UnknownUsers warns of each user in the policy that this machine does not know. A number needs no account.
func (a *Admin) UnknownUsers() (warnings []Problem) {
	for _, user := range a.users {
		if _, err := strconv.ParseUint(user.Value, 10, 32); err == nil {
			continue
		}
		if _, err := account.ByName(user.Value); errors.Is(err, account.ErrUnknown) {
			const format = "this machine does not know the user %q"
			warnings = append(warnings, Problem{user.Origin, fmt.Sprintf(format, user.Value)})
		} else if err != nil { // the name service is down, and each further lookup would wait for it
			return append(warnings, Problem{user.Origin, err.Error()})
		}
	}
	return warnings
}
