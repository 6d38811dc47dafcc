package cli

import (
	"fmt"

	"sbx/internal/backend"
	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/model/record"
)

// renewSecret brings the running sandboxes in line with a secret that has been set or removed, and says how that went.
func (a *app) renewSecret(b backend.Backend, key, name string) error {
	renewals, err := b.RenewSecret(key, name)
	if err != nil {
		return fmt.Errorf("cannot change %s in the running sandboxes: %w", name, err)
	}
	return a.reportRenewals(renewals, key, name)
}

func (a *app) reportRenewals(renewals []record.Renewal, key, name string) (failure error) {
	for _, r := range renewals {
		sandbox := fmt.Sprintf("the running sandbox %s of %s", r.Sandbox, r.Project)
		if r.Problem != "" && r.Injected {
			failure = fail.New(fail.Failed, "cannot renew %s in %s: %s", name, sandbox, r.Problem).
				WithHint("repeat the command, or end the sandbox with `sbxctl stop %s`", r.Sandbox)
			continue
		}
		a.note("%s %s", sandbox, describeRenewal(r, key, name))
	}
	return failure
}

func describeRenewal(r record.Renewal, key, name string) string {
	switch {
	case r.Problem != "":
		return fmt.Sprintf("was not reached, and keeps any value that it has: %s", r.Problem)
	case r.Holds == plan.AsEnv:
		return fmt.Sprintf("still holds the old value in the variable $%s; restart it", name)
	case r.Holds == plan.AsFile:
		return fmt.Sprintf("still holds the old value in the file %s/%s; restart it", plan.SecretsDir, name)
	case r.From == "":
		return "no longer sends it"
	case r.From != key:
		return "now sends the default value"
	case r.NoVariable:
		return fmt.Sprintf("now sends the new value; a program that waits for $%s to be set needs a restart", name)
	}
	return "now sends the new value"
}
