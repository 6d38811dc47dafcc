package probe

import (
	"sbx/internal/model/plan"
	"sbx/policies"
)

// Ceilings lets a caller find out beforehand what would be refused, since each refusal is reported to the administrator.
type Ceilings struct {
	Admin *policies.Admin
	Who   policies.Subject
}

// Check returns the refusal that a start of the plan would meet.
func (c Ceilings) Check(p plan.Plan, backendName string) error {
	_, err := c.Admin.Enforce(&p, c.Who, backendName)
	return err
}
