package daemon

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"sbx/internal/backend/store"
	"sbx/internal/host/audit"
	"sbx/internal/host/paths"
	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/model/record"
	"sbx/policies"
)

// reloadTimeout is how long a reload waits for the name service, and for the lock on a sandbox's rules.
const reloadTimeout = 10 * time.Second

// reload applies the administrator's policy to the running sandboxes. If that is broken, they keep the last
// valid one. Each sandbox is updated by itself, so that none can delay another.
func (all *sandboxes) reload() error {
	all.reloading.Lock()
	defer all.reloading.Unlock()
	admin, err := policies.LoadAdmin(paths.AdminPolicy)
	if err != nil {
		audit.Reload("", err)
		return fmt.Errorf("running sandboxes keep their rules: %w", err)
	}
	ctx, cancel := context.WithTimeout(context.Background(), reloadTimeout)
	defer cancel()
	lookups := newCeilingLookups(admin)
	records := all.beginReload(admin)
	failures := make([]error, len(records))
	var group sync.WaitGroup
	for i, r := range records {
		group.Go(func() {
			if err := all.update(ctx, lookups, r); err != nil {
				failures[i] = all.failClosed(r, err)
			}
		})
	}
	group.Wait()
	err = errors.Join(failures...)
	audit.Reload(admin.Digest(), err)
	return err
}

// beginReload returns the sandboxes that a reload must update. The others will apply it in joinReloads.
func (all *sandboxes) beginReload(admin *policies.Admin) (records []record.Record) {
	all.mutex.Lock()
	defer all.mutex.Unlock()
	all.reloaded.Store(admin)
	for _, s := range all.running {
		if s.joined {
			records = append(records, s.record)
		}
	}
	return records
}

// joinReloads applies the reloads that a starting sandbox has missed, and lets later ones reach it.
func (all *sandboxes) joinReloads(s *sandbox) error {
	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	defer cancel()
	for applied := s.reloadedBefore; ; {
		all.mutex.Lock()
		last := all.reloaded.Load()
		s.joined = last == applied
		all.mutex.Unlock()
		if last == applied {
			return nil
		}
		if err := all.update(ctx, newCeilingLookups(last), s.record); err != nil {
			return fmt.Errorf("cannot apply the administrator's new policy: %w", err)
		}
		applied = last
	}
}

// update applies its owner's ceilings to one sandbox.
func (all *sandboxes) update(ctx context.Context, lookups *ceilingLookups, r record.Record) error {
	started, err := all.loadInitial(r.ID)
	hasGateway := !errors.Is(err, os.ErrNotExist)
	switch {
	case !hasGateway && plan.Mode(r.Network) == plan.ModeNone:
		return nil
	case !hasGateway:
		// The groups of the process that started it were not saved, so those of the account decide.
		started = initial{Plan: &plan.Plan{Network: plan.Network{Mode: plan.Mode(r.Network)}}}
	case err != nil:
		return err
	}
	rebound, err := lookups.find(ctx, r, started)
	if err != nil {
		return fmt.Errorf("cannot look up the user's ceilings: %w", err)
	}
	for _, name := range rebound(started.Plan.Network).HostModeAbove {
		store.AuditHostMode(r, name)
	}
	if !hasGateway {
		return nil
	}
	return all.store.Rebound(ctx, r, func(rules *plan.Rules) error {
		// It is read again under the lock, because a grant may have changed it in the meantime.
		started, err := all.loadInitial(r.ID)
		if err != nil {
			return err
		}
		now := rebound(started.Plan.Network)
		rules.Bounds = now.Bounds
		rules.Network.HostPorts = now.HostPorts
		rules.Network.HostSockets = now.HostSockets
		return nil
	})
}

// failClosed cuts the network of a sandbox that could not be updated, and returns what to tell the administrator.
func (all *sandboxes) failClosed(r record.Record, cause error) error {
	cutErr := all.store.Cut(r.ID)
	now, err := all.store.Get([]uint32{r.UID}, r.ID)
	if fail.Is(err, fail.NotFound) || (err == nil && now.State != record.Running) {
		return nil // it has ended in the meantime
	}
	result := "its network is cut until a reload succeeds"
	if cutErr != nil || plan.Mode(r.Network) == plan.ModeHost {
		result = fmt.Sprintf("its network cannot be cut, but `sbxctl stop %s` ends it", r.ID)
	}
	problem := fmt.Sprintf("%v; %s", cause, result)
	store.AuditNotReloaded(r, problem)
	return fmt.Errorf("sandbox %s of %s: %s", r.ID, r.User, problem)
}
