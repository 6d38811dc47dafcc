package policies

import (
	"slices"

	"sbx/internal/model/plan"
)

// Enforcing returns the policy as it would be if the ceiling with this name had no enforce = false.
func (a *Admin) Enforcing(name string) *Admin {
	if name == "" {
		return a
	}
	enforcing := *a
	enforcing.ceilings = slices.Clone(a.ceilings)
	for i, c := range a.ceilings {
		enforcing.ceilings[i].ReportOnly = c.ReportOnly && c.Name != name
	}
	return &enforcing
}

// Trials lists the names of the user's ceilings with enforce = false.
func (p *Policy) Trials() []string { return p.ceilings.Trials() }

// Enforce checks a plan that was made from this policy as a backend will, and sets the bounds of its network.
func (p *Policy) Enforce(made *plan.Plan, backend string) error {
	made.Bounds.Network = p.ceilings.NetworkBounds()
	_, err := p.ceilings.Enforce(made, backend)
	return err
}

// Ceilings describes the ceilings that the policy was merged under.
func (p *Policy) Ceilings() []Ceiling { return p.ceilings.Describe() }

// Predictions is what can be said about the ceilings with enforce = false without a plan.
func (p *Policy) Predictions() []plan.Prediction {
	all := []plan.Prediction{}
	for _, excess := range p.WouldRefuse {
		if excess.Layer.Optional() {
			all = append(all, excess.Predict(plan.LeftOut))
		} else {
			all = append(all, excess.Predict(plan.StartRefused))
		}
	}
	return all
}
