package verdict

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"

	"sbx/internal/model/plan"
	"sbx/internal/model/record"
)

// Connect decides on a connection, before any name is looked up.
func (p *Policy) Connect(t Target) Verdict {
	v, denied := p.denial(t)
	if !denied {
		v = p.withoutSSH(t, p.underCeilings(t, p.permission(t)))
	}
	return p.applyQuiet(t, v)
}

// Lookup decides whether a name resolves in the sandbox. It does if any of its ports may be reached.
func (p *Policy) Lookup(name string) Verdict {
	ports := p.allow.ports(name)
	for _, r := range p.http {
		ports = append(ports, list{r.rule}.ports(name)...)
	}
	ports = append(ports, 443, 80)
	for _, c := range p.ceilings {
		ports = append(ports, c.allow.ports(name)...)
	}
	for _, port := range ports {
		if v := p.Connect(Target{Name: name, Port: port}); !v.Denied() {
			return v
		}
	}
	return p.Connect(Target{Name: name, Port: ports[0]})
}

// Address decides on one of the addresses of an allowed target. Set local if the address belongs to this host.
func (p *Policy) Address(t Target, addr netip.Addr, local bool) Verdict {
	literal := Target{Addr: addr.Unmap().WithZone(""), Port: t.Port}
	if v, denied := p.denial(literal); denied {
		return p.applyQuiet(t, v)
	}
	class := classify(literal.Addr)
	if local && class != loopback {
		class = hostLocal
	}
	if class == public {
		return p.ceilingsDeny(literal, Allow("a public address"))
	}
	v := p.Connect(literal)
	if !v.Allowed() {
		v.Rule = "resolves to " + literal.Host() + ", " + string(class)
		// Suggest allowing an intranet address, but never the host itself or a cloud's metadata service.
		if class != private {
			v.Suggest = ""
		}
	} else if local || class == loopback || literal.Addr.IsUnspecified() {
		v = p.underHostPortLimits(t.Port, v)
	}
	return p.applyQuiet(t, v)
}

// UnlistedHostPort is the denial of a port that the host listens on, but that is not in host_ports.
func (p *Policy) UnlistedHostPort(port uint16) Verdict {
	v := Deny("not in host_ports")
	v.Suggest = "--host-port=" + strconv.Itoa(int(port))
	return p.applyQuiet(Target{Name: "localhost", Port: port}, p.underHostPortLimits(port, v))
}

// LimitsHostPorts reports whether Address may refuse a literal address that Connect allows.
func (p *Policy) LimitsHostPorts() bool {
	return slices.ContainsFunc(p.ceilings, func(c ceiling) bool { return c.PortsLimited })
}

// Claim decides on the host that a client names in a TLS ClientHello or a Host header,
// on an allowed connection to t.
func (p *Policy) Claim(t, claimed Target) Verdict {
	switch {
	case claimed == t:
		return Allow("the same host")
	case t.Name != "":
		return HostMismatch(t)
	}
	// An allowed address may serve any name, but must not bypass the rules for that name.
	if v, denied := p.denial(claimed); denied {
		return v
	}
	if p.HasHTTPRules(claimed) {
		return Deny("has http rules, but was requested on a connection to " + t.String())
	}
	return p.ByAddress(claimed, Allow("an allowed address"))
}

// applyQuiet marks the denial of a quiet host, so that the user gets no suggestion or question about it.
func (p *Policy) applyQuiet(t Target, v Verdict) Verdict {
	if !v.Allowed() && p.quiet.has(t.DeniedBy) {
		v.Decision = record.Deny
		v.Suggest = ""
		v.Quiet = true
	}
	return v
}

// denial looks for a denial that takes precedence over every allow rule.
func (p *Policy) denial(t Target) (Verdict, bool) {
	if p.denyAll != "" {
		return Deny(p.denyAll), true
	}
	if r, found := p.deny.find(t.DeniedBy); found {
		return r.verdict(record.Deny, "deny"), true
	}
	v := p.ceilingsDeny(t, Verdict{})
	return v, v.Denied()
}

func (p *Policy) permission(t Target) Verdict {
	for _, r := range p.http {
		if t.AllowedBy(r.Rule) {
			return r.verdict(record.Allow, "http")
		}
	}
	if r, found := p.allow.find(t.AllowedBy); found {
		return r.verdict(record.Allow, "allow")
	}
	v := Verdict{Decision: record.Deny, Rule: "not in allow", Suggest: t.narrowest()}
	if p.Rules.Network.Ask && t.Name != "" {
		v.Decision = record.Ask
	}
	return v
}

// underCeilings returns v if every ceiling allows the target.
func (p *Policy) underCeilings(t Target, v Verdict) Verdict {
	for _, c := range p.ceilings {
		if c.Limited && !c.allow.has(t.AllowedBy) {
			v = c.overruleHost(v, c.exceeded(""))
		}
	}
	return p.ceilingsDeny(t, v)
}

// underHostPortLimits returns v if every ceiling allows that port of the host itself.
func (p *Policy) underHostPortLimits(port uint16, v Verdict) Verdict {
	for _, c := range p.ceilings {
		if c.PortsLimited && !slices.Contains(c.HostPorts, port) {
			v = c.overruleHost(v, c.exceeded(": host_ports"))
		}
	}
	return v
}

// ceilingsDeny returns v unless a ceiling's deny list has the target.
func (p *Policy) ceilingsDeny(t Target, v Verdict) Verdict {
	for _, c := range p.ceilings {
		if r, found := c.deny.find(t.DeniedBy); found {
			v = c.overruleHost(v, r.verdict(record.Deny, "ceiling "+strconv.Quote(c.Name)+": deny"))
		}
	}
	return v
}

func (c ceiling) exceeded(detail string) Verdict {
	v := Deny("above the ceiling " + strconv.Quote(c.Name) + detail)
	v.Origin = c.Origin.String()
	return v
}

// overrule returns the denial. A report-only ceiling returns v instead, with a note of its objection.
func (c ceiling) overrule(v, denial Verdict) Verdict {
	if !c.ReportOnly {
		return denial
	}
	v.WouldRefuse = cmp.Or(v.WouldRefuse, plan.Objection{Ceiling: c.Name, Rule: denial.Rule, Origin: denial.Origin})
	return v
}

// overruleHost is overrule for a denial of the connection itself, which would come before that of any request.
func (c ceiling) overruleHost(v, denial Verdict) Verdict {
	if !c.ReportOnly {
		return denial
	}
	if !v.WouldRefuse.ToHost {
		v.WouldRefuse = plan.Objection{Ceiling: c.Name, Rule: denial.Rule, Origin: denial.Origin, ToHost: true}
	}
	return v
}
