package policies

import "sbx/internal/model/plan"

// Fit gives a plan that mounts no project, such as doctor's, what the ceilings ask
// of every plan: a directory that they permit, if there is one, and their patterns.
func (a *Admin) Fit(p *plan.Plan, who Subject) error {
	ceilings, err := a.ceilingsOf(who)
	for _, c := range ceilings {
		p.Guard.AlwaysHide = append(p.Guard.AlwaysHide, Values(c.hide)...)
		p.Guard.AlwaysProtect = append(p.Guard.AlwaysProtect, Values(c.protect)...)
		for _, dir := range Values(c.within.values) {
			j := &judge{ceilings: ceilings}
			if j.projectDir(dir, plan.Origin{}); j.refusal() == nil {
				p.Project.Dir = dir
			}
		}
	}
	return err
}
