package rootless

import (
	"os"
	"time"

	"sbx/internal/backend"
	"sbx/internal/backend/admission"
	"sbx/internal/backend/store"
	"sbx/internal/host/paths"
	"sbx/internal/host/privilege"
	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/model/record"
	"sbx/internal/proto/launch"
	"sbx/internal/proto/wire"
)

// Start checks the plan against the ceilings, as sbxd would, and runs it. The plan is this process's own, and
// the planner has validated it.
func (b *Backend) Start(p *plan.Plan, streams ...*os.File) error {
	admin, who, err := b.ceilings()
	r := record.Record{User: who.Name, UID: b.uid, Backend: backend.Rootless}
	if err == nil {
		r, err = admission.Admit(p, admin, who, r)
	}
	if err == nil {
		err = b.launch(p, r, streams)
	}
	if err != nil {
		store.AuditRefusal(store.Describe(p, r), err.Error())
		return err
	}
	b.store.PruneIfDue(b.uid, time.Now())
	return nil
}

func (b *Backend) launch(p *plan.Plan, r record.Record, streams []*os.File) error {
	if p.NeedsAddressFilter() {
		return fail.AddressFilterMissing()
	}
	if b.cleanUp() >= store.MaxRunning {
		return store.TooMany()
	}
	start, err := b.startMessage(p, r)
	if err != nil {
		return err
	}
	if start.Rootless.Gateway.Program, err = paths.Program("sbx-gateway"); err != nil {
		return err
	}
	supervisor, err := b.spawn(p)
	if err != nil {
		return err
	}
	defer supervisor.Close()
	files, err := b.store.Begin(r)
	defer wire.CloseAll(files)
	if err == nil {
		err = b.store.BeginRules(p)
	}
	if err == nil {
		err = start.Send(supervisor, files, wire.Descriptors(streams))
	}
	if err != nil {
		b.store.Abandon(b.uid, p.ID)
	}
	return err
}

// startMessage gives the injected secrets to the gateway, and the others to the sandbox.
func (b *Backend) startMessage(p *plan.Plan, r record.Record) (*launch.Start, error) {
	start := &launch.Start{
		Sandbox:  launch.NewSandbox(p, privilege.Identity{UID: b.uid, GID: uint32(os.Getgid())}),
		Audit:    store.StartFields(r),
		Rootless: &launch.Rootless{RunDir: b.store.RunDir(p.ID), Socket: b.store.Socket(p.ID)},
	}
	config := b.store.GatewayConfig(p, r.User)
	for _, secret := range p.Secrets {
		value, err := b.valueOf(p.Project, secret)
		switch {
		case err != nil:
			return nil, err
		case secret.As == plan.AsInject:
			config.Keys = append(config.Keys, plan.Key{Secret: secret, Value: value})
		default:
			start.Sandbox.Secrets[secret.Name] = value
		}
	}
	start.Rootless.Gateway = &launch.Gateway{
		Dir: b.store.LiveDir(p.ID), Log: b.store.LogPath(b.uid, p.ID), Config: config,
	}
	return start, nil
}

func (b *Backend) valueOf(project plan.Project, secret plan.Secret) ([]byte, error) {
	if len(secret.Given) > 0 {
		return secret.Given, nil
	}
	value, _, err := b.store.Secret(b.uid, project, secret.Name)
	return value, err
}
