package policies

import (
	"cmp"
	"slices"
	"time"

	"sbx/internal/model/plan"
)

// settingsFields returns the fields that projects, presets, agents and defaults have in common.
func (d decoder) settingsFields(s *Settings) fields {
	return fields{
		"use":        stringOf(ParseName).list(d, &s.Use),
		"nested":     boolean().one(d, &s.Nested),
		"containers": boolean().one(d, &s.Containers),
		"snapshot":   boolean().one(d, &s.Snapshot),
		"agent_note": boolean().one(d, &s.AgentNote),
		"filesystem": func(n node) { d.filesystem(n, &s.Filesystem) },
		"network":    func(n node) { d.network(n, &s.Network) },
		"env":        func(n node) { d.env(n, &s.Env) },
		"secret":     func(n node) { d.secret(n, &s.Secrets) },
		"limits":     func(n node) { d.limits(n, &s.Limits) },
	}
}

func (d decoder) filesystem(n node, f *Filesystem) {
	path := stringOf(parsePath)
	pattern := stringOf(parsePattern)
	d.block(n, fields{
		"read":      path.list(d, &f.Read),
		"write":     path.list(d, &f.Write),
		"copy":      path.list(d, &f.Copy),
		"hide":      pattern.list(d, &f.Hide),
		"reveal":    pattern.list(d, &f.Reveal),
		"protect":   pattern.list(d, &f.Protect),
		"unprotect": pattern.list(d, &f.Unprotect),
	})
}

func (d decoder) network(n node, network *Network) {
	host := stringOf(ParseHost)
	d.block(n, fields{
		"mode":         mode().one(d, &network.Mode),
		"allow":        host.list(d, &network.Allow),
		"deny":         host.list(d, &network.Deny),
		"quiet":        host.list(d, &network.Quiet),
		"publish":      d.publish(&network.Publish),
		"host_ports":   port().list(d, &network.HostPorts),
		"host_sockets": stringOf(parseSocket).list(d, &network.HostSockets),
		"pool":         stringOf(parsePool).one(d, &network.Pool),
		"http":         func(n node) { network.HTTP = append(network.HTTP, d.http(n)) },
		"git":          func(n node) { network.Git = append(network.Git, d.git(n)) },
	})
}

func (d decoder) http(n node) HTTP {
	var methods, paths []Text
	host := d.namedBlock(n, parseNamedHost, fields{
		"methods": d.notEmpty(stringOf(parseMethod).list(d, &methods)),
		"paths":   d.notEmpty(stringOf(parseRequestPath).list(d, &paths)),
	})
	return HTTP{Host: host, Methods: Values(methods), Paths: Values(paths), Source: d.source(n)}
}

// notEmpty refuses an empty list where it would look like "nothing" but mean "anything".
func (d decoder) notEmpty(decode func(node)) func(node) {
	return func(n node) {
		if n.kind == kindList && len(n.items) == 0 {
			d.add(n.line, "%s is empty: leave it out for no restriction", n.name)
		}
		decode(n)
	}
}

func (d decoder) env(n node, env *Env) {
	d.block(n, fields{
		"pass": stringOf(parseVariablePattern).list(d, &env.Pass),
		"set":  func(n node) { env.Set = append(env.Set, d.variables(n)...) },
	})
}

func (d decoder) variables(n node) (set []Variable) {
	if !d.expect(n, n.name, kindMap) {
		return nil
	}
	for _, item := range n.items {
		if _, err := parseVariable(item.name); err != nil {
			d.add(item.line, "%v", err)
			continue
		}
		if item.kind == kindNumber || item.kind == kindBool {
			item.kind = kindString
		}
		if value, ok := plainText().decode(d, item.name, item); ok {
			set = append(set, Variable{item.name, value.Value, value.Source})
		}
	}
	return set
}

// injection holds the attributes that say how a secret is injected.
type injection struct {
	hosts          []Text
	header, prefix Text
	exclusive      Value[bool]
}

func (i *injection) fields(d decoder) fields {
	return fields{
		"hosts":     stringOf(parseNamedHost).list(d, &i.hosts),
		"header":    stringOf(parseHeader).one(d, &i.header),
		"prefix":    stringOf(parsePrefix).one(d, &i.prefix),
		"exclusive": boolean().one(d, &i.exclusive),
	}
}

func (i *injection) isSet() bool {
	return len(i.hosts) > 0 || i.header.IsSet() || i.prefix.IsSet() || i.exclusive.Value
}

func (i *injection) applyTo(secret *Secret) {
	secret.As, secret.Exclusive = plan.AsInject, i.exclusive.Value
	secret.Hosts = Values(i.hosts)
	secret.Header = cmp.Or(i.header.Value, "Authorization")
	secret.Prefix = i.prefix.Value
	if !i.header.IsSet() && !i.prefix.IsSet() {
		secret.Prefix = plan.DefaultPrefix
	}
}

func (d decoder) secret(n node, secrets *[]Secret) {
	var (
		as        Value[plan.Delivery]
		injection injection
		from      *From
	)
	problemsBefore := len(d.problems)
	known := injection.fields(d)
	known["as"] = delivery().one(d, &as)
	d.addFromFields(&from, known)
	name := d.namedBlock(n, parseVariable, known)
	secret := Secret{Name: name, As: cmp.Or(as.Value, plan.AsEnv), Hosts: Values(injection.hosts), Source: d.source(n)}
	if as.Value == plan.AsInject || injection.isSet() {
		injection.applyTo(&secret)
	}
	secret.From = from
	secret.onlyFrom = from != nil && !as.IsSet() && secret.As == plan.AsEnv
	switch {
	case len(d.problems) > problemsBefore: // more messages would only repeat those
	case as.IsSet() && as.Value != secret.As:
		d.add(as.Origin.Line, `hosts, header, prefix and exclusive are for as = "inject", not %q`, as.Value)
	case secret.As == plan.AsInject && len(secret.Hosts) == 0:
		d.add(n.line, "the injected secret %s needs hosts", name)
	case len(*secrets) == plan.MaxSecrets:
		d.add(n.line, "there are more than %d secrets", plan.MaxSecrets)
	case slices.ContainsFunc(*secrets, func(s Secret) bool { return s.Name == name }):
		d.add(n.line, "the secret %s is in this block twice", name)
	default:
		*secrets = append(*secrets, secret)
	}
}

func (d decoder) limits(n node, limits *Limits) {
	d.block(n, fields{
		"memory":  literal[uint64]{kindString, parseMemory}.one(d, &limits.Memory),
		"cpus":    literal[float64]{kindNumber, parseCPUs}.one(d, &limits.CPUs),
		"tasks":   literal[uint64]{kindNumber, parseTasks}.one(d, &limits.Tasks),
		"runtime": literal[time.Duration]{kindString, ParseRuntime}.one(d, &limits.Runtime),
	})
}
