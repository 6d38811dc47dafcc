package plan

// Mode is how much of a network a sandbox has.
type Mode string

// The network modes.
const (
	ModeNone      Mode = "none"
	ModeAllowlist Mode = "allowlist"
	ModeHost      Mode = "host"
)

// Resolver is where the gateway answers DNS inside the sandbox.
const Resolver = "127.0.0.53"

// Network is the sandbox's network policy. Publish, HostPorts and HostSockets
// also apply in mode none. In mode host, only HostSockets and the ranges in Deny apply.
type Network struct {
	Mode Mode `json:"mode"`
	// Origin is where Mode was set.
	Origin      Origin       `json:"origin"`
	Allow       []Rule       `json:"allow"`
	Deny        []Rule       `json:"deny"`
	Quiet       []Rule       `json:"quiet"`
	HTTP        []HTTPRule   `json:"http"`
	Git         []GitRule    `json:"git,omitempty"`
	Publish     []uint16     `json:"publish"`
	HostPorts   []uint16     `json:"host_ports"`
	HostSockets []HostSocket `json:"host_sockets"`
	// PublishAs says on which ports of the host those in Publish appear. Read both with Publications.
	PublishAs []Publication `json:"publish_as"`
	// Awaited lists the secrets that would be injected if they had a value. They are once they get one.
	Awaited []Secret `cbor:"awaited,omitempty" json:"-"`
	// Pool is a prefix in CIDR notation. Read it with PoolRange.
	Pool string `json:"pool"`
	// Ask holds a connection to a host that no rule names, until the user answers.
	Ask bool `json:"ask"`
}

// Rule is a host, wildcard, address or range, as hostrule.Parse reads it.
type Rule struct {
	Host   string `json:"host"`
	Origin Origin `json:"origin"`
}

// HTTPRule allows a host for some requests only. An empty list means no restriction.
type HTTPRule struct {
	Rule
	Methods []string `json:"methods"`
	Paths   []string `json:"paths"`
}

// HostSocket is a unix socket of the host's that the gateway relays.
type HostSocket struct {
	// Source is a real path on the host, Target the path inside.
	Source string `json:"source"`
	Target string `json:"target"`
	Origin Origin `json:"origin"`
}

// NetworkBound is the network block of one ceiling.
type NetworkBound struct {
	Name   string
	Origin Origin
	// Limited says that only what Allow matches may be reached, even if Allow is empty.
	Limited bool
	Allow   []Rule
	Deny    []Rule
	// PortsLimited says that on the host itself only HostPorts may be reached, under any name or address.
	PortsLimited bool
	HostPorts    []uint16
	// HTTP and Git restrict the requests to their hosts, and allow nothing.
	HTTP []HTTPRule `cbor:",omitempty"`
	Git  []GitRule  `cbor:",omitempty"`
	// ForOlder marks the bound that Rules.ForAnyRelease adds.
	ForOlder bool `cbor:",omitempty"`
	// ReportOnly logs what the bound would refuse, but allows it.
	ReportOnly bool
}
