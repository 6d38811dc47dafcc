package plan

import (
	"fmt"
	"slices"
	"strings"

	"sbx/internal/model/hostrule"
)

// GitRule bounds the pushes to a host. It does not allow the host.
type GitRule struct {
	Rule
	// Push has patterns for repositories. If it is empty, nothing may be pushed.
	Push []string `json:"push"`
	// Branches has patterns for branches, or for whole refs if they start with "refs/". Without any, all refs match.
	Branches []string `json:"branches"`
	// Set groups the rules: a push must match one rule of each set that names its host.
	Set string `json:"set"`
}

func (r GitRule) String() string {
	description := fmt.Sprintf("%s push %q", r.Host, r.Push)
	if len(r.Branches) > 0 {
		description += fmt.Sprintf(" branches %q", r.Branches)
	}
	return description
}

// RulesOutSSH returns the git rule for the host of an allow entry, if that entry names the port of ssh.
func RulesOutSSH(rules []GitRule, allowed string) (GitRule, bool) {
	wanted, _ := hostrule.Parse(allowed)
	for _, r := range rules {
		if rule, _ := hostrule.Parse(r.Host); wanted.Port == 22 && rule.CoversHosts(wanted) {
			return r, true
		}
	}
	return GitRule{}, false
}

// EnforcedRequests returns the git rules in force, and the http rules of the enforced ceilings.
func (r Rules) EnforcedRequests() (git []GitRule, ofCeilings []HTTPRule) {
	git = slices.Clone(r.Network.Git)
	for _, b := range r.Bounds.Network {
		if !b.ReportOnly {
			git, ofCeilings = append(git, b.Git...), append(ofCeilings, b.HTTP...)
		}
	}
	return git, ofCeilings
}

// String is part of a policy's digest, so its form must not change.
func (r HTTPRule) String() string {
	description := r.Host
	if len(r.Methods) > 0 {
		description += " " + strings.Join(r.Methods, ",")
	}
	for _, path := range r.Paths {
		description += fmt.Sprintf(" %q", path)
	}
	return description
}

// Guarded returns the hosts of the bound's http and git rules.
func (b NetworkBound) Guarded() (hosts []Rule) {
	for _, r := range b.HTTP {
		hosts = append(hosts, r.Rule)
	}
	for _, r := range b.Git {
		hosts = append(hosts, r.Rule)
	}
	return hosts
}

// ForAnyRelease returns the rules as they are written. A gateway that has kept running through an upgrade may not know
// git rules, a ceiling's http rules or exclusive secrets. It would ignore them, so one more bound denies their hosts.
func (r Rules) ForAnyRelease() Rules {
	bounds := slices.DeleteFunc(slices.Clone(r.Bounds.Network), func(b NetworkBound) bool { return b.ForOlder })
	git, http := r.EnforcedRequests()
	hosts := NetworkBound{Git: git, HTTP: http}.Guarded()
	for _, key := range slices.Concat(r.Keys, r.Managed) {
		for _, host := range key.Hosts {
			if key.Exclusive && !key.Unlisted {
				hosts = append(hosts, Rule{host, key.Origin})
			}
		}
	}
	if len(hosts) > 0 {
		const advice = "restart the sandbox for the new rules"
		bounds = append(bounds, NetworkBound{Name: advice, Deny: hosts, ForOlder: true})
	}
	r.Bounds.Network = bounds
	return r
}
