package ceiling

import (
	"sbx/internal/model/plan"
	"sbx/internal/model/setting"
)

// This file has the http and git blocks. No plan is above them: the gateway applies them to each request.

// GuardedHosts lists the hosts whose requests the gateway must read for a ceiling, even for one that only reports.
func (s Set) GuardedHosts() (hosts []string) {
	for _, c := range s.ceilings {
		for _, rule := range (plan.NetworkBound{HTTP: c.HTTP, Git: c.Git}).Guarded() {
			hosts = append(hosts, rule.Host)
		}
	}
	return hosts
}

// RequestRules returns the http and git blocks of the enforced ceilings.
func (s Set) RequestRules() (http []plan.HTTPRule, git []plan.GitRule) {
	for _, c := range s.enforced() {
		http, git = append(http, c.HTTP...), append(git, c.Git...)
	}
	return http, git
}

func (c *Ceiling) requestEntries() (entries []setting.Entry) {
	add := func(name, value string, origin plan.Origin) {
		source := setting.Source{Origin: origin, Layer: setting.LayerCeiling}
		entries = append(entries, setting.Entry{Setting: name, Value: value, Source: source})
	}
	for _, rule := range c.HTTP {
		add("network.http", rule.String(), rule.Origin)
	}
	for _, rule := range c.Git {
		add("network.git", rule.String(), rule.Origin)
	}
	return entries
}
