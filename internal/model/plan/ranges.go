package plan

import (
	"net/netip"
	"slices"

	"sbx/internal/model/hostrule"
)

// Ranges returns the addresses and ranges among the rules, each once, whatever their ports.
func Ranges(rules []Rule) []netip.Prefix {
	var ranges []netip.Prefix
	for _, r := range rules {
		if rule, err := hostrule.Parse(r.Host); err == nil && rule.Range.IsValid() {
			ranges = append(ranges, rule.Range)
		}
	}
	slices.SortFunc(ranges, netip.Prefix.Compare)
	return slices.Compact(ranges)
}

// DeniedRanges returns the ranges that the policy or an enforced ceiling denies.
func (p *Plan) DeniedRanges() []netip.Prefix {
	denied := slices.Clone(p.Network.Deny)
	for _, bound := range p.Bounds.Network {
		if !bound.ReportOnly {
			denied = append(denied, bound.Deny...)
		}
	}
	return Ranges(denied)
}

// NeedsAddressFilter reports whether the kernel has to enforce DeniedRanges, because no gateway is in the way.
func (p *Plan) NeedsAddressFilter() bool {
	return p.Network.Mode == ModeHost && len(p.DeniedRanges()) > 0
}

// AllowedRanges returns the ranges that allow and the http rules name.
func (n *Network) AllowedRanges() []netip.Prefix {
	allowed := slices.Clone(n.Allow)
	for _, rule := range n.HTTP {
		allowed = append(allowed, rule.Rule)
	}
	return Ranges(allowed)
}
