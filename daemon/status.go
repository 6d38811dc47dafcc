package daemon

import (
	"github.com/godbus/dbus/v5"

	"sbx/internal/backend"
	"sbx/internal/model/fail"
	"sbx/internal/model/record"
	"sbx/internal/proto/busapi"
	"sbx/policies"
)

// This file has the private methods behind `sbxctl status`.

func (a *api) busStatus(sender dbus.Sender) (string, *dbus.Error) {
	return a.encoded(sender, func(c *caller) (any, error) {
		behind, err := a.store.Behind(policies.CurrentDigest())
		return record.Status{Behind: behind, LastVerify: a.store.LastVerify(c.uid)}, err
	})
}

// busVerified takes the caller's word for the result, but not for who they are.
func (a *api) busVerified(sender dbus.Sender, packed string) *dbus.Error {
	const maxSize = 4096
	return a.private(sender, func(c *caller) error {
		user, err := c.authorize()
		if err != nil {
			return err
		}
		var v record.Verification
		if len(packed) > maxSize || busapi.Decode(packed, &v) != nil {
			return fail.New(fail.Failed, "cannot read the result")
		}
		v.User, v.UID, v.AdminDigest = user.Name, c.uid, policies.CurrentDigest()
		return a.store.Verified(v, backend.Systemd)
	})
}
