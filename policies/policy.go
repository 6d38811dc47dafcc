// Package policies reads the policy language, merges what applies to one run,
// and holds it against the administrator's ceilings.
//
// It alone knows HCL. It treats the paths in a policy as text: what they lead
// to, and whether they exist, is for the planner to find out.
package policies

import (
	"time"

	"sbx/internal/model/plan"
)

// Layer is the kind of place that a value came from.
type Layer string

// The layers, in the order in which they are merged.
const (
	LayerBuiltin Layer = "builtin"
	LayerAdmin   Layer = "defaults"
	LayerPreset  Layer = "preset"
	LayerAgent   Layer = "agent"
	LayerRepo    Layer = "repository"
	LayerProject Layer = "project"
	LayerFlag    Layer = "flag"
	// LayerCeiling marks what a ceiling adds or lowers.
	LayerCeiling Layer = "ceiling"
)

// Optional reports whether the layer was written for any project. Its missing
// paths and secrets are skipped, and what it has above a ceiling is left out.
// In the other layers each of those is an error.
func (l Layer) Optional() bool { return l != LayerRepo && l != LayerProject && l != LayerFlag }

// Source is where a value was written. It is zero for a value that nothing sets.
type Source struct {
	Origin plan.Origin `json:"origin"`
	Layer  Layer       `json:"layer"`
}

// IsSet reports whether anything set the value.
func (s Source) IsSet() bool { return s.Layer != "" }

// Value is one value, or one entry of a list, with its source.
type Value[T any] struct {
	Value T `json:"value"`
	Source
}

// Text is the most common Value.
type Text = Value[string]

// Policy is the effective policy of one run.
type Policy struct {
	Project Project `json:"project"`
	// Agent is the agent that the command names, or nil.
	Agent *Agent `json:"agent"`
	// Agents holds that one, and those that `use` names.
	Agents []Agent `json:"agents"`
	Settings
	// AlwaysHide and AlwaysProtect are patterns that no reveal or unprotect undoes.
	AlwaysHide    []Text `json:"always_hide"`
	AlwaysProtect []Text `json:"always_protect"`
	// LeftOut is what presets, agents and defaults have above a ceiling.
	LeftOut []Excess `json:"left_out"`
	// WouldRefuse is what lies above a ceiling that is not enforced.
	WouldRefuse []Excess `json:"would_refuse"`
	// Untrusted is what the repository's file would widen if it were trusted.
	Untrusted []Entry `json:"untrusted"`

	ceilings []ceiling
}

// Project is a directory that sandboxes are started for.
type Project struct {
	Name string `json:"name"`
	Key  string `json:"key"`
	// Dir is clean and absolute. If the project is registered, it may lead through symlinks.
	Dir string `json:"dir"`
	// Registered says that a policy file defines the project. Origin is then the line of its dir.
	Registered bool        `json:"registered"`
	Origin     plan.Origin `json:"origin"`

	definition *definition
}

// Agent is what an agent block has beyond a preset.
type Agent struct {
	Name string `json:"name"`
	// Command is the program and its first arguments. It is Name if the block gives none.
	Command []string `json:"command"`
	Setup   string   `json:"setup"`
	// SettingsFiles are files of the host's to bring into the project's own home.
	SettingsFiles []SettingsFile `json:"settings"`
	Login         Login          `json:"login"`
	Origin        plan.Origin    `json:"origin"`
}

// SettingsFile is a settings block. One that a ceiling denies is left out.
type SettingsFile struct {
	// Path is clean and absolute.
	Path string `json:"path"`
	// Omit lists top-level keys that stay outside.
	Omit []string `json:"omit"`
	Source
}

// Login is a login block.
type Login struct {
	// Files are clean, absolute paths inside, any of which shows that the agent has logged in.
	Files []string `json:"files"`
	// Hint says how to get a key or a login.
	Hint string `json:"hint"`
}

// Settings is the blocks of a project. In a Policy, a list holds each value once.
type Settings struct {
	Use        []Text      `json:"use"`
	Nested     Value[bool] `json:"nested"`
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

// Network is the network block. Hosts are as hostrule.Rule.String writes them.
type Network struct {
	Mode        Value[plan.Mode] `json:"mode"`
	Allow       []Text           `json:"allow"`
	Deny        []Text           `json:"deny"`
	Quiet       []Text           `json:"quiet"`
	Publish     []Value[uint16]  `json:"publish"`
	HostPorts   []Value[uint16]  `json:"host_ports"`
	HostSockets []Text           `json:"host_sockets"`
	HTTP        []HTTP           `json:"http"`
}

// HTTP is an http block. An empty list sets no bound.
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
	Source
}

// Limits is the limits block. Zero sets no bound.
type Limits struct {
	Memory  Value[uint64]        `json:"memory"`
	CPUs    Value[float64]       `json:"cpus"`
	Tasks   Value[uint64]        `json:"tasks"`
	Runtime Value[time.Duration] `json:"runtime"`
}

// Values drops the sources from a list.
func Values[T any](list []Value[T]) []T {
	values := make([]T, len(list))
	for i, item := range list {
		values[i] = item.Value
	}
	return values
}
