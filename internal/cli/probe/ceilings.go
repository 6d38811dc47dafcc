package probe

import (
	"sbx/internal/model/plan"
	"sbx/policies"
)

// Ceilings checks a plan before it is started. Starting it just to find out would
// report each refusal to the administrator.
type Ceilings struct {
	Admin *policies.Admin
	Who   policies.Subject
}

// Check returns the error with which a start of the plan would be refused, or nil.
func (c Ceilings) Check(p plan.Plan, backendName string) error {
	_, err := c.Admin.Enforce(&p, c.Who, backendName)
	return err
}
