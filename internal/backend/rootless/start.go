package rootless

import (
	"cmp"
	"errors"
	"os"
	"time"

	"sbx/internal/backend"
	"sbx/internal/backend/admission"
	"sbx/internal/backend/store"
	"sbx/internal/host/audit"
	"sbx/internal/host/paths"
	"sbx/internal/model/plan"
	"sbx/internal/model/record"
	"sbx/internal/proto/launch"
	"sbx/internal/proto/wire"
)

// gatewayDelay is short, since here a gateway costs only a process.
const gatewayDelay = 5 * time.Millisecond

// Start holds the plan to the ceilings, as sbxd would, and starts its keeper. The plan is this process's own, and the planner has checked its form.
func (b *Backend) Start(p *plan.Plan) error { return b.StartIf(p, func() error { return nil }) }

// StartIf calls confirm while PID 1 mounts. If that returns plan.ErrStale, nothing runs and no record stays.
func (b *Backend) StartIf(p *plan.Plan, confirm func() error) error {
	admin, who, err := b.ceilings()
	r := record.Record{User: who.Name, UID: b.uid, Backend: backend.Rootless}
	if err == nil {
		r, err = admission.Admit(p, admin, who, r)
	}
	if err == nil {
		err = b.launch(p, r, confirm)
	}
	if err == nil {
		b.store.Prune(b.uid, time.Now())
	} else if err = cmp.Or(confirm(), err); !errors.Is(err, plan.ErrStale) {
		store.AuditRefusal(audit.Refused, store.Describe(p, r), err.Error())
	}
	return err
}

func (b *Backend) launch(p *plan.Plan, r record.Record, confirm func() error) error {
	if err := b.checkRoom(); err != nil {
		return err
	}
	keeper, err := b.keeper(p)
	if err != nil {
		return err
	}
	defer keeper.Close()
	if err := launch.NewStart(p, plan.Identity{UID: b.uid, GID: uint32(os.Getgid())}, gatewayDelay).Send(keeper); err != nil {
		return err
	}
	if err = b.handOver(keeper, p, r); err == nil {
		err = confirm()
	}
	if err == nil {
		err = launch.Await(keeper, func() error { return nil })
	} else {
		launch.Withdraw(keeper)
	}
	if err != nil {
		b.store.Abandon(b.uid, p.ID)
	}
	return err
}

func (b *Backend) handOver(keeper *wire.Conn, p *plan.Plan, r record.Record) error {
	handover, err := b.orders(p, r)
	if err != nil {
		return err
	}
	files, err := b.store.Begin(r)
	if err == nil {
		err = b.store.BeginRules(p) // before the keeper learns of the folder, which it removes if it fails
	}
	if err != nil {
		wire.CloseAll(files)
		return err
	}
	return handover.Send(keeper, files)
}

// checkRoom reads the records only when there are few, or when the folders alone suggest that the limit is reached.
func (b *Backend) checkRoom() error {
	const few = 8
	ids, _ := b.store.RunIDs()
	if (len(ids) <= few || len(ids) >= store.MaxRunning) && b.sweep(ids) >= store.MaxRunning {
		return store.TooMany()
	}
	return nil
}

func (b *Backend) orders(p *plan.Plan, r record.Record) (*launch.Handover, error) {
	program, err := paths.Program("sbx-gateway")
	if err != nil && p.Network.NeedsGateway() {
		return nil, err
	}
	gateway := &plan.Gateway{ID: p.ID, Project: p.Project.Name, Control: b.store.Socket(p.ID), Authority: p.Authority}
	handover := &launch.Handover{Secrets: launch.Secrets{}}
	handover.Rootless = &launch.Rootless{
		RunDir: b.store.RunDir(p.ID), Socket: b.store.Socket(p.ID), Dir: b.store.LiveDir(p.ID),
		Gateway: gateway, Program: program, Log: b.store.LogPath(b.uid, p.ID), Audit: store.StartFields(r),
	}
	for _, secret := range p.Secrets {
		value, _, err := b.store.Secret(b.uid, p.Project, secret.Name)
		switch {
		case err != nil:
			return nil, err
		case secret.As == plan.AsInject:
			gateway.Keys = append(gateway.Keys, plan.Key{Secret: secret, Value: value})
		default:
			handover.Secrets[secret.Name] = value
		}
	}
	return handover, nil
}
