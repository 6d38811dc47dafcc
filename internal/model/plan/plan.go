// Package plan is the plain data that says what one sandbox gets.
//
// The planner fills it in as the user, and a backend carries it out. It knows
// nothing of HCL or systemd, and nothing in it is trusted: see Validate.
// Strings hold raw bytes, which need not be UTF-8.
package plan

import (
	"crypto/rand"
	"encoding/hex"
	"strconv"
	"time"
)

// Plan is everything that a backend needs to start one sandbox.
type Plan struct {
	ID      string   `json:"id"`
	Project Project  `json:"project"`
	Command Command  `json:"command"`
	Mounts  []Mount  `json:"mounts"`
	Network Network  `json:"network"`
	Secrets []Secret `json:"secrets"`
	Limits  Limits   `json:"limits"`
	Guard   Guard    `json:"guard"`

	// Managed lists the managed secrets that the sandbox has a placeholder for. The backend goes by Bounds instead.
	Managed []Secret `cbor:"managed,omitempty" json:"managed,omitempty"`

	// Home is the user's home. The project's own home appears at this path.
	Home string `json:"home"`
	// GID is the caller's primary group, which the bus does not distinguish from their other groups.
	GID uint32 `json:"gid"`
	// Nested permits user namespaces inside.
	Nested bool `json:"nested"`
	// Containers gives the sandbox a Docker engine, with the caller's subordinate ids. It needs Nested.
	Containers bool `cbor:"containers,omitempty" json:"containers"`
	// Detach runs Command at once, on a terminal of the sandbox's own. Otherwise
	// it waits for the client that brings its standard streams.
	Detach bool `json:"detach"`
	// Review says that every write goes to a layer.
	Review bool `json:"review"`
	// Snapshot says that the writable folders are recorded at the start and the end, so that the run can be undone.
	Snapshot bool `json:"snapshot"`
	// Digest identifies the effective policy.
	Digest string `json:"digest"`

	// Trial is what the ceilings with enforce = false would do. It is only logged.
	Trial []Prediction `cbor:"trial,omitempty" json:"-"`
	// Worktree is set for a start with --worktree.
	Worktree *Worktree `cbor:"worktree,omitempty" json:"-"`

	// Request is what the planner needs to plan the sandbox again. A backend keeps it, and does not read it.
	Request []byte `cbor:"request,omitempty" json:"-"`
	// Revision counts the updates of a running sandbox. An update names the revision that it was made from.
	Revision uint64 `cbor:"revision,omitempty" json:"-"`

	// Surroundings is for the warnings that come with a request.
	Surroundings Surroundings `cbor:"surroundings" json:"-"`
	// Authority signs the gateway's certificates, if it opens TLS for any host.
	Authority *Authority `cbor:"authority" json:"-"`
	// Bounds is set by the backend from the ceilings, whatever the client sent.
	Bounds Bounds `cbor:"bounds" json:"-"`
	// Caller is set by sbxd, whatever the client sent. A rootless sandbox inherits the caller's limits instead.
	Caller *CallerLimits `cbor:"caller,omitempty" json:"-"`
}

// The names of the backends that carry out a plan.
const (
	BackendSystemd  = "systemd"
	BackendRootless = "rootless"
)

// Project names what the sandbox is for.
type Project struct {
	Name string `json:"name"`
	// Key names the project's home and secrets. It is a safe file name: see ValidKey.
	Key string `json:"key"`
	// Dir is where the sandbox works. If that is not the project's own directory, Main is.
	Dir  string `json:"dir"`
	Main string `cbor:"main,omitempty" json:"-"`
}

// Command is the sandbox's first program. Later ones get the same Env, and by default the same Umask.
// An argument or a variable may be as long as the kernel allows.
type Command struct {
	// Args[0] is looked up inside, on the PATH of Env.
	Args []string `json:"args" maxlen:"131072"`
	// Label is the command as the user typed it, for the record.
	Label string `json:"label" maxlen:"8388608"`
	// Env holds NAME=VALUE, placeholders included. PID 1 adds the other secrets.
	Env   []string `json:"env" maxlen:"131072"`
	Dir   string   `json:"dir"`
	Umask uint32   `json:"umask"`
	// Attributes are those of the caller's shell, if there is one.
	Attributes *Attributes `cbor:"attributes,omitempty" json:"-"`
}

// Limits restricts the resources of a sandbox. Zero means no limit.
type Limits struct {
	Memory  uint64        `json:"memory"`
	CPUs    float64       `json:"cpus"`
	Tasks   uint64        `json:"tasks"`
	Runtime time.Duration `json:"runtime"`
}

// Bounds is the part of the administrator's policy that is enforced while a sandbox runs.
type Bounds struct {
	// Deny lists paths that are never visible. PID 1 resolves each, refuses
	// a source at or below one, and masks one that lies below a source.
	Deny []string
	// Network must all agree before the gateway makes a connection.
	Network []NetworkBound
	// Ceilings lets the gateway refuse a request at once. ceiling.Unpack reads it.
	Ceilings []byte `cbor:",omitempty"`
	// Managed lists the managed secrets that the user may use.
	Managed []Secret `cbor:",omitempty"`
	// Proxy is a URL, with credentials if it needs them.
	Proxy   string
	NoProxy []string
	// Digest identifies the administrator's policy that the bounds came from.
	Digest string
}

// Origin is where a value came from: a line of a file or, if Line is 0, a flag or a default.
type Origin struct {
	File string `json:"file"`
	Line int    `json:"line"`
}

func (o Origin) String() string {
	if o.Line == 0 {
		return o.File
	}
	return o.File + ":" + strconv.Itoa(o.Line)
}

// NewID returns the id of a new sandbox.
func NewID() string {
	var id [idLength / 2]byte
	_, _ = rand.Read(id[:]) // never fails
	return hex.EncodeToString(id[:])
}
