package verdict

import (
	"errors"
	"net/netip"
	"slices"

	"sbx/internal/model/hostrule"
	"sbx/internal/model/plan"
)

// Policy is a compiled plan.Rules. It is immutable.
type Policy struct {
	Rules plan.Rules
	// Pool is the range of the addresses that names get. It contains nothing if the rules could not be read.
	Pool netip.Prefix

	allow, deny, quiet, noProxy list
	http                        []httpRule
	ceilings                    []ceiling
	git                         []gitSet
	exclusive                   []exclusiveSecret
	guards                      []guard
	// denyAll, if it is not empty, is the reason why nothing is allowed.
	denyAll string
}

type rule struct {
	hostrule.Rule
	origin plan.Origin
}

type list []rule

type httpRule struct {
	rule
	methods, paths []string
}

type ceiling struct {
	plan.NetworkBound
	allow, deny list
	http        []httpRule
}

// DenyAll returns a policy that allows nothing, for the reason given.
func DenyAll(reason string) *Policy { return &Policy{denyAll: reason} }

// Compile fails if any rule is invalid, because skipping one could allow more than was intended.
func Compile(rules plan.Rules) (*Policy, error) {
	var c compiler
	network := rules.Network
	p := &Policy{Rules: rules, allow: c.list(network.Allow), deny: c.list(network.Deny), quiet: c.list(network.Quiet)}
	p.http = c.http(network.HTTP)
	p.compileGit(&c, network.Git, ceiling{})
	p.compileExclusive(&c)
	for _, b := range rules.Bounds.Network {
		if b.ForOlder {
			continue
		}
		by := ceiling{b, c.list(b.Allow), c.list(b.Deny), c.http(b.HTTP)}
		p.ceilings = append(p.ceilings, by)
		p.compileGit(&c, b.Git, by)
		for _, r := range by.http {
			p.guards = append(p.guards, guard{r.rule, "http", by})
		}
	}
	for _, host := range rules.Bounds.NoProxy {
		p.noProxy = append(p.noProxy, c.rule(plan.Rule{Host: host}))
	}
	if network.Mode != plan.ModeAllowlist {
		p.denyAll = "network mode " + string(network.Mode)
	}
	var err error
	p.Pool, err = network.PoolRange()
	return p, errors.Join(append(c.errors, err)...)
}

// Reserves reports whether an address in the pool must not stand for a name, because the policy allows it as a literal
// address. A range that contains the whole pool reserves nothing, or else no name could resolve.
func (p *Policy) Reserves(addr netip.Addr) bool {
	return p.allow.has(func(r hostrule.Rule) bool { return r.MatchesAddr(addr) && r.Range.Bits() > p.Pool.Bits() })
}

type compiler struct{ errors []error }

func (c *compiler) rule(r plan.Rule) rule {
	parsed, err := hostrule.Parse(r.Host)
	if err != nil {
		c.errors = append(c.errors, err)
	}
	return rule{parsed, r.Origin}
}

func (c *compiler) list(rules []plan.Rule) list {
	compiled := make(list, len(rules))
	for i, r := range rules {
		compiled[i] = c.rule(r)
	}
	return compiled
}

func (c *compiler) http(rules []plan.HTTPRule) (compiled []httpRule) {
	for _, r := range rules {
		compiled = append(compiled, httpRule{c.rule(r.Rule), r.Methods, r.Paths})
	}
	return compiled
}

func (l list) find(match func(hostrule.Rule) bool) (rule, bool) {
	at := slices.IndexFunc(l, func(r rule) bool { return match(r.Rule) })
	if at < 0 {
		return rule{}, false
	}
	return l[at], true
}

func (l list) has(match func(hostrule.Rule) bool) bool {
	_, found := l.find(match)
	return found
}

// ports returns the ports that the list allows for a name.
func (l list) ports(name string) []uint16 {
	var ports []uint16
	for _, r := range l {
		if r.MatchesName(name) {
			ports = append(ports, r.Ports()...)
		}
	}
	return ports
}

func (r rule) verdict(decision, attribute string) Verdict {
	return Verdict{Decision: decision, Rule: attribute + " " + r.String(), Origin: r.origin.String()}
}

// Proxied reports whether the target is reached through the administrator's proxy.
func (p *Policy) Proxied(t Target) bool {
	return p.Rules.Bounds.Proxy != "" && !t.Addr.IsLoopback() && !p.noProxy.has(t.DeniedBy)
}
