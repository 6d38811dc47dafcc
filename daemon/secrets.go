package daemon

import (
	"github.com/godbus/dbus/v5"

	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
)

// This file has the methods of busapi.Private for users' secrets. No method returns a value.

func (a *api) busSetSecret(sender dbus.Sender, key, name string, value []byte) *dbus.Error {
	return a.private(sender, func(c *caller) error {
		if _, err := c.authorize(); err != nil {
			return err
		}
		if err := refuseManaged(key); err != nil {
			return err
		}
		return a.vault.set(c.uid, key, name, value)
	})
}

func (a *api) busRemoveSecret(sender dbus.Sender, key, name string) *dbus.Error {
	return a.private(sender, func(c *caller) error { return a.removeSecret(c.uid, key, name) })
}

func (all *sandboxes) removeSecret(uid uint32, key, name string) error {
	if err := refuseManaged(key); err != nil {
		return err
	}
	return all.store.RemoveSecret(uid, key, name)
}

// refuseManaged keeps the stored managed secrets equal to those in memory.
func refuseManaged(key string) error {
	if key == plan.ManagedKey {
		return fail.New(fail.InvalidPolicy, "%q is not a project's key", key).
			WithHint("for a managed secret, give --managed and the name")
	}
	return nil
}

// busRenewSecret needs no authorization, because it only makes the caller's sandboxes follow what the caller stored.
func (a *api) busRenewSecret(sender dbus.Sender, key, name string) (string, *dbus.Error) {
	return a.encoded(sender, func(c *caller) (any, error) { return a.store.RenewSecret(c.uid, key, name, decrypt) })
}

// busSecrets tells anyone the names of the managed secrets, since the administrator's policy has them too.
func (a *api) busSecrets(sender dbus.Sender, key string) (own, defaults []string, reply *dbus.Error) {
	reply = a.private(sender, func(c *caller) (err error) {
		if key == plan.ManagedKey {
			own = a.managed.names()
			return nil
		}
		own, defaults, err = a.store.Secrets(c.uid, key)
		return err
	})
	return own, defaults, reply
}

func (a *api) busSecretsOf(sender dbus.Sender, uid uint32) (string, *dbus.Error) {
	return a.encoded(sender, func(c *caller) (any, error) {
		if err := c.requireRoot("list another user's secrets"); err != nil {
			return nil, err
		}
		return a.store.AllSecrets(uid)
	})
}

// busRemoveSecretOf also updates the user's running sandboxes.
func (a *api) busRemoveSecretOf(sender dbus.Sender, uid uint32, key, name string) (string, *dbus.Error) {
	return a.encoded(sender, func(c *caller) (any, error) {
		if err := c.requireRoot("remove another user's secret"); err != nil {
			return nil, err
		}
		removal := a.removeSecret(uid, key, name)
		if removal != nil && !fail.Is(removal, fail.NotFound) {
			return nil, removal
		}
		renewals, err := a.store.RenewSecret(uid, key, name, decrypt)
		if err != nil {
			return nil, err
		}
		return renewals, removal
	})
}

func (c *caller) requireRoot(action string) error {
	if c.uid != 0 {
		return fail.New(fail.Denied, "only root can %s", action).WithHint("run the command with sudo")
	}
	return nil
}
