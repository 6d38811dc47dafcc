package ceiling

import (
	"slices"
	"strings"

	"sbx/internal/model/hostrule"
	"sbx/internal/model/plan"
	"sbx/internal/model/setting"
)

// ruleOf parses a host that has already been validated. An invalid one gives a rule that matches nothing.
func ruleOf(host string) hostrule.Rule {
	rule, _ := hostrule.Parse(host)
	return rule
}

type indexedRule struct {
	hostrule.Rule
	origin plan.Origin
}

// ruleIndex holds host rules by name, and address ranges under "". With it, checking a long allowlist against a long
// ceiling does not take quadratic time in sbxd.
type ruleIndex map[string][]indexedRule

func indexRules(hosts []setting.Text) ruleIndex {
	index := make(ruleIndex, len(hosts))
	for _, host := range hosts {
		rule := ruleOf(host.Value)
		index[rule.Name] = append(index[rule.Name], indexedRule{rule, host.Origin})
	}
	return index
}

// covering returns the rules that match every host that rule matches, ignoring ports.
func (index ruleIndex) covering(rule hostrule.Rule) []indexedRule {
	found := slices.Concat(index[rule.Name], index["*"])
	for _, parent, more := strings.Cut(rule.Name, "."); more; _, parent, more = strings.Cut(parent, ".") {
		found = append(found, index["*."+parent]...)
	}
	return slices.DeleteFunc(found, func(r indexedRule) bool { return !r.CoversHosts(rule) })
}

// intersect returns rules for what both the given rules and the index allow.
func (index ruleIndex) intersect(rules []hostrule.Rule) (both []hostrule.Rule) {
	for _, rule := range rules {
		for _, sameName := range index {
			for _, other := range sameName {
				if common, ok := overlap(rule, other.Rule); ok {
					both = append(both, common)
				}
			}
		}
	}
	slices.SortFunc(both, func(a, b hostrule.Rule) int { return strings.Compare(a.String(), b.String()) })
	return slices.Compact(both)
}

// overlap returns the rule for what both a and b allow, if there is anything.
func overlap(a, b hostrule.Rule) (hostrule.Rule, bool) {
	if a.CoversHosts(b) {
		a, b = b, a
	} else if !b.CoversHosts(a) {
		return hostrule.Rule{}, false
	}
	// Now a has the narrower hosts. If only b names a port, that port must be one of a's default ports.
	if a.Port == 0 {
		a.Port, b.Port = b.Port, a.Port
	}
	return a, a.Port == 0 || b.AllowsPort(a.Port)
}
