package doctor

import (
	"fmt"
	"slices"

	"sbx/internal/backend"
	"sbx/internal/model/plan"
	"sbx/policies"
)

// checkManaged says of each managed_secret block whether this machine has its value. b is the default backend.
func checkManaged(b backend.Backend, admin *policies.Admin) (checks []Check) {
	const name = "managed secret"
	blocks := admin.ManagedNames()
	if len(blocks) == 0 {
		return nil
	}
	if b.Name() != backend.Systemd {
		return []Check{{Name: name, Result: Skip, Detail: "only the systemd backend can use one"}}
	}
	stored, _, err := b.Secrets(plan.ManagedKey)
	if err != nil {
		return []Check{outcome(name, "", err, backend.Systemd, "journalctl -u sbxd")}
	}
	for _, block := range blocks {
		check := Check{Name: name, Result: Works, Detail: block + " has a value"}
		if !slices.Contains(stored, block) {
			check.Result = Gap
			check.Detail = block + " has no value on this machine"
			check.Hint = fmt.Sprintf("an administrator must run `sudo sbxctl secret set --managed %s`", block)
		}
		checks = append(checks, check)
	}
	return checks
}
