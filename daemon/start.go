package daemon

import (
	"fmt"
	"os"
	"time"

	"sbx/internal/backend"
	"sbx/internal/backend/admission"
	"sbx/internal/backend/store"
	"sbx/internal/host/account"
	"sbx/internal/host/audit"
	"sbx/internal/host/paths"
	"sbx/internal/host/privilege"
	"sbx/internal/host/subid"
	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/model/record"
	"sbx/internal/proto/handoff"
	"sbx/internal/proto/launch"
	"sbx/internal/proto/wire"
	"sbx/policies"
	"sbx/unitgen"
)

// startTimeout bounds a start, which a stuck file system of the caller's could otherwise block for ever.
const startTimeout = 2 * time.Minute

// failedStartGrace is how long the unit of a failed start gets to end by itself.
const failedStartGrace = 3 * time.Second

// start checks a plan, which is not trusted, and runs it for a caller who has been authorized.
func (all *sandboxes) start(c *caller, user account.User, p *plan.Plan) error {
	if err := p.Validate(); err != nil {
		return fail.New(fail.InvalidPolicy, "the plan is not well formed: %v", err)
	}
	who, err := c.identity(p.GID)
	if err != nil {
		return err
	}
	if p.Caller, err = callerLimits(c.pid, c.uid); err != nil {
		return err
	}
	s := &sandbox{reloadedBefore: all.reloaded.Load()}
	admin, err := policies.LoadAdmin(paths.AdminPolicy)
	if err != nil {
		return err
	}
	r := record.Record{User: user.Name, UID: c.uid, Backend: backend.Systemd, Unit: unitgen.Name(p.ID)}
	if s.record, err = admission.Admit(p, admin, subject(user, c.groups), r); err != nil {
		return err
	}
	if err := all.reserve(s); err != nil {
		return err
	}
	if err := all.launch(c, s, p, who); err != nil {
		all.store.Abandon(c.uid, p.ID)
		go all.releaseWhenGone(s)
		return err
	}
	audit.Start(store.StartFields(s.record))
	all.signals.emit(c.uid, "Started", p.ID, s.record.Project)
	go all.follow(s)
	return nil
}

// releaseWhenGone keeps the id of a failed start reserved until its units are gone, because they name paths
// that would belong to the next sandbox with that id.
func (all *sandboxes) releaseWhenGone(s *sandbox) {
	// The unit normally ends by itself, now that its socket is closed. A stop job for one that has just ended
	// would wait for the gateway's, and systemd would then not notice that their slice is no longer needed.
	deadline := time.Now().Add(failedStartGrace)
	for !all.systemd.gone(s.record.Unit) && time.Now().Before(deadline) {
		time.Sleep(unitPoll)
	}
	if !all.systemd.gone(s.record.Unit) {
		_ = all.systemd.stop(s.record.Unit)
	}
	all.systemd.awaitGone(s.record.Unit)
	all.systemd.awaitGone(unitgen.GatewayName(s.record.ID))
	all.systemd.recheck(unitgen.SliceName(s.record.UID, s.record.ProjectKey))
	all.release(s)
}

// launch writes the sandbox's files, starts its units, and waits until the supervisor says that it is ready.
func (all *sandboxes) launch(c *caller, s *sandbox, p *plan.Plan, who privilege.Identity) error {
	files, err := all.store.Begin(s.record)
	if err != nil {
		return err
	}
	defer wire.CloseAll(files)
	host := unitgen.Host{UID: who.UID, Programs: all.programs, Store: all.store, Resolvers: linkLocalResolvers()}
	writable := p.Writable()
	if host.Anchors, err = unitgen.Anchors(writable); err != nil {
		return err
	}
	if err := checkMounts(writable, host.Anchors); err != nil {
		return err
	}
	if host.Keys, err = all.copyCredentials(p, host); err != nil {
		return err
	}
	if err := all.writeSetup(p, who, host, writable); err != nil {
		return fmt.Errorf("cannot write the sandbox's files: %w", err)
	}
	if err := all.writeGateway(p, s.record.User, who, host); err != nil {
		return fmt.Errorf("cannot write the gateway's files: %w", err)
	}
	if err := all.joinReloads(s); err != nil {
		return err
	}
	boot, err := listenForUnit(all.store.RunDir(p.ID))
	if err != nil {
		return err
	}
	defer boot.Close()
	c.endTurn()
	if err := all.startUnit(p.ID, unitgen.Sandbox(p, host), cancelStops); err != nil {
		return err
	}
	supervisor, err := all.systemd.accept(boot, s.record.Unit, time.Now().Add(startTimeout))
	if err != nil {
		return err
	}
	defer supervisor.Close()
	// The gateway is bound to the sandbox's unit, which stays up from now until it has been sent the start message.
	if err := all.startUnit(p.ID, unitgen.Gateway(p, host), yieldToStops); err != nil {
		return err
	}
	start := launch.Start{Sandbox: launch.NewSandbox(p, who), Credentials: map[string]string{}}
	start.Audit = store.StartFields(s.record)
	for i, secret := range p.Secrets {
		if secret.As != plan.AsInject {
			start.Credentials[secret.Name] = host.Credential(p, i).Name
		}
	}
	return start.Send(supervisor, files, c.streams)
}

// copyCredentials copies the encrypted secrets to where the units load them from, so that a gateway can be
// restarted after a secret has changed. It returns the key that each secret is stored under.
func (all *sandboxes) copyCredentials(p *plan.Plan, host unitgen.Host) (map[string]string, error) {
	keys := map[string]string{}
	for i, secret := range p.Secrets {
		encrypted, key, err := all.vault.take(host.UID, p.Project, &p.Secrets[i])
		if err != nil {
			return nil, err
		}
		keys[secret.Name] = key
		if err := all.write(p.ID, host.Credential(p, i).Path, encrypted); err != nil {
			return nil, err
		}
	}
	return keys, nil
}

// writeSetup writes sbx-setup's configuration, and the symlinks that stand for the anchors in the unit.
func (all *sandboxes) writeSetup(p *plan.Plan, who privilege.Identity, host unitgen.Host, writable []string) error {
	for i, anchor := range host.Anchors {
		if err := all.charge(p.ID, host.AnchorLink(p, i), len(anchor)); err != nil {
			return err
		}
		if err := os.Symlink(anchor, host.AnchorLink(p, i)); err != nil {
			return err
		}
	}
	network, err := os.Readlink("/proc/self/ns/net")
	if err != nil {
		return err
	}
	config := handoff.Config{
		Identity:       who,
		Writable:       writable,
		Anchors:        host.Anchors,
		PrivateNetwork: p.Network.Mode != plan.ModeHost,
		HostNetwork:    network,
		AddressFilter:  p.NeedsAddressFilter(),
		Layers:         p.HasOverlays(),
	}
	if p.Containers {
		ids, err := subid.Lookup(who.UID)
		if err != nil {
			return err
		}
		config.Containers = &ids
	}
	return all.save(p.ID, host.SetupConfig(p.ID), config)
}
