package ceiling

import (
	"fmt"
	"path/filepath"
	"slices"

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
	member := NewMember(who)
	var set Set
	for _, c := range all {
		applies, err := c.Audience.Binds(member)
		switch {
		case err != nil:
			err = fmt.Errorf("cannot tell whether the ceiling %q applies: %w", c.Name, err)
		case applies && !filepath.IsAbs(who.Home):
			err = fmt.Errorf("cannot apply the ceiling %q: the user %s has no home", c.Name, who.Name)
		case applies:
			set.ceilings = append(set.ceilings, prepare(c, who))
		}
		if err != nil && !c.ReportOnly {
			return Set{}, err
		}
	}
	return set, nil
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
