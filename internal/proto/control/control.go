// Package control is the protocol of a sandbox's control socket, which PID 1 serves and which cannot be seen from
// inside. It knows nothing of backends.
//
// A client sends one Request. PID 1 answers with Events, and the client of a command may then send Updates.
// Sandboxes keep running through an upgrade, so the names of fields must not change.
package control

import (
	"slices"

	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
)

// Request opens a connection. One field is set.
type Request struct {
	Run *Run `cbor:",omitempty"`
	// Attach asks for the terminal of a detached sandbox. Started comes with a stream to it.
	Attach *Terminal `cbor:",omitempty"`
	// Put comes with a pipe, whose content becomes a new file of this name in /tmp. The answer is Path.
	Put string `cbor:",omitempty"`
	// Stop ends the sandbox. The answer is Exit.
	Stop bool `cbor:",omitempty"`
	// Wait has no answer. The connection closes when the sandbox has ended.
	Wait bool `cbor:",omitempty"`
	// Gateway asks for Sockets, and for the Ports and Secrets that an earlier gateway had. The gateway answers that
	// event and each later one with Synced, and exits when the connection closes.
	Gateway bool `cbor:",omitempty"`
	// Sync and Ports are answered with Ports, and Secrets with Secrets.
	Sync    *Sync `cbor:",omitempty"`
	Ports   bool  `cbor:",omitempty"`
	Secrets bool  `cbor:",omitempty"`
	// Dial asks for a connection to this TCP port on the sandbox's loopback.
	// The answer is Started with the socket, or Failure.
	Dial uint16 `cbor:",omitempty"`
	// Ring says that a question waits for the user. It has no answer.
	Ring bool `cbor:",omitempty"`
}

// Run starts a command. It comes with one pipe for each standard stream that is
// not on the terminal, in order, and then any pipes for descriptors 3 and up.
type Run struct {
	// Main runs the plan's command; the sandbox ends with it, or with this connection.
	Main bool
	// Args and Dir are for another command. Env adds to the plan's.
	Args []string
	Dir  string
	Env  []string
	// Terminal asks for a new terminal. Started comes with its master.
	Terminal *Terminal
	// OnTerminal says which standard streams are that terminal.
	OnTerminal [3]bool
	// WantsFlags asks for events with Flagged, which a client that attaches always gets.
	WantsFlags bool `cbor:",omitempty"`
	// Attributes are for another command. The main one has the plan's.
	Attributes *plan.Attributes `cbor:",omitempty"`
}

// Terminal describes the client's terminal.
type Terminal struct {
	Rows, Columns, Width, Height uint16
	// Modes is nil for the kernel's defaults.
	Modes *Modes `cbor:",omitempty"`
}

// Modes is a termios.
type Modes struct {
	Input, Output, Control, Local uint32
	Characters                    []byte
}

// Event is what PID 1 tells a client. One field is set, except for the gateway.
type Event struct {
	Failure *fail.Error `cbor:",omitempty"`
	Started bool        `cbor:",omitempty"`
	// Stopped says that the command was suspended, as by Ctrl-Z.
	Stopped bool   `cbor:",omitempty"`
	Exit    *Exit  `cbor:",omitempty"`
	Path    string `cbor:",omitempty"`
	// Flagged names protected paths that the sandbox has changed. The sandbox chose the names.
	Flagged []string `cbor:",omitempty"`
	// Asked says that a question waits for the user. It goes to the clients that get Flagged.
	Asked bool `cbor:",omitempty"`
	// ContainersKilled says that a new cover has ended the engine. It goes to the same clients.
	ContainersKilled bool `cbor:",omitempty"`
	// Sockets describes the files that come with it, in order.
	Sockets []Socket `cbor:",omitempty"`
	// Sync numbers a request to the gateway to apply its rules.
	Sync    uint64   `cbor:",omitempty"`
	Ports   *Ports   `cbor:",omitempty"`
	Secrets *Secrets `cbor:",omitempty"`
}

// Exit is how a command or a sandbox ended.
type Exit struct {
	// Status is as a shell gives it: 128+N after signal N, 127 and 126 for a command that did not start.
	Status int
	// Reason is one of the constants below.
	Reason string
	// Failure says why the command did not start.
	Failure *fail.Error
	// Notes are for the user, such as the changes that were held.
	Notes []string
	// Worktree is one more note, which --quiet leaves out: where the run's worktree is, or that it was removed.
	Worktree string `cbor:",omitempty"`
	// Held lists the absolute paths whose changes this run has left held. It may be cut short.
	Held []string `cbor:",omitempty"`
	// Changed sums up what changed in the writable folders, if anything did.
	Changed string `cbor:",omitempty"`
	// UsedGateway says that the log may hold decisions.
	UsedGateway bool
}

// AllNotes returns Notes and Worktree.
func (e *Exit) AllNotes() []string {
	if e.Worktree == "" {
		return e.Notes
	}
	return append(slices.Clone(e.Notes), e.Worktree)
}

// Why a sandbox ended.
const (
	ReasonExit       = "exit"    // its command ended
	ReasonStopped    = "stopped" // by sbxctl stop or systemd
	ReasonHangup     = "hangup"  // its client disconnected
	ReasonMemory     = "memory"
	ReasonRuntime    = "runtime"
	ReasonIncomplete = "incomplete" // its command succeeded, but some of its input or output was lost
	ReasonKilled     = "killed"     // PID 1 or the supervisor was killed, or the host went down
	ReasonFailed     = "failed"     // its command did not start, or its boundary could not be kept
)

// Update is what a client tells PID 1 after its Request.
type Update struct {
	// Signal goes to the command's process group.
	Signal int       `cbor:",omitempty"`
	Resize *Terminal `cbor:",omitempty"`
	// Synced answers the Event.Sync with this number, and comes with all that the gateway publishes.
	Synced    uint64      `cbor:",omitempty"`
	Published []Published `cbor:",omitempty"`
}

// SocketKind says what the gateway is to do with a file from the sandbox.
type SocketKind string

// The files that a gateway gets. PID 1 keeps copies, so they survive a restart of the gateway.
const (
	// DNSDatagram and DNSStream are the resolver's UDP socket and TCP listener.
	DNSDatagram SocketKind = "dns-udp"
	DNSStream   SocketKind = "dns-tcp"
	// Outbound is a TCP listener. The local address of each connection is where the program meant to go.
	Outbound SocketKind = "outbound"
	// HostPort is a TCP listener that leads to Port on the host's loopback.
	HostPort SocketKind = "host-port"
	// HostSocket is a unix listener that leads to Path on the host.
	HostSocket SocketKind = "host-socket"
	// Refusals is a netlink socket that receives the reset for each refused connection to localhost.
	Refusals SocketKind = "refusals"
	// Memory is a file in memory, empty at first, in which a gateway leaves the address pool for the next.
	Memory SocketKind = "memory"
)

// Socket describes one file for the gateway.
type Socket struct {
	Kind SocketKind
	Port uint16
	Path string
}
