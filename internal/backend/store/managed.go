package store

import (
	"context"
	"errors"
	"slices"

	"sbx/internal/model/plan"
	"sbx/internal/model/record"
	"sbx/internal/proto/seal"
)

// SetManaged makes the rules' managed keys follow their bounds, which only the backend sets, and the given values.
func SetManaged(rules *plan.Rules, values map[string][]byte, sealKey seal.Key) {
	var keys []plan.LiveKey
	for _, secret := range rules.Bounds.Managed {
		var key plan.LiveKey
		if at := slices.IndexFunc(rules.Managed, func(k plan.LiveKey) bool { return k.Name == secret.Name }); at >= 0 {
			key = rules.Managed[at]
		}
		key.Secret = secret
		key.Placeholder = plan.Placeholder(rules.Reach.Project.Key, secret.Name, secret.Hosts)
		setValue(&key, values[secret.Name], sealKey)
		keys = append(keys, key)
	}
	rules.Managed = keys
}

// RenewManaged rewrites a sandbox's rules if they have the managed secret, so that Complete gives them its new value.
func (s Store) RenewManaged(ctx context.Context, r record.Record, name string) (renewed bool, err error) {
	err = s.editRules(ctx, r.ID, func(rules *plan.Rules) error {
		if !rules.Manages(name) {
			return errUnchanged
		}
		return nil
	})
	if errors.Is(err, errUnchanged) {
		return false, nil
	}
	if err == nil {
		auditRulesChanged(r, "renewed the managed secret "+name, Fields(r))
	}
	return err == nil, err
}
