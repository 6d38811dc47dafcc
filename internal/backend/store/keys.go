package store

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"sync"

	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/model/record"
	"sbx/internal/proto/control"
	"sbx/internal/proto/seal"
)

// maxFormer is how many of a key's earlier values stay masked, besides that of the start.
const maxFormer = 32

// Decrypt turns a value as the backend has stored it into the value itself.
type Decrypt func(uid uint32, key, name string, stored []byte) ([]byte, error)

// Unencrypted is the Decrypt of a backend that stores values as they are.
func Unencrypted(_ uint32, _, _ string, stored []byte) ([]byte, error) { return stored, nil }

// storedValue returns the value that a sandbox would get at a start, and the key that it is stored under. If there
// is none, both are empty.
func (s Store) storedValue(r record.Record, name string, decrypt Decrypt) (value []byte, key string, err error) {
	stored, key, err := s.Secret(r.UID, plan.Project{Name: r.Project, Key: r.ProjectKey}, name)
	if fail.Is(err, fail.InvalidPolicy) {
		return nil, "", nil
	}
	if err == nil {
		value, err = decrypt(r.UID, key, name, stored)
	}
	if err != nil {
		return nil, "", err
	}
	return value, key, nil
}

// RenewSecret is called after a secret has been set or removed. It brings the user's running sandboxes in line with
// what is stored now, and says what that means for each one that has the secret.
func (s Store) RenewSecret(uid uint32, key, name string, decrypt Decrypt) ([]record.Renewal, error) {
	if err := checkName(key, name); err != nil {
		return nil, err
	}
	defer s.lockSecrets(uid, key)()
	ids, err := s.RunIDs() // unlike Find, this has the sandboxes that are still starting
	renewals := make([]record.Renewal, len(ids))
	decrypt = decryptOnce(decrypt)
	var group sync.WaitGroup
	for i, id := range ids {
		if r, err := s.read(uid, id); err == nil && r.State == record.Running && s.usesStore(r, key, name) {
			group.Go(func() { renewals[i] = s.renew(r, name, decrypt) })
		}
	}
	group.Wait()
	unaffected := func(r record.Renewal) bool { return !r.Injected && r.Holds == "" && r.Problem == "" }
	return slices.DeleteFunc(renewals, unaffected), err
}

// decryptOnce is for one user and name, and any number of sandboxes.
func decryptOnce(decrypt Decrypt) Decrypt {
	var mutex sync.Mutex
	values := map[string][]byte{}
	return func(uid uint32, key, name string, stored []byte) (_ []byte, err error) {
		mutex.Lock()
		defer mutex.Unlock()
		if values[key] == nil {
			values[key], err = decrypt(uid, key, name, stored)
		}
		return values[key], err
	}
}

// usesStore reports whether the secret under this key is the one that counts for the sandbox.
func (s Store) usesStore(r record.Record, key, name string) bool {
	if key != plan.DefaultKey {
		return key == r.ProjectKey
	}
	own, _ := s.secretNames(r.UID, r.ProjectKey)
	return !slices.Contains(own, name)
}

func (s Store) renew(r record.Record, name string, decrypt Decrypt) record.Renewal {
	renewal := record.Renewal{Sandbox: r.ID, Project: r.Project}
	err := s.renewKey(r, name, decrypt, &renewal)
	if fail.Is(err, fail.NotFound) {
		return record.Renewal{} // it has just ended
	}
	if err != nil {
		renewal.Problem = err.Error()
	}
	return renewal
}

func (s Store) renewKey(r record.Record, name string, decrypt Decrypt, renewal *record.Renewal) error {
	// The old value is taken away even if the new one cannot be had, or the sandbox does not answer.
	var value []byte
	var from string
	inside, failure := s.secretsInside(r)
	if fail.Is(failure, fail.NotFound) || r.Release == "" {
		return failure
	} else if failure != nil {
		inside = new(control.Secrets)
	}
	delivered := slices.IndexFunc(inside.Delivered, func(d plan.Secret) bool { return d.Name == name })
	if delivered >= 0 && inside.Delivered[delivered].As != plan.AsInject && !inside.Delivered[delivered].Read {
		renewal.Holds = inside.Delivered[delivered].As
	}
	if failure == nil {
		value, from, failure = s.storedValue(r, name, decrypt)
	}
	ctx, cancel := context.WithTimeout(context.Background(), lockTimeout)
	defer cancel()
	err := s.editRules(ctx, r.ID, func(rules *plan.Rules) error {
		key := rules.Key(name)
		if key == nil || key.Read || key.Unlisted {
			return errUnchanged
		}
		renewal.Injected, renewal.From, renewal.NoVariable = !rules.Manages(name), from, delivered < 0
		setValue(key, value, inside.SealKey)
		if value == nil {
			return nil // no budget may stand in the way of that
		}
		return s.chargeRules(r.ID, *rules)
	})
	if errors.Is(err, errUnchanged) {
		return failure
	}
	if err != nil {
		return err
	}
	auditRulesChanged(r, "renewed the secret "+name, Fields(r))
	// The gateway reads its rules for each request. This resets the connections whose TLS it has not opened, which it
	// also does by itself within a second.
	if value != nil {
		_, _ = s.sync(r, nil)
	}
	return failure
}

var errUnchanged = errors.New("the rules need no change")

func (s Store) secretsInside(r record.Record) (*control.Secrets, error) {
	event, err := s.call(r, control.Request{Secrets: true}, callTimeout)
	if err == nil && event.Secrets == nil {
		err = errNoAnswer
	}
	return event.Secrets, err
}

// setValue gives a key a new value or, with nil, none. It remembers the old one, so that it stays masked.
func setValue(key *plan.LiveKey, value []byte, sealKey seal.Key) {
	if key.Sealed != nil {
		if old, err := sealKey.Open(key.Name, key.Sealed); err == nil && bytes.Equal(old, value) {
			return
		}
		key.Former = append(key.Former, key.Sealed)
		key.Former = key.Former[max(0, len(key.Former)-maxFormer):]
	}
	key.Changed, key.Sealed = true, nil
	if value != nil {
		key.Sealed = sealKey.Seal(key.Name, value)
	}
}
