package verdict

import (
	"net/netip"
	"slices"
	"strconv"

	"sbx/internal/model/record"
)

// Connect decides on a connection, before any name is looked up.
func (p *Policy) Connect(t Target) Verdict {
	v, denied := p.denial(t)
	if !denied {
		v = p.underCeilings(t, p.permission(t))
	}
	return p.Hush(t, v)
}

// Lookup decides whether a name resolves inside: it does if any of its ports may be reached.
func (p *Policy) Lookup(name string) Verdict {
	ports := p.allow.ports(name)
	for _, r := range p.http {
		ports = append(ports, list{r.rule}.ports(name)...)
	}
	ports = append(ports, 443, 80)
	for _, b := range p.bounds {
		ports = append(ports, b.allow.ports(name)...)
	}
	for _, port := range ports {
		if v := p.Connect(Target{Name: name, Port: port}); !v.Denied() {
			return v
		}
	}
	return p.Connect(Target{Name: name, Port: ports[0]})
}

// Address decides on one of the addresses that an allowed target leads to. Own says that it is the host's.
func (p *Policy) Address(t Target, addr netip.Addr, own bool) Verdict {
	literal := Target{Addr: addr.Unmap().WithZone(""), Port: t.Port}
	if v, denied := p.denial(literal); denied {
		return p.Hush(t, v)
	}
	class := classify(literal.Addr)
	if own && class != loopback {
		class = hostsOwn
	}
	if class == public {
		return p.ceilingsDeny(literal, Allow("a public address"))
	}
	v := p.Connect(literal)
	if !v.Allowed() {
		v.Rule = "resolves to " + literal.Host() + ", " + string(class)
		// An intranet is a fair thing to want. The host itself and its cloud's metadata are not.
		if class != private {
			v.Suggest = ""
		}
	} else if own || class == loopback || literal.Addr.IsUnspecified() {
		v = p.underPortBounds(t.Port, v)
	}
	return p.Hush(t, v)
}

// BoundsHostPorts reports whether Address may refuse a literal address that Connect allows.
func (p *Policy) BoundsHostPorts() bool {
	return slices.ContainsFunc(p.bounds, func(b bound) bool { return b.PortsLimited })
}

// Claim decides on the host that a client names, in a TLS hello or a request,
// on a connection to t that was allowed.
func (p *Policy) Claim(t, claimed Target) Verdict {
	switch {
	case claimed == t:
		return Allow("the same host")
	case t.Name != "":
		return Deny("named on a connection to " + t.String())
	}
	// An allowed address may serve any name, but is no way round the rules for that name.
	if v, denied := p.denial(claimed); denied {
		return v
	}
	if p.Restricted(claimed) {
		return Deny("has http rules, but was named on a connection to " + t.String())
	}
	return Allow("an allowed address")
}

// Hush keeps a refusal of a quiet host from being suggested or asked about.
func (p *Policy) Hush(t Target, v Verdict) Verdict {
	if !v.Allowed() && p.quiet.has(t.DeniedBy) {
		v.Decision, v.Suggest, v.Quiet = record.Deny, "", true
	}
	return v
}

// denial finds what wins over every allow.
func (p *Policy) denial(t Target) (Verdict, bool) {
	if p.closed != "" {
		return Deny(p.closed), true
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

// underCeilings passes v on if every ceiling agrees.
func (p *Policy) underCeilings(t Target, v Verdict) Verdict {
	for _, b := range p.bounds {
		if b.Limited && !b.allow.has(t.AllowedBy) {
			v = b.overrule(v, Verdict{Decision: record.Deny, Rule: "above the ceiling " + strconv.Quote(b.Name), Origin: b.Origin.String()})
		}
	}
	return p.ceilingsDeny(t, v)
}

// underPortBounds passes v on if every ceiling lets that port of the host itself be reached.
func (p *Policy) underPortBounds(port uint16, v Verdict) Verdict {
	for _, b := range p.bounds {
		if b.PortsLimited && !slices.Contains(b.HostPorts, port) {
			v = b.overrule(v, Verdict{Decision: record.Deny, Rule: "above the ceiling " + strconv.Quote(b.Name) + ": host_ports", Origin: b.Origin.String()})
		}
	}
	return v
}

// ceilingsDeny passes v on unless a ceiling's deny list has the target.
func (p *Policy) ceilingsDeny(t Target, v Verdict) Verdict {
	for _, b := range p.bounds {
		if r, found := b.deny.find(t.DeniedBy); found {
			v = b.overrule(v, r.verdict(record.Deny, "ceiling "+strconv.Quote(b.Name)+": deny"))
		}
	}
	return v
}

func (b bound) overrule(v, refusal Verdict) Verdict {
	if !b.ReportOnly {
		return refusal
	}
	v.WouldRefuse = b.Name
	return v
}
