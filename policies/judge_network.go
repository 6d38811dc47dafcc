package policies

import (
	"fmt"
	"slices"
	"strings"

	"sbx/internal/model/hostrule"
	"sbx/internal/model/plan"
)

const hintHost = "leave the host out, or ask your administrator to allow it"

func (j *judge) network(n *Network) {
	checkOne(j, "network.mode", &n.Mode, (*ceiling).checkMode)
	checkList(j, "network.host_ports", &n.HostPorts, (*ceiling).checkHostPort)
	checkList(j, "network.host_sockets", &n.HostSockets, func(c *ceiling, socket string) *breach { return c.checkHostSocket(j.real(socket), j.resolve) })
	var allow []Text
	for _, host := range n.Allow {
		for _, part := range j.host(entry("network.allow", host), host.Value) {
			allow = append(allow, Text{part, host.Source})
		}
	}
	var http []HTTP
	for _, rule := range n.HTTP {
		for _, part := range j.host(rule.entry(), rule.Host) {
			http = append(http, HTTP{part, rule.Methods, rule.Paths, rule.Source})
		}
	}
	n.Allow, n.HTTP = allow, http
}

// host returns what stays of a host: all of it, or of an optional one the parts that every ceiling permits.
func (j *judge) host(e Entry, host string) []string {
	rule := ruleOf(host)
	if j.permits(e, func(c *ceiling) *breach { return c.checkHost(rule) }) {
		return []string{host}
	}
	if !e.Layer.Optional() {
		return nil
	}
	parts := []hostrule.Rule{rule}
	for _, c := range j.ceilings {
		if !c.reportOnly && c.allow.IsSet() {
			parts = c.allowed.intersect(parts)
		}
	}
	return asStrings(slices.DeleteFunc(parts, func(part hostrule.Rule) bool {
		return slices.ContainsFunc(j.ceilings, func(c ceiling) bool { return !c.reportOnly && c.checkHost(part) != nil })
	}))
}

// checkHost passes a wildcard of which only a part is denied: the gateway holds each connection against the ceiling.
func (c *ceiling) checkHost(rule hostrule.Rule) *breach {
	denials, allowances := c.denied.covering(rule), c.allowed.covering(rule)
	var denial *indexedRule
	open := false
	for _, port := range rule.Ports() {
		if c.allow.IsSet() && !slices.ContainsFunc(allowances, func(r indexedRule) bool { return r.AllowsPort(port) }) {
			return &breach{c.allow.Origin, "allows " + c.allow.inWords("and"), hintHost}
		}
		// Only the gateway can tell which names and other addresses lead to the host.
		if rule.Range.Addr().IsLoopback() {
			if b := c.checkHostPort(port); b != nil {
				return b
			}
		}
		if at := slices.IndexFunc(denials, func(r indexedRule) bool { return r.DeniesPort(port) }); at >= 0 {
			denial = &denials[at]
		} else {
			open = true
		}
	}
	if !open && denial != nil {
		return &breach{denial.origin, fmt.Sprintf("denies %q", denial.Rule), hintHost}
	}
	return nil
}

// checkKeyHost knows that a key is sent over TLS only.
func (c *ceiling) checkKeyHost(host string) *breach {
	rule := ruleOf(host)
	if rule.Port == 0 {
		rule.Port = 443
	}
	return c.checkHost(rule)
}

func (c *ceiling) checkMode(mode plan.Mode) *breach {
	const hint = `use mode = "allowlist" and name the hosts you need`
	switch {
	case mode == plan.ModeNone || c.modes.has(mode):
		return nil
	case c.modes.has(plan.ModeAllowlist):
		return &breach{c.modes.Origin, "allows " + c.modes.inWords("and"), hint}
	case c.modes.IsSet():
		return &breach{c.modes.Origin, "allows " + c.modes.inWords("and"), `use mode = "none"`}
	case mode == plan.ModeHost && (c.allow.IsSet() || len(c.denyHosts) > 0 || c.hostPorts.IsSet() || c.hostSockets.IsSet()):
		return &breach{c.origin, "bounds the network, which that mode would go round", hint}
	}
	return nil
}

func (c *ceiling) checkHostPort(port uint16) *breach {
	if c.hostPorts.permits(port) {
		return nil
	}
	return &breach{c.hostPorts.Origin, "allows " + c.hostPorts.inWords("and"), "run the service inside the sandbox, or ask your administrator to allow the port"}
}

func (c *ceiling) checkHostSocket(socket string, resolve bool) *breach {
	const hint = "run the service inside the sandbox, or ask your administrator to allow the socket"
	if CheckSocket(socket) != nil {
		return &breach{c.origin, "holds only while the sandbox has no control of the host", hint}
	}
	if !c.hostSockets.permits(socket) {
		return &breach{c.hostSockets.Origin, "allows " + c.hostSockets.inWords("and"), hint}
	}
	return c.checkDenied(socket, false, resolve)
}

type indexedRule struct {
	hostrule.Rule
	origin plan.Origin
}

// ruleIndex holds rules by their name, and ranges under "", so that long lists are not searched for each host.
type ruleIndex map[string][]indexedRule

func indexRules(hosts []Text) ruleIndex {
	index := make(ruleIndex, len(hosts))
	for _, host := range hosts {
		rule := ruleOf(host.Value)
		index[rule.Name] = append(index[rule.Name], indexedRule{rule, host.Origin})
	}
	return index
}

// covering returns the rules that take in every host of rule, whatever the ports.
func (index ruleIndex) covering(rule hostrule.Rule) []indexedRule {
	if len(index) == 0 {
		return nil
	}
	found := slices.Concat(index[rule.Name], index["*"])
	for _, parent, more := strings.Cut(rule.Name, "."); more; _, parent, more = strings.Cut(parent, ".") {
		found = append(found, index["*."+parent]...)
	}
	return slices.DeleteFunc(found, func(r indexedRule) bool { return !r.CoversHosts(rule) })
}

// intersect returns what both the rules and the index allow.
func (index ruleIndex) intersect(rules []hostrule.Rule) (both []hostrule.Rule) {
	for _, rule := range rules {
		for _, named := range index {
			for _, other := range named {
				both = append(both, overlap(rule, other.Rule)...)
			}
		}
	}
	slices.SortFunc(both, func(a, b hostrule.Rule) int { return strings.Compare(a.String(), b.String()) })
	return slices.Compact(both)
}

func overlap(a, b hostrule.Rule) []hostrule.Rule {
	if a.CoversHosts(b) {
		a, b = b, a
	} else if !b.CoversHosts(a) {
		return nil
	}
	if a.Port == 0 {
		a.Port, b.Port = b.Port, 0
	}
	if a.Port != 0 && !b.AllowsPort(a.Port) {
		return nil
	}
	return []hostrule.Rule{a}
}
