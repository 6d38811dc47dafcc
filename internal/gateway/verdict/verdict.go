// Package verdict decides what a sandbox's network rules let through.
// It is pure: it looks nothing up, and knows nothing of sockets.
package verdict

import (
	"net"
	"net/netip"
	"strconv"

	"sbx/internal/model/hostrule"
	"sbx/internal/model/record"
)

// Target is where a program wants to go: a folded name or, without one, an address.
type Target struct {
	Name string
	Addr netip.Addr
	Port uint16
}

// ParseTarget reads a host as a client wrote it. It fails for what is neither a name nor an address.
func ParseTarget(host string, port uint16) (Target, bool) {
	if name := hostrule.Fold(host); hostrule.ValidName(name) {
		return Target{Name: name, Port: port}, true
	}
	addr, err := netip.ParseAddr(host)
	return Target{Addr: addr.Unmap(), Port: port}, err == nil && addr.Zone() == ""
}

// Host returns the name or the address.
func (t Target) Host() string {
	if t.Name != "" {
		return t.Name
	}
	return t.Addr.String()
}

func (t Target) String() string { return net.JoinHostPort(t.Host(), strconv.Itoa(int(t.Port))) }

// AllowedBy reports whether the rule, in an allow list, takes the target in.
func (t Target) AllowedBy(rule hostrule.Rule) bool {
	return t.matches(rule) && rule.AllowsPort(t.Port)
}

// DeniedBy reports whether the rule, in a list of exclusions, takes the target in.
func (t Target) DeniedBy(rule hostrule.Rule) bool {
	return (t.matches(rule) || (t.Name == "" && rule.MatchesAddr(Carried(t.Addr)))) && rule.DeniesPort(t.Port)
}

func (t Target) matches(rule hostrule.Rule) bool {
	if t.Name != "" {
		return rule.MatchesName(t.Name)
	}
	return rule.MatchesAddr(t.Addr)
}

// narrowest is the least that an allow list needs for the target.
func (t Target) narrowest() string {
	if t.Name != "" && (t.Port == 80 || t.Port == 443) {
		return t.Name
	}
	return t.String()
}

// Verdict is a decision with its grounds. The fields are those of record.Entry.
type Verdict struct {
	Decision string
	Rule     string
	Origin   string
	Suggest  string
	Quiet    bool
	// WouldRefuse names a ceiling that objects, but only reports.
	WouldRefuse string
}

// Allowed reports whether the verdict lets something through without a question.
func (v Verdict) Allowed() bool { return v.Decision == record.Allow }

// Denied reports whether the verdict is a final no.
func (v Verdict) Denied() bool { return v.Decision == record.Deny }

// Allow returns a consent that no line of policy stands behind.
func Allow(reason string) Verdict { return Verdict{Decision: record.Allow, Rule: reason} }

// Deny returns a refusal that no line of policy stands behind.
func Deny(reason string) Verdict { return Verdict{Decision: record.Deny, Rule: reason} }
