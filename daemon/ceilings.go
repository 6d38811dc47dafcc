package daemon

import (
	"errors"
	"log"
	"os"

	"sbx/internal/backend/store"
	"sbx/internal/host/account"
	"sbx/internal/host/paths"
	"sbx/internal/model/plan"
	"sbx/internal/model/record"
	"sbx/policies"
)

// owner is who started a running sandbox, to a ceiling.
func (o orders) owner(r record.Record) (policies.Subject, error) {
	user, err := account.ByID(r.UID)
	return subject(user, o.Groups), err
}

func (all *sandboxes) hostCheck(r record.Record) store.CheckHosts {
	return func(hosts []string) error {
		admin, err := policies.LoadAdmin(paths.AdminPolicy)
		if err != nil {
			return err
		}
		o, err := all.loadOrders(r.ID)
		if err != nil {
			return err
		}
		who, err := o.owner(r)
		if err != nil {
			return err
		}
		return admin.CheckHosts(who, hosts)
	}
}

// rebound holds running sandboxes to the administrator's policy as it is now.
// If that is broken, they keep the last that was whole.
func (all *sandboxes) rebound() {
	admin, err := policies.LoadAdmin(paths.AdminPolicy)
	if err != nil {
		log.Printf("running sandboxes keep their rules, and nothing starts: %v", err)
		return
	}
	all.reloaded.Store(admin)
	for _, s := range all.snapshot() {
		s.rulesMutex.Lock()
		if s.hasRules { // else see joinReloads
			if err := all.reboundOne(admin, s.record); err != nil {
				log.Printf("sandbox %s: %v", s.record.ID, err)
			}
		}
		s.rulesMutex.Unlock()
	}
}

// reboundOne starts from the orders, which never change, so that a looser policy gives back what a tighter one took.
func (all *sandboxes) reboundOne(admin *policies.Admin, r record.Record) error {
	o, err := all.loadOrders(r.ID)
	hasGateway := !errors.Is(err, os.ErrNotExist)
	if !hasGateway {
		// The groups of the process that started it are not on record, so the account's decide.
		o, err = orders{Plan: &plan.Plan{Network: plan.Network{Mode: plan.Mode(r.Network)}}}, nil
	}
	var who policies.Subject
	if err == nil {
		who, err = o.owner(r)
	}
	var now policies.Rebound
	if err == nil {
		now, err = admin.Rebound(who, o.Plan.Network)
	}
	for _, ceiling := range now.HostModeAbove {
		store.AuditHostMode(r, ceiling)
	}
	if !hasGateway {
		return err
	}
	if err != nil {
		log.Printf("sandbox %s loses what its gateway relays, since its ceilings are unknown: %v", r.ID, err)
		now.Bounds.Network = []plan.NetworkBound{{Name: "unknown", Limited: true}}
	}
	return all.store.Rebound(r, now.Bounds, now.HostPorts, now.HostSockets)
}

// joinReloads lets reloads reach a starting sandbox, and makes up for one that it has missed.
func (all *sandboxes) joinReloads(s *sandbox) error {
	s.rulesMutex.Lock()
	defer s.rulesMutex.Unlock()
	s.hasRules = true
	if last := all.reloaded.Load(); last != s.reloadedBefore {
		return all.reboundOne(last, s.record)
	}
	return nil
}
