package daemon

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/godbus/dbus/v5"

	"sbx/internal/backend/store"
	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/model/record"
	"sbx/internal/proto/wire"
	"sbx/unitgen"
)

// managedSecrets holds the values that root has stored for the whole machine.
//
// A value goes nowhere but into gateways' rules. There it is encrypted with a key that only sbxd and that gateway have.
// No part of a plan says which values a sandbox gets, or where they are sent.
type managedSecrets struct {
	// changing is held during a change, which nothing but another change waits for.
	changing sync.Mutex
	// values is replaced as a whole, so that it can be read under the lock on a sandbox's rules.
	values atomic.Pointer[map[string][]byte]
}

// load leaves out a value that it cannot decrypt, so that root can set it again.
func (m *managedSecrets) load(files store.Store) {
	values := map[string][]byte{}
	names, _, err := files.Secrets(0, plan.ManagedKey)
	if err != nil {
		log.Printf("cannot list the managed secrets: %v", err)
	}
	for _, name := range names {
		value, _, err := files.Secret(0, plan.Project{Key: plan.ManagedKey}, name)
		if err == nil {
			value, err = decrypt(0, plan.ManagedKey, name, value)
		}
		if err != nil {
			log.Printf("cannot read the secret %[1]s; run `sbxctl secret set --managed %[1]s`: %[2]v", name, err)
			continue
		}
		values[name] = value
	}
	m.values.Store(&values)
}

func (m *managedSecrets) names() []string { return slices.Sorted(maps.Keys(*m.values.Load())) }

// completeRules is the store's Complete.
func (all *sandboxes) completeRules(id string, rules *plan.Rules) error {
	if len(rules.Bounds.Managed) == 0 || rules.Network.Mode != plan.ModeAllowlist {
		rules.Managed = nil
		return nil
	}
	var config plan.Gateway
	data, err := os.ReadFile(unitgen.Host{Store: all.store}.GatewayConfig(&plan.Plan{ID: id}))
	if err == nil {
		err = wire.Unmarshal(data, &config)
	}
	if err == nil && config.ManagedSealKey != nil { // an earlier release's gateway has none
		store.SetManaged(rules, *all.managed.values.Load(), *config.ManagedSealKey)
	}
	return err
}

func (a *api) busSetManaged(sender dbus.Sender, name string, value []byte) (string, *dbus.Error) {
	return a.changeManaged(sender, name, func(values map[string][]byte) (changed bool, missed, err error) {
		if !plan.FitsHeader(value) {
			const cause = "the value is blank, or has a line break or another control character"
			return false, nil, fail.New(fail.Failed, cause).WithHint("give only the key, on one line")
		}
		if bytes.Equal(values[name], value) {
			return false, nil, nil
		}
		// A new value must not go to a user or a host that the block no longer names. Only a broken policy stops the
		// change: a user could make the reload of their own sandbox fail, and that one is cut.
		if missed = a.reload(); fail.Is(missed, fail.InvalidPolicy) {
			return false, nil, missed
		}
		values[name] = value
		return true, missed, a.vault.set(0, plan.ManagedKey, name, value)
	})
}

func (a *api) busRemoveManaged(sender dbus.Sender, name string) (string, *dbus.Error) {
	return a.changeManaged(sender, name, func(values map[string][]byte) (changed bool, missed, err error) {
		_, wasLoaded := values[name] // a stored value that could not be decrypted is not
		delete(values, name)
		if err := a.store.RemoveSecret(0, plan.ManagedKey, name); !fail.Is(err, fail.NotFound) {
			return true, nil, err
		}
		return wasLoaded, nil, nil
	})
}

// valueChange edits the values and the store. missed names the sandboxes that it has cut, and does not stop the change.
type valueChange func(values map[string][]byte) (changed bool, missed, err error)

// changeManaged updates the running sandboxes even if the value is as it was, since an earlier call may have been
// interrupted.
func (a *api) changeManaged(sender dbus.Sender, name string, change valueChange) (string, *dbus.Error) {
	return a.encoded(sender, func(c *caller) (any, error) {
		if err := c.requireRoot("change a managed secret"); err != nil {
			return nil, err
		}
		a.managed.changing.Lock()
		defer a.managed.changing.Unlock()
		values := maps.Clone(*a.managed.values.Load())
		changed, missed, err := change(values)
		if err != nil {
			return nil, err
		}
		a.managed.values.Store(&values)
		sandboxes, err := a.renewManaged(name)
		if err := errors.Join(missed, err); err != nil {
			return nil, fmt.Errorf("the change is stored, but has not reached every sandbox:\n%w", err)
		}
		return record.ManagedChange{Changed: changed, Sandboxes: sandboxes}, nil
	})
}

// renewManaged returns the number of running sandboxes that have the secret. It waits for nothing that a user can
// hold for long, and cuts the network of a sandbox that it cannot update.
func (all *sandboxes) renewManaged(name string) (int, error) {
	ctx, cancel := context.WithTimeout(context.Background(), reloadTimeout)
	defer cancel()
	records := all.tracked()
	failures := make([]error, len(records))
	var count atomic.Int64
	var group sync.WaitGroup
	for i, r := range records {
		group.Go(func() {
			// A sandbox that has no rules yet gets the new value with them.
			switch renewed, err := all.store.RenewManaged(ctx, r, name); {
			case renewed:
				count.Add(1)
			case err != nil && !fail.Is(err, fail.NotFound):
				failures[i] = all.failClosed(r, err)
			}
		})
	}
	group.Wait()
	return int(count.Load()), errors.Join(failures...)
}

// tracked returns the records of the sandboxes that are starting or running.
func (all *sandboxes) tracked() (records []record.Record) {
	all.mutex.Lock()
	defer all.mutex.Unlock()
	for _, s := range all.running {
		records = append(records, s.record)
	}
	return records
}
