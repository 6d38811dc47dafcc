package daemon

import (
	"errors"
	"net"
	"os"
	"path/filepath"
	"slices"
	"time"

	"sbx/internal/backend"
	"sbx/internal/backend/admission"
	"sbx/internal/backend/store"
	"sbx/internal/host/account"
	"sbx/internal/host/audit"
	"sbx/internal/host/paths"
	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/model/record"
	"sbx/internal/proto/launch"
	"sbx/internal/proto/wire"
	"sbx/policies"
	"sbx/unitgen"
)

const (
	// startPatience bounds a start, which a stuck file system of the caller's could hold for ever.
	startPatience = 2 * time.Minute
	// gatewayDelay spares a short command without traffic a second unit.
	gatewayDelay = 100 * time.Millisecond
	unitPoll     = 250 * time.Millisecond
)

// start runs a plan that nobody has checked.
func (all *sandboxes) start(c *caller, user account.User, p *plan.Plan) error {
	if err := p.Validate(); err != nil {
		return fail.New(fail.InvalidPolicy, "the plan is not well formed: %v", err)
	}
	if !slices.Contains(c.groups, p.GID) {
		return fail.New(fail.Denied, "you are not in the group %d", p.GID)
	}
	s := &sandbox{record: record.Record{User: user.Name, UID: c.uid, Backend: backend.Systemd, Unit: unitgen.Name(p.ID)}}
	s.reloadedBefore = all.reloaded.Load()
	admin, err := policies.LoadAdmin(paths.AdminPolicy)
	if err != nil {
		return err
	}
	if s.record, err = admission.Admit(p, admin, subject(user, c.groups), s.record); err != nil {
		return err
	}
	if err := all.reserve(s); err != nil {
		return err
	}
	keeper, err := all.launch(s, p, c)
	if err != nil {
		_ = all.systemd.stop(s.record.Unit)
		all.store.Abandon(c.uid, p.ID)
		go all.releaseWhenGone(s)
		return err
	}
	audit.Start(store.StartFields(s.record))
	all.signals.emit(c.uid, "Started", p.ID, s.record.Project)
	go all.follow(s, keeper)
	return nil
}

// releaseWhenGone keeps the id of a failed start until its units have gone, since they name paths that the id's next holder would own.
func (all *sandboxes) releaseWhenGone(s *sandbox) {
	for !all.systemd.gone(s.record.Unit) || !all.systemd.gone(unitgen.GatewayName(s.record.ID)) {
		time.Sleep(unitPoll)
	}
	all.release(s)
}

func (all *sandboxes) launch(s *sandbox, p *plan.Plan, c *caller) (*wire.Conn, error) {
	who := plan.Identity{UID: c.uid, GID: p.GID, Groups: c.groups}
	files, err := all.store.Begin(s.record)
	if err != nil {
		return nil, err
	}
	defer wire.CloseAll(files)
	host := unitgen.Host{UID: who.UID, Programs: all.programs, Store: all.store, Keys: map[string]string{}}
	var handover launch.Handover
	if handover.Credentials, err = all.lay(p, host); err != nil {
		return nil, err
	}
	boot, err := net.ListenUnix("unix", &net.UnixAddr{Name: filepath.Join(all.store.RunDir(p.ID), launch.BootSocket)})
	if err != nil {
		return nil, err
	}
	defer boot.Close()
	if err := all.systemd.start(unitgen.Sandbox(p, host), cancelStops); err != nil {
		return nil, err
	}
	if err := c.verdict(); err != nil {
		return nil, err
	}
	if err := errors.Join(all.store.BeginRules(p), all.saveOrders(p, who, host)); err != nil {
		return nil, err
	}
	if err := all.joinReloads(s); err != nil {
		return nil, err
	}
	if all.habits.expectsGateway(s.record) {
		go func() { _ = all.startGateway(s) }() // if this fails, the keeper's request tries again
	}
	deadline := time.Now().Add(startPatience)
	keeper, err := all.accept(boot, s.record.Unit, deadline)
	if err != nil {
		return nil, err
	}
	_ = keeper.SetDeadline(deadline)
	if err = launch.NewStart(p, who, gatewayDelay).Send(keeper); err == nil {
		err = handover.Send(keeper, files)
	}
	if err == nil {
		err = launch.Await(keeper, func() error { return all.startGateway(s) })
	}
	if err != nil {
		keeper.Close()
		return nil, err
	}
	return keeper, keeper.SetDeadline(time.Time{})
}

// lay puts down the credentials that the units name, and says which are the keeper's.
func (all *sandboxes) lay(p *plan.Plan, host unitgen.Host) (map[string]string, error) {
	delivered := map[string]string{}
	for i, secret := range p.Secrets {
		encrypted, key, err := all.vault.fetch(host.UID, p.Project, secret.Name)
		if err != nil {
			return nil, err
		}
		host.Keys[secret.Name] = key
		// A copy, so that a gateway can start again after the secret has changed.
		credential := host.Credential(p, i)
		if err := os.WriteFile(credential.Path, encrypted, 0o600); err != nil {
			return nil, err
		}
		if secret.As != plan.AsInject {
			delivered[secret.Name] = credential.Name
		}
	}
	return delivered, nil
}

// accept waits for the keeper. Only root can reach the socket's folder.
func (all *sandboxes) accept(boot *net.UnixListener, unit string, deadline time.Time) (*wire.Conn, error) {
	for time.Now().Before(deadline) {
		_ = boot.SetDeadline(time.Now().Add(unitPoll))
		conn, err := boot.AcceptUnix()
		if err == nil {
			return &wire.Conn{UnixConn: conn}, nil
		}
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return nil, err
		}
		if all.systemd.gone(unit) {
			break
		}
	}
	return nil, fail.New(fail.Failed, "systemd could not set up %s", unit).
		WithHint("`sudo journalctl -u %s` says why", unit)
}
