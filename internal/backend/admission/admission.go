// Package admission is what either backend does with a plan before it creates anything for it.
// It knows nothing of how a sandbox is then started.
package admission

import (
	"sbx/internal/backend/store"
	"sbx/internal/host/audit"
	"sbx/internal/model/plan"
	"sbx/internal/model/record"
	"sbx/policies"
)

// Admit checks a validated plan against the ceilings, and sets its bounds. r says who starts it and on which
// backend. Admit returns r with the plan's details filled in.
func Admit(p *plan.Plan, admin *policies.Admin, who policies.Subject, r record.Record) (record.Record, error) {
	trial, err := admin.Enforce(p, who, r.Backend)
	if err != nil {
		return r, err
	}
	r = store.Describe(p, r)
	p.Trial = trial // the supervisor watches its limits
	for _, prediction := range trial {
		audit.Predict(store.Fields(r), prediction)
	}
	return r, nil
}

// Readmit is Admit for the new plan of the running sandbox r.
func Readmit(p *plan.Plan, admin *policies.Admin, who policies.Subject, r record.Record) error {
	trial, err := admin.Enforce(p, who, r.Backend)
	if err != nil {
		return err
	}
	for _, prediction := range trial {
		if prediction.Effect == plan.StartRefused {
			prediction.Effect = plan.GrantRefused
		}
		audit.Predict(store.Fields(r), prediction)
	}
	return nil
}
