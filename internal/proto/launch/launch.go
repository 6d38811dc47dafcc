// Package launch is what a backend, the supervisor and PID 1 say to each other.
// It knows nothing of systemd or of how they are connected.
package launch

import (
	"errors"
	"net/netip"
	"os"
	"slices"

	"sbx/internal/host/audit"
	"sbx/internal/host/privilege"
	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/proto/control"
	"sbx/internal/proto/wire"
)

// Streams is the number of standard streams.
const Streams = 3

// The exit statuses of a sandbox whose command gave none, or gave 0 after the time limit.
const (
	StatusTimedOut = 124
	StatusRefused  = 125
	StatusKilled   = 137
)

// Start is the backend's only message to the supervisor. It comes with three files: the control socket's listener,
// the locked record and the listener for updates. For a job, the caller's standard streams follow. The supervisor
// answers with one Result.
//
// If an Update NeedsSources, it comes with a socket to the process that opens them. Its
// answer is a Result too. Sandboxes keep running through an upgrade, so the names of its fields must not change.
type Start struct {
	Sandbox Sandbox
	// Credentials gives, by the name of a secret, the name of the unit's credential that holds its value.
	Credentials map[string]string
	// Audit describes the sandbox to the journal.
	Audit audit.Fields
	// Rootless is nil in a unit.
	Rootless *Rootless
}

// Update is a plan.FileChange or, if it has Network, only that.
type Update struct {
	plan.FileChange
	Network *NetworkChange `cbor:",omitempty"`
}

// NetworkChange is the part of a change to a sandbox's network that needs the mount helper.
type NetworkChange struct {
	Routes  []netip.Prefix
	Sockets []plan.HostSocket
}

// Sandbox is everything that PID 1 builds the sandbox from. The supervisor passes it on with the control
// socket's listener, followed by one detached mount for each Overlay, in the order of plan.SortMounts.
type Sandbox struct {
	Plan     *plan.Plan
	Identity privilege.Identity
	// Routes are the addresses that the policy allows. NewSandbox leaves the rules themselves out of the plan.
	Routes []netip.Prefix
	// Secrets holds the values that are delivered inside, by name.
	Secrets map[string][]byte
}

// NewSandbox leaves out of the plan what only the gateway needs, so that neither an injected key nor the
// certificate authority's key comes near the sandbox.
func NewSandbox(p *plan.Plan, who privilege.Identity) Sandbox {
	trimmed := *p
	trimmed.Authority, trimmed.Request = nil, nil
	trimmed.Secrets = slices.Clone(p.Secrets)
	for i := range trimmed.Secrets {
		trimmed.Secrets[i].Given = nil
	}
	trimmed.Bounds = plan.Bounds{Deny: p.Bounds.Deny}
	trimmed.Network.Allow, trimmed.Network.Deny, trimmed.Network.Quiet, trimmed.Network.HTTP = nil, nil, nil, nil
	trimmed.Network.Git = nil
	return Sandbox{Plan: &trimmed, Identity: who, Routes: p.Network.AllowedRanges(), Secrets: map[string][]byte{}}
}

// Rootless is the work that the supervisor does in place of sbxd and systemd.
type Rootless struct {
	// RunDir and Socket are removed when the sandbox ends.
	RunDir, Socket string
	// Gateway is nil if the sandbox needs none.
	Gateway *Gateway
}

// Gateway says how to run a rootless sandbox's gateway.
type Gateway struct {
	// Program is sbx-gateway, Dir its working directory, and Log the file for its output.
	Program, Dir, Log string
	Config            plan.Gateway
}

// Result says how a start went. Without a Failure, the sandbox is ready.
type Result struct {
	Failure *fail.Error
}

// Send sends the start message and waits for the result. It closes the files, so that only the supervisor
// holds the lock on the record.
func (s *Start) Send(supervisor *wire.Conn, files []*os.File, streams []int) error {
	sendErr := supervisor.SendDescriptors(s, append(wire.Descriptors(files), streams...)...)
	wire.CloseAll(files)
	if sendErr != nil {
		_ = supervisor.CloseWrite() // or it would wait for the message
	}
	// Even if it has exited, the program at the other end may have said why.
	var result Result
	err := supervisor.Receive(&result)
	switch {
	case err == nil && result.Failure == nil:
		return nil
	case errors.Is(sendErr, wire.ErrTooLarge):
		return fail.New(fail.InvalidPolicy, "the plan and its secrets are too large: %v", sendErr)
	case err == nil:
		return result.Failure
	}
	return fail.New(fail.Failed, "sbx-init exited before the sandbox was ready: %v", err).
		WithHint("run `sbxctl doctor`").WithCode(fail.InitDied)
}

// Report goes from PID 1 to the supervisor. One field is set.
type Report struct {
	// Ready or Failure is the first report. Ready is followed by an empty report for each descriptor that PID 1
	// hands over: those of its Root, and then those of its Events.
	Ready   *Ready      `cbor:",omitempty"`
	Failure *fail.Error `cbor:",omitempty"`
	// Running says that a detached command has started.
	Running bool `cbor:",omitempty"`
	// CatchUp asks the supervisor to handle every change to the project so far. Each request has a new number.
	CatchUp uint64 `cbor:",omitempty"`
	// Entered says that a client is about to run another command, or to attach.
	Entered *Entered `cbor:",omitempty"`
	// Ended says that every process inside, except PID 1, is gone.
	Ended *control.Exit `cbor:",omitempty"`
	// Ending says that the sandbox must end, as after a stop or at its time limit. It can come after Ended.
	Ending bool `cbor:",omitempty"`
}

// Entered describes an exec or an attach to the journal.
type Entered struct {
	// UID is the client's, as the sandbox sees it.
	UID uint32
	// Attach is false for an exec, and Program is then the command without its arguments.
	Attach  bool
	Program string
}

// Ready says that the sandbox has been built and checked, and that PID 1 has no capability left.
type Ready struct {
	// Namespaces holds the text of each link in /proc/1/ns, for the record.
	Namespaces map[string]string
	Root       Root
	// Denied holds the paths that a ceiling denies, and the real paths that they lead to.
	Denied []string
	// Files counts the descriptors that follow.
	Files  int
	Events Events
}

// Events says how the supervisor learns of changes to the project's files.
type Events int

// The value is also the number of descriptors that come with it.
const (
	// NoEvents says that the kernel gave no fanotify group.
	NoEvents Events = iota
	// AnonymousEvents comes with a fanotify group that does not say who made a change.
	AnonymousEvents
	// AttributedEvents comes with a group that does, and with a socket. For each message on that socket, PID 1
	// reads the group and answers with the bytes.
	AttributedEvents
)

// EventBuffer is the most that one read of a fanotify group returns.
const EventBuffer = 64 << 10

// Root is the state of a rootfs.Root. It comes with the descriptors of its Covers, and a writable mount of the root.
type Root struct {
	Covers Covers
	// MountID is the root's, and Ours holds those of the mounts in which a missing target may be created.
	MountID uint64
	Ours    map[uint64]bool
}

// Base is a mount from which the targets in it are opened. Mirror says that it shows the host's files at their paths.
type Base struct {
	Target string
	Mirror bool
}

// Covers is the state of a covers.Set. A name in it is that of an entry on the stage.
type Covers struct {
	Kept []Cover
	// Bases holds the mounts whose descriptors are handed over, after the stage's.
	Bases []Base
	// Stash gives the name of each stashed folder, by its path on the host.
	Stash map[string]string
	// Staged counts the names that have been used.
	Staged int
}

// Cover is a mount over an existing file or folder.
type Cover struct {
	Mount plan.Mount
	// Spare names the source, or a copy of it, if that is neither stashed nor empty.
	Spare string
	// Mounted is true once the cover has been made on the file that is at its target.
	Mounted bool
	// Sources holds the device and inode of each file that has been mounted for this cover. They identify its mounts.
	Sources [][2]uint64
	// Device and Inode identify the file that a Pin holds.
	Device, Inode uint64
}

// Instruction goes from the supervisor to PID 1. One field is set.
type Instruction struct {
	// Run lets commands run. For a job it comes with the pipes for its standard streams.
	Run  bool `cbor:",omitempty"`
	Stop bool `cbor:",omitempty"`
	// Abort kills every process at once, because the boundary cannot be kept.
	Abort *fail.Error `cbor:",omitempty"`
	// Flagged is a protected path that the sandbox has changed, for the clients.
	Flagged string `cbor:",omitempty"`
	// Covered is a path that has just been hidden or strictly protected, in a sandbox with containers.
	Covered string `cbor:",omitempty"`
	// CaughtUp answers the Report.CatchUp with this number.
	CaughtUp uint64 `cbor:",omitempty"`
	// HostSocket comes with a new listener, which is to lead to the socket with this path on the host.
	HostSocket string `cbor:",omitempty"`
	// Exit answers Report.Ended with what to tell the clients.
	Exit *control.Exit `cbor:",omitempty"`
}
