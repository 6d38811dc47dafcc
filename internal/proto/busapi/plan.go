package busapi

import (
	"errors"
	"slices"

	"sbx/internal/model/plan"
	"sbx/internal/proto/wire"
)

// packedPlan has the one list that may be long in a form a quarter of the size, since the bus copies it several times.
type packedPlan struct {
	plan.Plan
	Allow []fileRules
}

// fileRules is rules in a row that come from one file.
type fileRules struct {
	File  string
	Lines []int
	Hosts []string
}

// PackPlan makes the argument of StartPlan.
func PackPlan(p *plan.Plan) (string, error) {
	packed := packedPlan{Plan: *p}
	packed.Network.Allow = nil
	for i, rule := range p.Network.Allow {
		if i == 0 || rule.Origin.File != p.Network.Allow[i-1].Origin.File {
			packed.Allow = append(packed.Allow, fileRules{File: rule.Origin.File})
		}
		last := &packed.Allow[len(packed.Allow)-1]
		last.Lines, last.Hosts = append(last.Lines, rule.Origin.Line), append(last.Hosts, rule.Host)
	}
	data, err := wire.Marshal(packed)
	return Pack(data), err
}

// DecodePlan reads the argument of StartPlan, which anyone may have made.
func DecodePlan(argument string) (plan.Plan, error) {
	var packed packedPlan
	if err := Decode(argument, &packed); err != nil {
		return plan.Plan{}, err
	}
	allow, size := packed.Network.Allow, 0
	for _, rules := range packed.Allow {
		// Unpacked, the rules must still fit a message.
		if size += len(rules.Hosts) * (len(rules.File) + 1); len(rules.Lines) != len(rules.Hosts) || size > wire.MaxSize/4 || len(allow)+len(rules.Hosts) > plan.MaxRules {
			return plan.Plan{}, errors.New("its allowlist is malformed or too long")
		}
		allow = slices.Grow(allow, len(rules.Hosts))
		for i, host := range rules.Hosts {
			allow = append(allow, plan.Rule{Host: host, Origin: plan.Origin{File: rules.File, Line: rules.Lines[i]}})
		}
	}
	packed.Network.Allow = allow
	return packed.Plan, nil
}
