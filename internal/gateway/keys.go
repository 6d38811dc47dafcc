package gateway

import (
	"slices"
	"sync"

	"sbx/internal/gateway/inject"
	"sbx/internal/gateway/verdict"
	"sbx/internal/model/plan"
	"sbx/internal/proto/seal"
)

// keyring has the injected keys: those of the start, with the changes that the rules hold.
type keyring struct {
	initial []plan.Key
	// sealKey is set before any connection is served.
	sealKey seal.Key
	// managedSealKey must not leave this process. It is nil on the rootless backend.
	managedSealKey *[32]byte

	mu     sync.Mutex
	policy *verdict.Policy
	keys   inject.Keys
}

func (k *keyring) under(policy *verdict.Policy) inject.Keys {
	if policy.Rules.Network.Mode == "" {
		return nil // the rules cannot be read, and they may have removed a key of the start
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if policy != k.policy {
		k.policy = policy
		k.keys, _ = inject.NewKeys(k.values(&policy.Rules)) // the backend has validated the hosts
	}
	return k.keys
}

// values puts the managed keys first. It leaves out a secret that has never had a value, so that its hosts' TLS is
// not opened.
func (k *keyring) values(rules *plan.Rules) (keys []plan.Key) {
	for _, live := range rules.Managed {
		if k.managedSealKey != nil {
			keys = append(keys, unseal(plan.Key{Secret: live.Secret, Managed: true}, live, *k.managedSealKey))
		}
	}
	if len(rules.Keys) == 0 {
		keys = append(keys, k.initial...) // the rules of 0.1.1 have no keys
	}
	for _, live := range rules.Keys {
		key := plan.Key{Secret: live.Secret}
		if at := slices.IndexFunc(k.initial, func(i plan.Key) bool { return i.Name == live.Name }); at >= 0 {
			key.Value = k.initial[at].Value
		}
		keys = append(keys, unseal(key, live, k.sealKey))
	}
	return slices.DeleteFunc(keys, func(key plan.Key) bool {
		return (key.Value == nil && len(key.Former) == 0) || (!key.Managed && rules.Manages(key.Name))
	})
}

// unseal applies the changes that the rules hold to a key with the value of the start.
func unseal(key plan.Key, live plan.LiveKey, sealKey seal.Key) plan.Key {
	if live.Changed {
		if key.Value != nil {
			key.Former = append(key.Former, key.Value)
		}
		key.Value, _ = sealKey.Open(live.Name, live.Sealed) // if that fails, no key is sent
	}
	for _, sealed := range live.Former {
		if value, err := sealKey.Open(live.Name, sealed); err == nil {
			key.Former = append(key.Former, value)
		}
	}
	return key
}
