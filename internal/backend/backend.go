// Package backend is the interface that sbxctl uses for both the systemd and the rootless backend.
package backend

import (
	"os"

	"sbx/internal/model/plan"
	"sbx/internal/model/record"
	"sbx/internal/proto/wire"
)

// The backends' names.
const (
	Systemd  = plan.BackendSystemd
	Rootless = plan.BackendRootless
)

// Backend runs sandboxes and keeps their secrets and records.
// Its methods take full ids, not prefixes, and return the errors of package fail.
type Backend interface {
	Name() string

	// Start returns once the sandbox has been built and checked. Unless the plan
	// says Detach, the sandbox then waits a few seconds for its client.
	// A detached command that is given the three standard streams gets pipes to them in place of a terminal.
	Start(p *plan.Plan, streams ...*os.File) error
	// Dial connects to the control socket of a running sandbox.
	Dial(id string) (*wire.Conn, error)
	// Stop returns once the sandbox has ended.
	Stop(id string) error

	// List returns the running sandboxes, or all that have a record, oldest first.
	List(all bool) ([]record.Record, error)
	// Find is List without the figures that take time to work out: memory, CPU, denials and Outdated.
	Find(all bool) ([]record.Record, error)
	Get(id string) (record.Record, error)
	// Log returns the log from offset on, for record.ParseLog.
	Log(id string, offset int64) ([]byte, error)

	// Plan returns the current plan of one of the caller's running sandboxes, as plan.Plan.Kept leaves it.
	Plan(id string) (*plan.Plan, error)
	// Update checks a plan that was made from the current one as Start would, and returns once it is in effect.
	// If the sandbox has changed in between, the failure has the code fail.Stale.
	Update(p *plan.Plan) error
	// Allow adds names to a running sandbox's allowlist, if the ceilings let it.
	Allow(id string, hosts []string) error
	Answer(id, question string, answer plan.Answer) error

	// The key is a project's, or plan.DefaultKey.
	SetSecret(key, name string, value []byte) error
	RemoveSecret(key, name string) error
	// RenewSecret makes the running sandboxes follow a secret that has been set or removed.
	RenewSecret(key, name string) ([]record.Renewal, error)
	// Secrets lists the names that are stored for the key, and the default ones.
	Secrets(key string) (own, defaults []string, err error)

	// Forget removes a project's secrets and records. It refuses while the project runs.
	Forget(key string) error

	// Verified logs the result of `sbxctl verify`, and keeps it for Status.
	Verified(v record.Verification) error
	Status() (record.Status, error)
}
