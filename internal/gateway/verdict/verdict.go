// Package verdict decides what a sandbox's network rules allow.
// It is pure: it looks nothing up, and knows nothing of sockets.
package verdict

import (
	"net"
	"net/netip"
	"strconv"

	"sbx/internal/model/hostrule"
	"sbx/internal/model/plan"
	"sbx/internal/model/record"
)

// Target is a connection's destination: a name normalized by hostrule.Fold or, if Name is empty, an address.
type Target struct {
	Name string
	Addr netip.Addr
	Port uint16
}

// ParseTarget parses a host as a client wrote it. It fails if the host is neither a name nor an address.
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

// AllowedBy reports whether the rule, in an allow list, matches the target.
func (t Target) AllowedBy(rule hostrule.Rule) bool {
	return t.matches(rule) && rule.AllowsPort(t.Port)
}

// DeniedBy reports whether the rule, in a deny, quiet or no_proxy list, matches the target.
func (t Target) DeniedBy(rule hostrule.Rule) bool {
	return (t.matches(rule) || (t.Name == "" && rule.MatchesAddr(UnwrapIPv4(t.Addr)))) && rule.DeniesPort(t.Port)
}

func (t Target) matches(rule hostrule.Rule) bool {
	if t.Name != "" {
		return rule.MatchesName(t.Name)
	}
	return rule.MatchesAddr(t.Addr)
}

// narrowest returns the narrowest allow entry that matches the target.
func (t Target) narrowest() string {
	if t.Name != "" && (t.Port == 80 || t.Port == 443) {
		return t.Name
	}
	return t.String()
}

// Verdict is a decision with its reason. The fields are those of record.Entry.
type Verdict struct {
	Decision string
	Rule     string
	Origin   string
	Suggest  string
	Quiet    bool
	// WouldRefuse is set if a report-only ceiling objects.
	WouldRefuse plan.Objection
}

// Allowed reports whether the verdict allows without asking the user.
func (v Verdict) Allowed() bool { return v.Decision == record.Allow }

// Denied reports whether the verdict denies without asking the user.
func (v Verdict) Denied() bool { return v.Decision == record.Deny }

// Allow returns an allow verdict that does not come from a line of policy.
func Allow(reason string) Verdict { return Verdict{Decision: record.Allow, Rule: reason} }

// Deny returns a deny verdict that does not come from a line of policy.
func Deny(reason string) Verdict { return Verdict{Decision: record.Deny, Rule: reason} }

// HostMismatch denies a host that a client named on a connection to the different target t.
func HostMismatch(t Target) Verdict { return Deny("requested on a connection to " + t.String()) }
