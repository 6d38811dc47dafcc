package systemd

import "sbx/internal/model/record"

// This file has the calls that sbxd accepts only from root.

// SetManaged stores a managed secret's value, and gives it to the running sandboxes' gateways.
func (c *Client) SetManaged(name string, value []byte) (record.ManagedChange, error) {
	return decoded[record.ManagedChange](c, ".SetManaged", name, value)
}

// RemoveManaged removes a managed secret's value, from the running sandboxes' gateways too.
func (c *Client) RemoveManaged(name string) (record.ManagedChange, error) {
	return decoded[record.ManagedChange](c, ".RemoveManaged", name)
}

// SecretsOf lists what a user has stored.
func (c *Client) SecretsOf(uid uint32) ([]record.StoredSecret, error) {
	return decoded[[]record.StoredSecret](c, ".SecretsOf", uid)
}

// RemoveSecretOf removes a user's secret, and brings their running sandboxes in line.
func (c *Client) RemoveSecretOf(uid uint32, key, name string) ([]record.Renewal, error) {
	return decoded[[]record.Renewal](c, ".RemoveSecretOf", uid, key, name)
}
