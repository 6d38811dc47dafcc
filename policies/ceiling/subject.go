package ceiling

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"sync"

	"sbx/internal/host/account"
	"sbx/internal/host/paths"
	"sbx/internal/model/setting"
)

// Subject is the user for whom ceilings are selected. Name and Home come from the account, and Groups from the process.
type Subject struct {
	Name, Home string
	UID        uint32
	Groups     []uint32
}

// Select returns the ceilings that apply to the subject, with their paths expanded.
func Select(all []Ceiling, who Subject) (Set, error) {
	loginGroups := sync.OnceValues(who.loginGroups)
	var set Set
	for _, c := range all {
		applies, err := c.appliesTo(who, loginGroups)
		if err != nil {
			return Set{}, fmt.Errorf("cannot tell whether the ceiling %q applies: %w", c.Name, err)
		}
		if !applies {
			continue
		}
		if !filepath.IsAbs(who.Home) {
			return Set{}, fmt.Errorf("cannot apply the ceiling %q: the user %s has no home", c.Name, who.Name)
		}
		set.ceilings = append(set.ceilings, prepare(c, who))
	}
	return set, nil
}

// appliesTo considers the account's groups as well as the process's. Otherwise a session that predates a group
// membership, or a process that has dropped the group, would escape the ceiling.
func (c *Ceiling) appliesTo(who Subject, loginGroups func() ([]uint32, error)) (bool, error) {
	users := setting.Values(c.Users)
	uid := strconv.FormatUint(uint64(who.UID), 10)
	if len(users)+len(c.Groups) == 0 || slices.Contains(users, who.Name) || slices.Contains(users, uid) {
		return true, nil
	}
	gids, err := groupIDs(setting.Values(c.Groups))
	if err != nil || len(gids) == 0 {
		return false, err
	}
	listed := func(gid uint32) bool { return slices.Contains(gids, gid) }
	if slices.ContainsFunc(who.Groups, listed) {
		return true, nil
	}
	groups, err := loginGroups()
	return slices.ContainsFunc(groups, listed), err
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
	}
	if err != nil {
		return nil, err
	}
	return user.Groups()
}

// prepare returns a copy of the ceiling with the subject's home in its paths, and with its host rules indexed.
func prepare(c Ceiling, who Subject) *Ceiling {
	expander := setting.Expander{Home: who.Home}
	resolve := func(s string) (string, error) {
		path, err := expander.Path(s)
		resolved, rest := ResolveRootOwned(path)
		return filepath.Join(resolved, rest), err
	}
	c.uid = who.UID
	if c.Within.IsSet() {
		defaults := paths.ForUser(who.Home, func(string) string { return "" })
		resolved, rest := ResolveRootOwned(defaults.Project(""))
		c.projects = filepath.Join(resolved, rest)
	}
	c.Within.Values = expandAll(c.Within.Values, resolve)
	c.HostSockets.Values = expandAll(c.HostSockets.Values, resolve)
	c.Deny = expandAll(c.Deny, resolve)
	c.Hide = expandAll(c.Hide, expander.Pattern)
	c.Protect = expandAll(c.Protect, expander.Pattern)
	c.allowed = indexRules(c.Allow.Values)
	c.denied = indexRules(c.DenyHosts)
	return &c
}

// expandAll ignores errors: only a variable can fail to expand, and a ceiling cannot contain one.
func expandAll(list []setting.Text, expand func(string) (string, error)) []setting.Text {
	expanded := slices.Clone(list)
	for i := range expanded {
		expanded[i].Value, _ = expand(list[i].Value)
	}
	return expanded
}
