package verdict

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"sbx/internal/model/hostrule"
	"sbx/internal/model/plan"
	"sbx/internal/model/record"
)

const portSSH = 22

// guard is a host that a git block, a ceiling's http block or an exclusive secret applies to. None of those allows the
// host, and each would be void if anything reached it unread.
type guard struct {
	rule
	// what is the start of the block, as in `git`.
	what string
	// by is the zero value for the user's own policy.
	by ceiling
}

type exclusiveSecret struct {
	plan.Secret
	hosts   list
	managed bool
}

// anyPort returns the rule without its port. A server that listens on two ports must not be reached on the other.
func anyPort(r rule) rule {
	r.Port = 0
	return r
}

func (p *Policy) compileExclusive(c *compiler) {
	for i, key := range slices.Concat(p.Rules.Managed, p.Rules.Keys) {
		managed := i < len(p.Rules.Managed)
		if !key.Exclusive || key.Unlisted || (!managed && p.Rules.Manages(key.Name)) {
			continue
		}
		secret := exclusiveSecret{Secret: key.Secret, managed: managed}
		for _, host := range key.Hosts {
			r := anyPort(c.rule(plan.Rule{Host: host, Origin: key.Origin}))
			secret.hosts = append(secret.hosts, r)
			p.guards = append(p.guards, guard{rule: r, what: "the exclusive secret " + key.Name + " for"})
		}
		p.exclusive = append(p.exclusive, secret)
	}
}

// Exclusive returns the exclusive secrets of the target's host, whether or not they have a value. If one is
// managed, the user's own are left out, or else the user could admit any credential by calling it exclusive.
func (p *Policy) Exclusive(t Target) (secrets []plan.Secret) {
	managed := false
	for _, secret := range p.exclusive { // the managed ones come first
		if secret.hosts.has(t.DeniedBy) && (secret.managed || !managed) {
			secrets = append(secrets, secret.Secret)
			managed = secret.managed
		}
	}
	return secrets
}

// OtherCredential denies a request that has a credential besides the exclusive secret.
func OtherCredential(secret plan.Secret, where string) Verdict {
	v := Deny("the secret " + secret.Name + " is exclusive, and there is another credential in " + where)
	v.Origin = secret.Origin.String()
	return v
}

// Guarded reports whether the gateway must read all that goes to the target, because of a rule that only restricts.
func (p *Policy) Guarded(t Target) bool { return p.Unread(t, Verdict{}).Denied() }

// Unread returns v if a connection to the target may pass without being read.
func (p *Policy) Unread(t Target, v Verdict) Verdict {
	for _, g := range p.guards {
		if t.DeniedBy(g.Rule) {
			v = g.refuse(v, "only HTTP and HTTPS pass under")
		}
	}
	return v
}

// OnTrial reports whether a report-only ceiling has rules for the target, and its TLS is meant to carry HTTP: either
// a rule names the port, or the client says so.
func (p *Policy) OnTrial(t Target, offersHTTP func() bool) bool {
	named := func(r plan.Rule) bool {
		parsed, _ := hostrule.Parse(r.Host)
		return t.AllowedBy(parsed)
	}
	namesPort := func(c ceiling) bool { return c.ReportOnly && slices.ContainsFunc(c.Guarded(), named) }
	tried := p.Unread(t, Verdict{}).WouldRefuse != plan.Objection{}
	return tried && (slices.ContainsFunc(p.ceilings, namesPort) || offersHTTP())
}

// IfGuarded returns a denial that follows only from reading the target's requests, or v if only a trial reads them.
func (p *Policy) IfGuarded(t Target, v, denial Verdict) Verdict {
	for _, g := range p.guards {
		if t.DeniedBy(g.Rule) {
			denial.Origin = g.origin.String()
			v = g.by.overrule(v, denial)
		}
	}
	return v
}

// GuardedNames lists the names that are guarded on a port. It cannot list those behind a wildcard.
func (p *Policy) GuardedNames(port uint16) (names []string) {
	for _, g := range p.guards {
		if !g.DeniesPort(port) || g.Name == "" || strings.HasPrefix(g.Name, "*") || slices.Contains(names, g.Name) {
			continue
		}
		// These names are looked up. A sandbox could have written a repository's, to send data to a DNS server.
		if g.by.Name != "" || path.Base(g.origin.File) != plan.RepoFile || p.Lookup(g.Name).Allowed() {
			names = append(names, g.Name)
		}
	}
	return names
}

// SSHByAlias returns v if a host may be reached over ssh under another of its names.
func (p *Policy) SSHByAlias(named Target, v Verdict) Verdict {
	named.Port = portSSH
	return p.withoutSSH(named, v)
}

// ByAddress returns v if a host may be reached by its address, where the rules for its name would not apply.
func (p *Policy) ByAddress(named Target, v Verdict) Verdict {
	for _, g := range p.guards {
		if named.DeniedBy(g.Rule) {
			v = g.refuse(v, "the host must be reached by its name under")
		}
	}
	return v
}

// withoutSSH refuses the connections that can only be ssh, so that nobody is advised to allow them. GitHub, GitLab and
// Bitbucket also offer ssh on port 443 of a subdomain.
func (p *Policy) withoutSSH(t Target, v Verdict) Verdict {
	label, parent, _ := strings.Cut(t.Name, ".")
	forSSH := label == "ssh" || label == "altssh"
	for _, g := range p.guards {
		if g.what == "git" && ((t.Port == portSSH && t.DeniedBy(g.Rule)) || (forSSH && g.MatchesName(parent))) {
			v = g.refuse(v, "use an https:// remote, because ssh is not allowed under")
		}
	}
	return v
}

// refuse returns a denial that ends with the name of the block, or v if the block is a report-only ceiling's.
func (g guard) refuse(v Verdict, reason string) Verdict {
	denial := g.verdict(record.Deny, reason+" "+g.what)
	if g.by.Name != "" {
		denial.Rule += " of the ceiling " + strconv.Quote(g.by.Name)
	}
	return g.by.overrule(v, denial)
}
