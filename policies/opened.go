package policies

import (
	"sbx/internal/model/setting"
	"sbx/policies/ceiling"
)

// HostsThatPresetsOpen lists the hosts of every preset's http, git and secret blocks, whether or not it is used.
func (c *Catalog) HostsThatPresetsOpen() (hosts []string) {
	for _, def := range c.all(blockPreset) {
		for _, rule := range def.settings.Network.HTTP {
			hosts = append(hosts, rule.Host)
		}
		for _, rule := range def.settings.Network.Git {
			hosts = append(hosts, rule.Host)
		}
		for _, secret := range def.settings.Secrets {
			hosts = append(hosts, secret.Hosts...)
		}
	}
	return hosts
}

// HostsThatCeilingsOpen lists the hosts of the ceilings' http and git blocks.
func (p *Policy) HostsThatCeilingsOpen() []string { return p.ceilings.GuardedHosts() }

// PermitsSecret reports whether the ceilings allow a secret to be injected for all of its hosts.
func (p *Policy) PermitsSecret(secret Secret) bool {
	checker := &ceiling.Checker{Set: p.ceilings}
	hosts, ok := checker.Secret(setting.New(secret.Name, secret.Source), secret.As, secret.Hosts)
	return ok && len(hosts) == len(secret.Hosts)
}

// AgainstHost returns what an enforced ceiling has against allowing a host, if anything.
func (p *Policy) AgainstHost(host string) (excess Excess, found bool) {
	checker := &ceiling.Checker{Set: p.ceilings}
	checker.Host(Entry{Setting: "network.allow", Value: host, Source: Source{Layer: LayerAgent}}, host)
	if len(checker.LeftOut) == 0 {
		return Excess{}, false
	}
	return checker.LeftOut[0], true
}
