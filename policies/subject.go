package policies

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"

	"sbx/internal/host/account"
)

// Subject is whom ceilings are chosen for. Name and Home are the account's, and Groups the process's.
type Subject struct {
	Name, Home string
	UID        uint32
	Groups     []uint32
}

// ThisProcess is the subject of the calling process, whose account is user.
func ThisProcess(user account.User) (Subject, error) {
	groups, err := os.Getgroups()
	who := Subject{Name: user.Name, Home: user.Home, UID: user.UID, Groups: []uint32{uint32(os.Getgid())}}
	for _, gid := range groups {
		who.Groups = append(who.Groups, uint32(gid))
	}
	return who, err
}

// ceilingsOf returns the ceilings that apply to the subject, with ~ expanded.
func (a *Admin) ceilingsOf(who Subject) ([]ceiling, error) {
	atLogin := sync.OnceValues(who.loginGroups)
	var found []ceiling
	for _, c := range a.ceilings {
		applies, err := c.appliesTo(who, atLogin)
		if err != nil {
			return nil, fmt.Errorf("cannot tell whether the ceiling %q applies: %w", c.name, err)
		}
		if !applies {
			continue
		}
		if !filepath.IsAbs(who.Home) {
			return nil, fmt.Errorf("cannot apply the ceiling %q: the user %s has no home", c.name, who.Name)
		}
		found = append(found, c.forSubject(who))
	}
	return found, nil
}

// appliesTo looks at the groups of the account too, so that neither an old
// session nor a process that has dropped a group is outside a ceiling.
func (c *ceiling) appliesTo(who Subject, atLogin func() ([]uint32, error)) (bool, error) {
	users := Values(c.users)
	if len(users)+len(c.groups) == 0 || slices.Contains(users, who.Name) || slices.Contains(users, strconv.FormatUint(uint64(who.UID), 10)) {
		return true, nil
	}
	gids, err := groupIDs(Values(c.groups))
	if err != nil || len(gids) == 0 {
		return false, err
	}
	named := func(gid uint32) bool { return slices.Contains(gids, gid) }
	if slices.ContainsFunc(who.Groups, named) {
		return true, nil
	}
	groups, err := atLogin()
	return slices.ContainsFunc(groups, named), err
}

func groupIDs(groups []string) (gids []uint32, err error) {
	var names []string
	for _, group := range groups {
		if gid, err := strconv.ParseUint(group, 10, 32); err == nil {
			gids = append(gids, uint32(gid))
		} else {
			names = append(names, group)
		}
	}
	found, err := account.Groups(names...)
	for _, group := range found {
		gids = append(gids, group.GID)
	}
	return gids, err
}

func (who Subject) loginGroups() ([]uint32, error) {
	user, err := account.ByID(who.UID)
	if errors.Is(err, account.ErrUnknown) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return user.Groups()
}

func (c ceiling) forSubject(who Subject) ceiling {
	e := expander{home: who.Home}
	resolved := func(s string) (string, error) {
		path, err := e.path(s)
		reached, rest := followRoots(path)
		return filepath.Join(reached, rest), err
	}
	c.uid = who.UID
	c.within.values = expandAll(c.within.values, resolved)
	c.hostSockets.values = expandAll(c.hostSockets.values, resolved)
	c.deny = expandAll(c.deny, resolved)
	c.hide, c.protect = expandAll(c.hide, e.pattern), expandAll(c.protect, e.pattern)
	c.allowed, c.denied = indexRules(c.allow.values), indexRules(c.denyHosts)
	return c
}

// expandAll is for a ceiling's paths, which hold no variable and so cannot fail.
func expandAll(list []Text, expand func(string) (string, error)) []Text {
	expanded := slices.Clone(list)
	for i := range expanded {
		expanded[i].Value, _ = expand(list[i].Value)
	}
	return expanded
}
