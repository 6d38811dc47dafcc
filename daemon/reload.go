package daemon

import (
	"errors"
	"log"
	"os"
	"path/filepath"

	"sbx/internal/backend/store"
	"sbx/internal/host/account"
	"sbx/internal/host/paths"
	"sbx/internal/host/privilege"
	"sbx/internal/model/plan"
	"sbx/internal/model/record"
	"sbx/internal/proto/wire"
	"sbx/policies"
)

// initial is what a sandbox with a gateway was started with, as far as ceilings care. It never changes, so a
// looser policy gives back what a tighter one took. It is kept on disk, for the next sbxd.
type initial struct {
	Plan   *plan.Plan
	Groups []uint32
}

// initialPath has to stay the same in every release, since sandboxes keep running through an upgrade.
func (all *sandboxes) initialPath(id string) string {
	return filepath.Join(all.store.RunDir(id), "orders")
}

func (all *sandboxes) saveInitial(p *plan.Plan, who privilege.Identity) error {
	network := plan.Network{Mode: p.Network.Mode, HostPorts: p.Network.HostPorts, HostSockets: p.Network.HostSockets}
	return save(all.initialPath(p.ID), initial{&plan.Plan{Network: network}, who.Groups})
}

// loadInitial fails with os.ErrNotExist for a sandbox that has no gateway.
func (all *sandboxes) loadInitial(id string) (started initial, err error) {
	data, err := os.ReadFile(all.initialPath(id))
	if err == nil {
		err = wire.Unmarshal(data, &started)
	}
	return started, err
}

// owner is the user who started the sandbox, as a ceiling sees them.
func (started initial) owner(r record.Record) (policies.Subject, error) {
	user, err := account.ByID(r.UID)
	return subject(user, started.Groups), err
}

// hostCheck checks hosts that are to be added to a running sandbox against its owner's ceilings.
func (all *sandboxes) hostCheck(r record.Record) store.CheckHosts {
	return func(hosts []string) error {
		admin, err := policies.LoadAdmin(paths.AdminPolicy)
		if err != nil {
			return err
		}
		started, err := all.loadInitial(r.ID)
		if err != nil {
			return err
		}
		who, err := started.owner(r)
		if err != nil {
			return err
		}
		return admin.CheckHosts(who, hosts)
	}
}

// reload applies the administrator's policy to the running sandboxes. If that is broken, they keep the last
// valid one.
func (all *sandboxes) reload() {
	admin, err := policies.LoadAdmin(paths.AdminPolicy)
	if err != nil {
		log.Printf("running sandboxes keep their rules, and nothing starts: %v", err)
		return
	}
	all.reloaded.Store(admin)
	for _, s := range all.snapshot() {
		s.rulesMutex.Lock()
		if s.hasRules { // otherwise joinReloads applies it
			if err := all.reloadOne(admin, s.record); err != nil {
				log.Printf("sandbox %s: %v", s.record.ID, err)
			}
		}
		s.rulesMutex.Unlock()
	}
}

func (all *sandboxes) reloadOne(admin *policies.Admin, r record.Record) error {
	started, err := all.loadInitial(r.ID)
	hasGateway := !errors.Is(err, os.ErrNotExist)
	if !hasGateway {
		// The groups of the process that started it were not saved, so those of the account decide.
		started = initial{Plan: &plan.Plan{Network: plan.Network{Mode: plan.Mode(r.Network)}}}
		err = nil
	}
	var who policies.Subject
	if err == nil {
		who, err = started.owner(r)
	}
	var now policies.Rebound
	if err == nil {
		now, err = admin.Rebound(who, started.Plan.Network)
	}
	for _, name := range now.HostModeAbove {
		store.AuditHostMode(r, name)
	}
	if !hasGateway {
		return err
	}
	if err != nil {
		log.Printf("sandbox %s loses its network, because its ceilings are unknown: %v", r.ID, err)
		now.Bounds.Network = []plan.NetworkBound{{Name: "unknown", Limited: true}}
	}
	return all.store.Rebound(r, now.Bounds, now.HostPorts, now.HostSockets)
}

// joinReloads lets reloads reach a starting sandbox, and applies one that it has missed.
func (all *sandboxes) joinReloads(s *sandbox) error {
	s.rulesMutex.Lock()
	defer s.rulesMutex.Unlock()
	s.hasRules = true
	if last := all.reloaded.Load(); last != s.reloadedBefore {
		return all.reloadOne(last, s.record)
	}
	return nil
}
