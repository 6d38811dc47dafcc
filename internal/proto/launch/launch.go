// Package launch is what a backend, the keeper and PID 1 say to each other.
// It knows nothing of systemd or of how they are connected.
package launch

import (
	"io"
	"net/netip"
	"os"
	"time"

	"sbx/internal/host/audit"
	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/proto/control"
	"sbx/internal/proto/wire"
)

// The roles of sbx-init, which are its one argument.
const (
	// RoleUnit is the keeper in a unit. It fetches Start from BootSocket, in its working directory.
	RoleUnit = "unit"
	// RoleRootless is the keeper that sbxctl starts. This role and the others have a socket as standard input.
	RoleRootless = "rootless"
	// RoleInside is PID 1.
	RoleInside = "inside"
	// RoleLayers mounts overlays in a user namespace, hands them over and exits.
	RoleLayers = "layers"
)

// BootSocket is the name of sbxd's socket for one keeper.
const BootSocket = "boot"

// Start is the backend's first message to the keeper, and all that the boundary is built from.
// The keeper passes it on to PID 1, with one detached mount for each Overlay, in the plan's order.
type Start struct {
	Plan     *plan.Plan
	Identity plan.Identity
	// Routes and Denied stand in for the plan's rules about hosts, which NewStart leaves out.
	Routes, Denied []netip.Prefix
	// GatewayDelay is how long a command may run without traffic before the gateway starts anyway.
	GatewayDelay time.Duration
}

// Handover follows Start, so that a backend can make it while PID 1 mounts. It comes with
// the control socket's listener and the locked record. PID 1 gets only Secrets and the listener.
type Handover struct {
	Secrets Secrets
	// Credentials names, for further secrets, their files in $CREDENTIALS_DIRECTORY.
	Credentials map[string]string
	// Rootless is nil in a unit.
	Rootless *Rootless
}

// Secrets holds the values that are delivered inside, by name.
type Secrets map[string][]byte

// NewStart leaves out of the plan what only the gateway needs, so that the
// authority's key never comes near the sandbox and a long allowlist costs nothing.
func NewStart(p *plan.Plan, who plan.Identity, gatewayDelay time.Duration) *Start {
	lean := *p
	lean.Authority, lean.Bounds = nil, plan.Bounds{Deny: p.Bounds.Deny}
	lean.Network.Allow, lean.Network.Deny, lean.Network.Quiet, lean.Network.HTTP = nil, nil, nil, nil
	return &Start{Plan: &lean, Identity: who, GatewayDelay: gatewayDelay, Routes: p.Network.AllowedRanges(), Denied: p.DeniedRanges()}
}

// Rootless is the work that falls to the keeper when there is no daemon.
type Rootless struct {
	// RunDir and Socket are to go when the sandbox ends.
	RunDir, Socket string
	// Dir is the gateway's working directory.
	Dir     string
	Gateway *plan.Gateway
	// Program is sbx-gateway, and Log the file for its output.
	Program, Log string
	Audit        audit.Fields
}

// Report goes outwards: from PID 1 to the keeper, and from there to the backend.
type Report struct {
	Ready   bool        `cbor:",omitempty"`
	Failure *fail.Error `cbor:",omitempty"`
	// Running says that a detached command has started.
	Running bool `cbor:",omitempty"`
	// WantGateway may come before Ready.
	WantGateway bool `cbor:",omitempty"`
	// Mounted answers Order.Mount, with Failure if it failed.
	Mounted bool `cbor:",omitempty"`
	// Ended says that every process inside is gone.
	Ended *control.Exit `cbor:",omitempty"`
}

// Order goes from the keeper to PID 1. One field is set. Go is also the backend's third and last message.
type Order struct {
	// Go lets commands run.
	Go   bool `cbor:",omitempty"`
	Stop bool `cbor:",omitempty"`
	// Mount is one more mount to keep: a Mask, a Pin, or one whose Source is a held copy.
	Mount *plan.Mount `cbor:",omitempty"`
	// Ended answers Report.Ended with what to tell the clients.
	Ended *control.Exit `cbor:",omitempty"`
}

// StatusRefused and StatusKilled are the exit statuses of a sandbox whose command gave none.
const (
	StatusRefused = 125
	StatusKilled  = 137
)

// Send begins a start.
func (s *Start) Send(keeper *wire.Conn) error {
	if err := keeper.Send(s); err != nil {
		return lost(err)
	}
	return nil
}

// Send closes the files, so that the lock on the record is the keeper's alone.
func (h *Handover) Send(keeper *wire.Conn, files []*os.File) error {
	defer wire.CloseAll(files)
	if err := keeper.Send(h, files...); err != nil {
		return lost(err)
	}
	return nil
}

// Await lets the start go on, and waits until the sandbox stands. It calls wantGateway if the keeper asks.
func Await(keeper *wire.Conn, wantGateway func() error) error {
	_ = keeper.Send(Order{Go: true}) // a keeper that has gone may have said why
	for {
		var report Report
		switch err := keeper.Receive(&report); {
		case err != nil:
			return lost(err)
		case report.Failure != nil:
			return report.Failure
		case report.Ready:
			return nil
		case report.WantGateway:
			if err := wantGateway(); err != nil {
				return err
			}
		}
	}
}

// Withdraw stands in for Await. Nothing has run, and it returns when the keeper has gone.
func Withdraw(keeper *wire.Conn) {
	_ = keeper.CloseWrite()
	_, _ = io.Copy(io.Discard, keeper)
}

func lost(err error) error {
	return fail.New(fail.Failed, "sbx-init ended before the sandbox stood: %v", err).WithHint("run `sbxctl doctor`")
}
