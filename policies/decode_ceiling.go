package policies

import (
	"sbx/internal/model/plan"
	"sbx/policies/ceiling"
)

func (d decoder) ceiling(n node) ceiling.Ceiling {
	c := ceiling.Ceiling{Origin: d.source(n).Origin}
	var enforce Value[bool]
	block := func(known fields) func(node) { return func(n node) { d.block(n, known) } }
	path := stringOf(parseCeilingPath)
	pattern := stringOf(parseCeilingPattern)
	host := stringOf(ParseHost)
	c.Name = d.namedBlock(n, parseText, d.withAudience(&c.Audience, fields{
		"message":    plainText().one(d, &c.Message),
		"enforce":    boolean().one(d, &enforce),
		"backends":   decodeBound(d, oneOf("a backend", plan.BackendSystemd, plan.BackendRootless), &c.Backends),
		"nested":     boolean().one(d, &c.Nested),
		"containers": boolean().one(d, &c.Containers),
		"snapshot":   boolean().one(d, &c.Snapshot),
		"filesystem": block(fields{
			"within":  decodeBound(d, path, &c.Within),
			"deny":    path.list(d, &c.Deny),
			"hide":    pattern.list(d, &c.Hide),
			"protect": pattern.list(d, &c.Protect),
		}),
		"network": block(fields{
			"modes":        decodeBound(d, mode(), &c.Modes),
			"allow":        decodeBound(d, host, &c.Allow),
			"deny":         host.list(d, &c.DenyHosts),
			"host_ports":   decodeBound(d, port(), &c.HostPorts),
			"host_sockets": decodeBound(d, path, &c.HostSockets),
			"http":         func(n node) { c.HTTP = append(c.HTTP, d.http(n).Rule()) },
			"git":          func(n node) { c.Git = append(c.Git, d.git(n).Rule()) },
		}),
		"env":     block(fields{"pass": decodeBound(d, stringOf(parseVariablePattern), &c.Pass)}),
		"secrets": block(fields{"as": decodeBound(d, delivery(), &c.Deliveries)}),
		"limits":  func(n node) { d.limits(n, &c.Limits) },
	}))
	c.ReportOnly = enforce.IsSet() && !enforce.Value
	return c
}

func decodeBound[T comparable](d decoder, of literal[T], into *ceiling.Bound[T]) func(node) {
	return func(n node) {
		if into.IsSet() {
			d.add(n.line, "%s is already set on line %d", n.name, into.Origin.Line)
		}
		into.Source = d.source(n)
		of.list(d, &into.Values)(n)
	}
}
