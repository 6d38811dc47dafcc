// Package systemd is the systemd backend as sbxctl sees it: calls to sbxd.
package systemd

import (
	"os"
	"sync"

	"github.com/godbus/dbus/v5"

	"sbx/internal/backend"
	"sbx/internal/backend/store"
	"sbx/internal/host/paths"
	"sbx/internal/model/plan"
	"sbx/internal/model/record"
	"sbx/internal/proto/busapi"
	"sbx/internal/proto/wire"
)

// Client connects at its first call, and again if the connection has gone.
type Client struct {
	mutex sync.Mutex
	conn  *busapi.Conn
}

var _ backend.Backend = (*Client)(nil)

// New returns the systemd backend.
func New() *Client { return &Client{} }

// Installed reports whether this host has sbxd, and runs the systemd that it needs.
func Installed() bool {
	_, err := os.Stat(paths.BusService)
	_, booted := os.Stat("/run/systemd/system")
	return err == nil && booted == nil
}

func (c *Client) connect() (*busapi.Conn, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.conn == nil || !c.conn.Connected() {
		conn, err := busapi.Connect()
		if err != nil {
			return nil, busapi.Unreachable(err)
		}
		c.conn = conn
	}
	return c.conn, nil
}

// Release closes the connection, because the bus limits how many each user may have.
func (c *Client) Release() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.conn != nil {
		c.conn.Close()
	}
}

func (c *Client) call(method string, args []any, results ...any) error {
	conn, err := c.connect()
	if err != nil {
		return err
	}
	reply := conn.Object(busapi.Name, busapi.Path).Call(method, dbus.FlagAllowInteractiveAuthorization, args...)
	return busapi.FromBus(reply.Store(results...))
}

func decoded[T any](c *Client, method string, args ...any) (result T, err error) {
	var packed string
	if err = c.call(busapi.Private+method, args, &packed); err == nil {
		err = busapi.Decode(packed, &result)
	}
	return result, err
}

// Name implements backend.Backend, as do the methods below.
func (c *Client) Name() string { return backend.Systemd }

// Start hands the plan to sbxd.
func (c *Client) Start(p *plan.Plan, streams ...*os.File) error {
	return c.sendPlan("StartPlan", p, streams)
}

// Update hands a running sandbox's new plan to sbxd.
func (c *Client) Update(p *plan.Plan) error { return c.sendPlan("UpdatePlan", p, nil) }

// Plan returns a running sandbox's current plan.
func (c *Client) Plan(id string) (*plan.Plan, error) { return decoded[*plan.Plan](c, ".Plan", id) }

func (c *Client) sendPlan(method string, p *plan.Plan, files []*os.File) error {
	if err := checkPrivateTmp(p); err != nil {
		return err
	}
	data, err := wire.Marshal(p)
	if err != nil {
		return err
	}
	conn, err := c.connect()
	if err != nil {
		return err
	}
	return busapi.FromBus(conn.CallWith(method, busapi.Pack(data), wire.Descriptors(files)))
}

// Dial needs no daemon.
func (c *Client) Dial(id string) (*wire.Conn, error) {
	return store.Store{Run: paths.SystemRun}.Dial(id)
}

// Stop ends a sandbox.
func (c *Client) Stop(id string) error { return c.call(busapi.Name+".Stop", []any{id}) }

// List returns records with their figures.
func (c *Client) List(all bool) ([]record.Record, error) {
	return decoded[[]record.Record](c, ".Records", all, true)
}

// Find returns records without their figures.
func (c *Client) Find(all bool) ([]record.Record, error) {
	return decoded[[]record.Record](c, ".Records", all, false)
}

// Get returns one record.
func (c *Client) Get(id string) (record.Record, error) {
	return decoded[record.Record](c, ".Record", id)
}

// Log returns a log from the offset on.
func (c *Client) Log(id string, offset int64) ([]byte, error) {
	return decoded[[]byte](c, ".Log", id, offset)
}

// Allow widens a running sandbox's allowlist.
func (c *Client) Allow(id string, hosts []string) error {
	return c.call(busapi.Name+".Allow", []any{id, hosts})
}

// Answer replies to a question.
func (c *Client) Answer(id, question string, answer plan.Answer) error {
	return c.call(busapi.Name+".Answer", []any{id, question, string(answer)})
}

// SetSecret has sbxd encrypt and store a value.
func (c *Client) SetSecret(key, name string, value []byte) error {
	if err := store.CheckSecret(key, name, value); err != nil {
		return err
	}
	return c.call(busapi.Private+".SetSecret", []any{key, name, value})
}

// RemoveSecret removes a value.
func (c *Client) RemoveSecret(key, name string) error {
	return c.call(busapi.Private+".RemoveSecret", []any{key, name})
}

// RenewSecret changes the running sandboxes' injected keys.
func (c *Client) RenewSecret(key, name string) ([]record.Renewal, error) {
	return decoded[[]record.Renewal](c, ".RenewSecret", key, name)
}

// Secrets lists stored names.
func (c *Client) Secrets(key string) (own, defaults []string, err error) {
	err = c.call(busapi.Private+".Secrets", []any{key}, &own, &defaults)
	return own, defaults, err
}

// Forget removes a project's secrets and records.
func (c *Client) Forget(key string) error { return c.call(busapi.Private+".Forget", []any{key}) }
