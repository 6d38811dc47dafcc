// Package policies reads the policy language and merges the layers that apply to one run.
//
// It never writes a file; package edit does. Package ceiling checks the result against the administrator's ceilings.
// Paths in a policy are treated as text: the planner finds out whether they exist and what they lead to.
package policies

import (
	"sbx/internal/model/plan"
	"sbx/policies/ceiling"
)

// Policy is the effective policy of one run.
type Policy struct {
	Project Project `json:"project"`
	// Agent is the agent that the command names, or nil.
	Agent *Agent `json:"agent"`
	// Agents holds that agent and those that `use` names.
	Agents []Agent `json:"agents"`
	Settings
	// Managed holds the administrator's managed secrets. Secrets has none with the same name.
	Managed []Secret `json:"managed,omitempty"`
	// AlwaysHide and AlwaysProtect are patterns that no reveal or unprotect undoes.
	AlwaysHide    []Text `json:"always_hide"`
	AlwaysProtect []Text `json:"always_protect"`
	// LeftOut is what presets, agents and defaults have above a ceiling.
	LeftOut []Excess `json:"left_out"`
	// WouldRefuse is what is above a ceiling with enforce = false.
	WouldRefuse []Excess `json:"would_refuse"`
	// Untrusted is what the repository's file would widen if it were trusted.
	Untrusted []Entry `json:"untrusted"`

	ceilings ceiling.Set
	// repositorySecrets names the secrets for which the repository's file has or brings a block.
	repositorySecrets []string
	// keptExclusive names those of them whose block was left out for an exclusive one.
	keptExclusive []string
	// replaced has a note for each secret block that a managed secret has replaced.
	replaced []string
}

// Project is a directory that sandboxes are started for.
type Project struct {
	Name string `json:"name"`
	Key  string `json:"key"`
	// Dir is clean and absolute. If the project is registered, it may lead through symlinks.
	Dir string `json:"dir"`
	// Main is the project's own directory, if Dir is another. Top is then the folder that stands for its checkout.
	Main string `json:"main_dir,omitempty"`
	Top  string `cbor:"top,omitempty" json:"-"`
	// Registered is true if a policy file defines the project. Origin is then the line of its dir.
	Registered bool        `json:"registered"`
	Origin     plan.Origin `json:"origin"`
	// FromAdmin is true if that file is the administrator's.
	FromAdmin bool `json:"-"`

	definition *definition
}

// Settings holds the attributes and blocks of a project. In a Policy, a list holds each value once.
type Settings struct {
	Use []Text `json:"use"`
	// Nested is as it was written. UserNamespaces also takes Containers into account.
	Nested     Value[bool] `json:"nested"`
	Containers Value[bool] `json:"containers"`
	Snapshot   Value[bool] `json:"snapshot"`
	// AgentNote is true unless it is set to false.
	AgentNote  Value[bool] `json:"agent_note"`
	Filesystem Filesystem  `json:"filesystem"`
	Network    Network     `json:"network"`
	Env        Env         `json:"env"`
	Secrets    []Secret    `json:"secrets"`
	Limits     Limits      `json:"limits"`
}

// Filesystem is the filesystem block.
type Filesystem struct {
	// In a Policy these paths are clean and absolute.
	Read  []Text `json:"read"`
	Write []Text `json:"write"`
	Copy  []Text `json:"copy"`
	// These are doublestar patterns: absolute, or relative to the project's directory and inside it.
	Hide      []Text `json:"hide"`
	Reveal    []Text `json:"reveal"`
	Protect   []Text `json:"protect"`
	Unprotect []Text `json:"unprotect"`
}

// Network is the network block. Hosts are in the form of hostrule.Rule.String.
type Network struct {
	Mode        Value[plan.Mode]      `json:"mode"`
	Allow       []Text                `json:"allow"`
	Deny        []Text                `json:"deny"`
	Quiet       []Text                `json:"quiet"`
	Publish     []Value[plan.PortMap] `json:"publish"`
	HostPorts   []Value[uint16]       `json:"host_ports"`
	HostSockets []Text                `json:"host_sockets"`
	HTTP        []HTTP                `json:"http"`
	Git         []Git                 `json:"git"`
	// Pool is an IPv4 prefix, in the form of netip.Prefix.String.
	Pool Text `json:"pool"`
}

// HTTP is an http block. An empty list means no restriction.
type HTTP struct {
	Host    string   `json:"host"`
	Methods []string `json:"methods"`
	Paths   []string `json:"paths"`
	Source
}

// Env is the env block.
type Env struct {
	// Pass holds names, which may end in *.
	Pass []Text     `json:"pass"`
	Set  []Variable `json:"set"`
}

// Variable is an entry of env.set.
type Variable struct {
	Name  string `json:"name"`
	Value string `json:"value"`
	Source
}

// Secret is a secret block, with its defaults filled in.
type Secret struct {
	Name   string        `json:"name"`
	As     plan.Delivery `json:"as"`
	Hosts  []string      `json:"hosts"`
	Header string        `json:"header"`
	Prefix string        `json:"prefix"`
	// Exclusive refuses requests to Hosts that carry another credential.
	Exclusive bool `json:"exclusive,omitempty"`
	// From is nil if the value is a stored one.
	From *From `json:"from,omitempty"`
	Source

	// onlyFrom is true if the block that has From leaves the delivery to other blocks.
	onlyFrom bool
}
