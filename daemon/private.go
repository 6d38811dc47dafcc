package daemon

import (
	"cmp"
	"encoding/base64"

	"github.com/godbus/dbus/v5"

	"sbx/internal/host/account"
	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/proto/busapi"
	"sbx/internal/proto/wire"
	"sbx/policies"
)

// This file has the methods of busapi.Private. Anyone can call them, so they trust their arguments no more than
// the public ones do.

func (a *api) busStartPlan(sender dbus.Sender, message dbus.Message, packed string) *dbus.Error {
	received, release, err := a.bus.Descriptors(&message)
	defer release()
	var p plan.Plan
	return a.private(sender, func(c *caller) error {
		return authorizedStart(c, &p.Project.Name, func(user account.User) error {
			if err := cmp.Or(decodePlan(packed, &p), err); err != nil {
				return err
			}
			c.streams = received
			return a.start(c, user, &p)
		})
	})
}

func decodePlan(packed string, p *plan.Plan) error {
	if len(packed) > base64.StdEncoding.EncodedLen(plan.MaxSize) {
		return fail.New(fail.InvalidPolicy, "the plan is over the limit of %d MiB", plan.MaxSize>>20)
	}
	if err := busapi.Decode(packed, p); err != nil {
		return fail.New(fail.InvalidPolicy, "cannot read the plan: %v", err)
	}
	return nil
}

func (a *api) encoded(sender dbus.Sender, method func(*caller) (any, error)) (packed string, reply *dbus.Error) {
	reply = a.private(sender, func(c *caller) error {
		result, err := method(c)
		if err != nil {
			return err
		}
		data, err := wire.Marshal(result)
		if len(data) > wire.MaxSize { // the bus disconnects a peer that sends too large a message
			return fail.New(fail.Failed, "there are too many records for one list").
				WithHint("list them as their users")
		}
		packed = busapi.Pack(data)
		return err
	})
	return packed, reply
}

// busRecords includes other users' sandboxes only in a measured list, which is the one that a person reads.
func (a *api) busRecords(sender dbus.Sender, all, measured bool) (string, *dbus.Error) {
	return a.encoded(sender, func(c *caller) (any, error) {
		users := []uint32{c.uid}
		if measured || c.uid == 0 {
			users = a.visible(c)
		}
		records, err := a.store.Find(users, all)
		if measured {
			a.store.Measure(records, policies.CurrentDigest())
		}
		return records, err
	})
}

func (a *api) busRecord(sender dbus.Sender, id string) (string, *dbus.Error) {
	return a.encoded(sender, func(c *caller) (any, error) { return a.measured(c, id) })
}

func (a *api) busLog(sender dbus.Sender, id string, offset int64) (string, *dbus.Error) {
	return a.encoded(sender, func(c *caller) (any, error) {
		r, err := a.find(c, id, false)
		if err != nil {
			return nil, err
		}
		return a.store.Log(r, offset)
	})
}

func (a *api) busForget(sender dbus.Sender, key string) *dbus.Error {
	return a.private(sender, func(c *caller) error {
		if err := refuseManaged(key); err != nil {
			return err
		}
		return a.store.Forget(c.uid, key, plan.BackendSystemd)
	})
}
