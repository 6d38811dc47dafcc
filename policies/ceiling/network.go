package ceiling

import (
	"fmt"
	"slices"

	"sbx/internal/model/hostrule"
	"sbx/internal/model/plan"
	"sbx/internal/model/setting"
)

// Mode checks the network mode.
func (k *Checker) Mode(mode setting.Value[plan.Mode]) bool {
	return checkValue(k, "network.mode", mode, (*Ceiling).checkMode)
}

// FallbackMode is the mode of a policy whose own mode was left out: "none" if a ceiling forbids an allowlist, and
// otherwise unset.
func (s Set) FallbackMode() setting.Value[plan.Mode] {
	for _, c := range s.enforced() {
		if c.checkMode(plan.ModeAllowlist) != nil {
			return setting.New(plan.ModeNone, c.Modes.Source)
		}
	}
	return setting.Value[plan.Mode]{}
}

// HostPort checks an entry of network.host_ports.
func (k *Checker) HostPort(port setting.Value[uint16]) bool {
	return checkValue(k, "network.host_ports", port, (*Ceiling).checkHostPort)
}

// HostSocket checks an entry of network.host_sockets.
func (k *Checker) HostSocket(socket setting.Text) bool {
	return checkValue(k, "network.host_sockets", socket, func(c *Ceiling, socket string) *violation {
		return c.checkHostSocket(k.realPath(socket), k.ResolveSymlinks)
	})
}

// Host checks a host rule that the entry e allows, and returns the rules that may stay. That is the host itself if it
// is permitted. Otherwise a host from an optional layer is narrowed to the parts that every ceiling permits.
func (k *Checker) Host(e setting.Entry, host string) []string {
	rule := ruleOf(host)
	if k.check(e, func(c *Ceiling) *violation { return c.checkHost(rule) }) {
		return []string{host}
	}
	if !e.Layer.Optional() {
		return nil
	}
	enforced := k.Set.enforced()
	parts := []hostrule.Rule{rule}
	for _, c := range enforced {
		if c.Allow.IsSet() {
			parts = c.allowed.intersect(parts)
		}
	}
	var permitted []string
	for _, part := range parts {
		if !slices.ContainsFunc(enforced, func(c *Ceiling) bool { return c.checkHost(part) != nil }) {
			permitted = append(permitted, part.String())
		}
	}
	return permitted
}

// checkHost permits a wildcard that is only partly denied, because the gateway checks each connection against the
// ceiling again.
func (c *Ceiling) checkHost(rule hostrule.Rule) *violation {
	const hint = "leave the host out, or ask your administrator to allow it"
	denyRules := c.denied.covering(rule)
	allowRules := c.allowed.covering(rule)
	var deniedBy *indexedRule
	anyPortOpen := false
	for _, port := range rule.Ports() {
		if c.Allow.IsSet() && !slices.ContainsFunc(allowRules, func(r indexedRule) bool { return r.AllowsPort(port) }) {
			return c.Allow.exceeded(hint)
		}
		// Only the gateway can tell which names and other addresses lead to the host machine.
		if rule.Range.Addr().IsLoopback() {
			if v := c.checkHostPort(port); v != nil {
				return v
			}
		}
		if i := slices.IndexFunc(denyRules, func(r indexedRule) bool { return r.DeniesPort(port) }); i >= 0 {
			deniedBy = &denyRules[i]
		} else {
			anyPortOpen = true
		}
	}
	if !anyPortOpen && deniedBy != nil {
		return &violation{deniedBy.origin, fmt.Sprintf("denies %q", deniedBy.Rule), hint}
	}
	return nil
}

// checkSecretHost takes a host without a port to mean port 443, because secrets are injected over TLS only.
func (c *Ceiling) checkSecretHost(host string) *violation {
	rule := ruleOf(host)
	if rule.Port == 0 {
		rule.Port = 443
	}
	return c.checkHost(rule)
}

func (c *Ceiling) checkMode(mode plan.Mode) *violation {
	const hint = `use mode = "allowlist" and name the hosts you need`
	restrictsNetwork := c.Allow.IsSet() || c.HostPorts.IsSet() || c.HostSockets.IsSet() ||
		len(c.DenyHosts)+len(c.HTTP)+len(c.Git) > 0
	switch {
	case mode == plan.ModeNone || c.Modes.contains(mode):
		return nil
	case c.Modes.contains(plan.ModeAllowlist):
		return c.Modes.exceeded(hint)
	case c.Modes.IsSet():
		return c.Modes.exceeded(`use mode = "none"`)
	case mode == plan.ModeHost && restrictsNetwork:
		return &violation{c.Origin, "restricts the network, and that mode would bypass the restriction", hint}
	}
	return nil
}

func (c *Ceiling) checkHostPort(port uint16) *violation {
	if c.HostPorts.Permits(port) {
		return nil
	}
	return c.HostPorts.exceeded("run the service inside the sandbox, or ask your administrator to allow the port")
}

func (c *Ceiling) checkHostSocket(socket string, resolveSymlinks bool) *violation {
	const hint = "run the service inside the sandbox, or ask your administrator to allow the socket"
	if CheckSocket(socket) != nil {
		return &violation{c.Origin, "cannot be enforced on a sandbox that controls the host", hint}
	}
	if !c.HostSockets.Permits(socket) {
		return c.HostSockets.exceeded(hint)
	}
	return c.checkDenied(socket, false, resolveSymlinks)
}
