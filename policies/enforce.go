package policies

import (
	"slices"
	"strings"

	"sbx/internal/model/plan"
)

// Enforce checks an untrusted plan, which has passed Validate, against every
// ceiling. It sets the plan's Bounds, and the limits that it leaves open. It
// reads no file of the user's: sbx-init opens the plan's paths without following
// a symlink, so their text is what is mounted.
func (a *Admin) Enforce(p *plan.Plan, who Subject, backend string) (wouldRefuse []string, err error) {
	ceilings, err := a.ceilingsOf(who)
	if err != nil {
		return nil, err
	}
	p.Bounds = a.bounds(ceilings)
	if len(ceilings) == 0 {
		return nil, nil
	}
	j, s := &judge{ceilings: ceilings}, settingsOf(p)
	j.backend(backend)
	j.projectDir(p.Project.Dir, thePlan().Origin)
	j.mounts(p)
	j.guard(p.Guard)
	j.settle(&s)
	for _, excess := range j.reported[:min(len(j.reported), mostExcesses)] {
		wouldRefuse = append(wouldRefuse, excess.String())
	}
	if err := j.refusal(); err != nil {
		return wouldRefuse, err
	}
	p.Limits = plan.Limits{Memory: s.Limits.Memory.Value, CPUs: s.Limits.CPUs.Value, Tasks: s.Limits.Tasks.Value, Runtime: s.Limits.Runtime.Value}
	return wouldRefuse, nil
}

// Rebound is what a running sandbox keeps under the ceilings.
type Rebound struct {
	Bounds      plan.Bounds
	HostPorts   []uint16
	HostSockets []plan.HostSocket
	// HostModeAbove names the ceilings that refuse the sandbox's mode "host", which cannot be taken from it.
	HostModeAbove []string
}

// Rebound holds the network with which a sandbox of the subject's started to the ceilings.
func (a *Admin) Rebound(who Subject, started plan.Network) (Rebound, error) {
	ceilings, err := a.ceilingsOf(who)
	if err != nil {
		return Rebound{}, err
	}
	r := Rebound{Bounds: a.bounds(ceilings), HostPorts: slices.Clone(started.HostPorts), HostSockets: slices.Clone(started.HostSockets)}
	for _, c := range ceilings {
		if c.reportOnly {
			continue
		}
		r.HostPorts = slices.DeleteFunc(r.HostPorts, func(port uint16) bool { return c.checkHostPort(port) != nil })
		r.HostSockets = slices.DeleteFunc(r.HostSockets, func(s plan.HostSocket) bool { return c.checkHostSocket(s.Source, false) != nil })
		if started.Mode == plan.ModeHost && c.checkMode(plan.ModeHost) != nil {
			r.HostModeAbove = append(r.HostModeAbove, c.name)
		}
	}
	return r, nil
}

// Bounds is what is enforced while a sandbox of the subject's runs.
func (a *Admin) Bounds(who Subject) (plan.Bounds, error) {
	ceilings, err := a.ceilingsOf(who)
	if err != nil {
		return plan.Bounds{}, err
	}
	return a.bounds(ceilings), nil
}

func (a *Admin) bounds(ceilings []ceiling) plan.Bounds {
	bounds := plan.Bounds{Deny: deniedPaths(ceilings), Proxy: a.proxy.Value, NoProxy: Values(a.noProxy), Digest: a.digest}
	for _, c := range ceilings {
		network := plan.NetworkBound{Name: c.name, Origin: c.origin, Limited: c.allow.IsSet(), Allow: Rules(c.allow.values), Deny: Rules(c.denyHosts), ReportOnly: c.reportOnly}
		network.PortsLimited, network.HostPorts = c.hostPorts.IsSet(), Values(c.hostPorts.values)
		// A sandbox that runs already loses its allowlist when a ceiling stops allowing that mode.
		if c.checkMode(plan.ModeAllowlist) != nil {
			network.Limited, network.Allow = true, nil
		}
		if network.Limited || network.PortsLimited || len(network.Deny) > 0 {
			bounds.Network = append(bounds.Network, network)
		}
	}
	return bounds
}

func deniedPaths(ceilings []ceiling) (denied []string) {
	for _, c := range ceilings {
		if !c.reportOnly {
			denied = append(denied, Values(c.deny)...)
		}
	}
	return denied
}

// Rules turns a list of hosts into a plan's.
func Rules(hosts []Text) []plan.Rule {
	rules := make([]plan.Rule, len(hosts))
	for i, host := range hosts {
		rules[i] = plan.Rule{Host: host.Value, Origin: host.Origin}
	}
	return rules
}

// CheckHosts refuses hosts that a ceiling does not let the subject allow.
func (a *Admin) CheckHosts(who Subject, hosts []string) error {
	ceilings, err := a.ceilingsOf(who)
	if err != nil {
		return err
	}
	j := &judge{ceilings: ceilings}
	for _, host := range hosts {
		if host, err = ParseHost(host); err != nil {
			return err
		}
		j.host(Entry{"network.allow", host, flagSource("sbxctl allow")}, host)
	}
	return j.refusal()
}

// thePlan is no optional layer: the planner has left out what a preset may not have, so the rest is refused.
func thePlan() Source { return Source{plan.Origin{File: "the plan"}, LayerProject} }

func claimed(origin plan.Origin) Source {
	if origin.File == "" {
		return thePlan()
	}
	return Source{origin, LayerProject}
}

func unlessZero[T comparable](value T) Value[T] {
	var zero T
	if value == zero {
		return Value[T]{}
	}
	return Value[T]{value, thePlan()}
}

// settingsOf reads a plan back as the policy that would give it, but for its mounts.
func settingsOf(p *plan.Plan) Settings {
	s := Settings{
		Nested: unlessZero(p.Nested),
		Limits: Limits{unlessZero(p.Limits.Memory), unlessZero(p.Limits.CPUs), unlessZero(p.Limits.Tasks), unlessZero(p.Limits.Runtime)},
	}
	n := &s.Network
	n.Mode = Value[plan.Mode]{p.Network.Mode, thePlan()}
	for _, rule := range p.Network.Allow {
		n.Allow = append(n.Allow, Text{rule.Host, claimed(rule.Origin)})
	}
	for _, rule := range p.Network.HTTP {
		n.HTTP = append(n.HTTP, HTTP{Host: rule.Host, Source: claimed(rule.Origin)})
	}
	for _, port := range p.Network.HostPorts {
		n.HostPorts = append(n.HostPorts, Value[uint16]{port, thePlan()})
	}
	for _, socket := range p.Network.HostSockets {
		n.HostSockets = append(n.HostSockets, Text{socket.Source, claimed(socket.Origin)})
	}
	for _, secret := range p.Secrets {
		s.Secrets = append(s.Secrets, Secret{Name: secret.Name, As: secret.As, Hosts: secret.Hosts, Source: claimed(secret.Origin)})
	}
	return s
}

func (j *judge) mounts(p *plan.Plan) {
	check := func(path string, how access, origin plan.Origin) {
		if how == accessWrite && isOwnState(path, p.Project.Key) {
			how = accessRead
		}
		if path != "" {
			j.path(how.setting(), path, how, claimed(origin).Origin)
		}
	}
	for _, m := range p.Mounts {
		switch m.Kind {
		case plan.Read, plan.Overlay:
			check(m.Source, accessRead, m.Origin)
			check(m.Layer, accessWrite, m.Origin)
		case plan.Copy, plan.File:
			check(m.Source, accessCopy, m.Origin)
		default: // Write and Device; and a source on any other kind is held to the strictest rule.
			check(m.Source, accessWrite, m.Origin)
		}
	}
	for _, path := range p.Guard.Writable {
		check(path, accessWrite, plan.Origin{})
	}
}

// isOwnState goes by the path's shape, since the user chooses where sbx keeps its state.
func isOwnState(path, key string) bool {
	return strings.Contains(path+"/", "/sbx/projects/"+key+"/")
}

// guard refuses a plan that was made without a ceiling's patterns for the project, since it is the planner that turns them into mounts.
func (j *judge) guard(guard plan.Guard) {
	check := func(setting string, listed []string, pick func(*ceiling) []Text) {
		j.permits(Entry{setting, "(too few)", thePlan()}, func(c *ceiling) *breach {
			for _, pattern := range pick(c) {
				if staysInside(pattern.Value) && !slices.Contains(listed, pattern.Value) {
					return &breach{pattern.Origin, "requires " + inWords([]string{pattern.Value}, ""), "start again, with sbxctl"}
				}
			}
			return nil
		})
	}
	check("filesystem.hide", guard.AlwaysHide, func(c *ceiling) []Text { return c.hide })
	check("filesystem.protect", guard.AlwaysProtect, func(c *ceiling) []Text { return c.protect })
}
