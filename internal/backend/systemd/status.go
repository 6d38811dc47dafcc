package systemd

import (
	"sbx/internal/model/record"
	"sbx/internal/proto/busapi"
	"sbx/internal/proto/wire"
)

// Verified has sbxd log and keep the result.
func (c *Client) Verified(v record.Verification) error {
	data, err := wire.Marshal(v)
	if err != nil {
		return err
	}
	return c.call(busapi.Private+".Verified", []any{busapi.Pack(data)})
}

// Status asks sbxd.
func (c *Client) Status() (record.Status, error) { return decoded[record.Status](c, ".Status") }
