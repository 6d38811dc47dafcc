package policies

import (
	"sbx/internal/backend"
	"sbx/internal/model/plan"
)

// ceiling is a ceiling block.
type ceiling struct {
	name          string
	origin        plan.Origin
	users, groups []Text
	message       Text
	reportOnly    bool

	backends            bound[string]
	nested              Value[bool]
	within              bound[string]
	deny, hide, protect []Text
	modes               bound[plan.Mode]
	allow               bound[string]
	denyHosts           []Text
	hostPorts           bound[uint16]
	hostSockets         bound[string]
	pass                bound[string]
	deliveries          bound[plan.Delivery]
	limits              Limits

	// forSubject fills in the rest.
	uid             uint32
	allowed, denied ruleIndex
}

// bound is a list that names the most that is permitted. One that is not set permits all.
type bound[T comparable] struct {
	Source
	values []Value[T]
}

func (b bound[T]) has(want T) bool {
	for _, v := range b.values {
		if v.Value == want {
			return true
		}
	}
	return false
}

func (b bound[T]) permits(want T) bool { return !b.IsSet() || b.has(want) }

func (b bound[T]) inWords(conjunction string) string {
	return inWords(asStrings(Values(b.values)), conjunction)
}

func decodeBound[T comparable](d decoder, of literal[T], into *bound[T]) func(node) {
	return func(n node) {
		if into.IsSet() {
			d.add(n.line, "%s is set on line %d already", n.name, into.Origin.Line)
		}
		into.Source = d.source(n)
		of.list(d, &into.values)(n)
	}
}

func (d decoder) ceiling(n node) ceiling {
	c := ceiling{origin: d.source(n).Origin}
	var enforce Value[bool]
	block := func(known fields) func(node) { return func(n node) { d.block(n, known) } }
	path, pattern, host := stringOf(parseCeilingPath), stringOf(parseCeilingPattern), stringOf(ParseHost)
	c.name = d.named(n, parseText, fields{
		"users":    plainText().list(d, &c.users),
		"groups":   plainText().list(d, &c.groups),
		"message":  plainText().one(d, &c.message),
		"enforce":  boolean().one(d, &enforce),
		"backends": decodeBound(d, oneOf("a backend", backend.Systemd, backend.Rootless), &c.backends),
		"nested":   boolean().one(d, &c.nested),
		"filesystem": block(fields{
			"within":  decodeBound(d, path, &c.within),
			"deny":    path.list(d, &c.deny),
			"hide":    pattern.list(d, &c.hide),
			"protect": pattern.list(d, &c.protect),
		}),
		"network": block(fields{
			"modes":        decodeBound(d, mode(), &c.modes),
			"allow":        decodeBound(d, host, &c.allow),
			"deny":         host.list(d, &c.denyHosts),
			"host_ports":   decodeBound(d, port(), &c.hostPorts),
			"host_sockets": decodeBound(d, path, &c.hostSockets),
		}),
		"env":     block(fields{"pass": decodeBound(d, stringOf(parseVariablePattern), &c.pass)}),
		"secrets": block(fields{"as": decodeBound(d, delivery(), &c.deliveries)}),
		"limits":  func(n node) { d.limits(n, &c.limits) },
	})
	c.reportOnly = enforce.IsSet() && !enforce.Value
	return c
}
