package plan

import (
	"net/netip"
	"slices"
)

// InsideSocket is where sbxctl in a sandbox finds the gateway.
const InsideSocket = "/run/sandbox/sbxctl.sock"

// Reach is what a gateway knows of its sandbox besides the network's rules. It needs that to answer sbxctl inside.
type Reach struct {
	Project Project
	Home    string
	Review  bool
	// Mounts have a Source only if they show the host's files at their own paths.
	Mounts []Mount
	// Patterns are the policy's, relative to the project's directory.
	Patterns Patterns
	// HostPorts and Ranges have a listener or a route inside. A rule is written before that is so.
	HostPorts []uint16
	Ranges    []string
	// Secrets have no values.
	Secrets []Secret
	// Surroundings must not be shown to the sandbox.
	Surroundings Surroundings
}

// Surroundings says where the user's other things are, so that a request for one of them comes with a warning.
type Surroundings struct {
	// Own holds sbx's folders for the user's configuration and state.
	Own []string
	// Projects holds the directories of the user's projects.
	Projects []string
	// Programs holds the folders on the user's PATH.
	Programs []string
}

// Reach returns the part of the plan that the gateway needs to answer sbxctl inside.
func (p *Plan) Reach() Reach {
	g := p.Guard
	reach := Reach{
		Project: p.Project, Home: p.Home, Review: p.Review, Surroundings: p.Surroundings,
		Patterns: Patterns{
			Hide: g.Hide, Reveal: g.Reveal, AlwaysHide: g.AlwaysHide,
			Protect: g.Protect, Unprotect: g.Unprotect, AlwaysProtect: g.AlwaysProtect,
		},
	}
	reach.HostPorts = p.Network.HostPorts
	for _, allowed := range p.Network.AllowedRanges() {
		reach.Ranges = append(reach.Ranges, allowed.String())
	}
	for _, m := range p.Mounts {
		if slices.Contains([]MountKind{File, Link, Pin, Redirect}, m.Kind) {
			continue
		}
		shown := Mount{Kind: m.Kind, Target: m.Target}
		if m.Source == m.Target && m.Kind != Copy {
			shown.Source = m.Source
		}
		reach.Mounts = append(reach.Mounts, shown)
	}
	for _, secret := range p.AllSecrets() {
		reach.Secrets = append(reach.Secrets, Secret{Name: secret.Name, As: secret.As, Hosts: secret.Hosts})
	}
	return reach
}

// Shows reports whether the sandbox has the host's path, and if write is true, whether it can write there.
func (r *Reach) Shows(path string, write bool) bool {
	m := MountAt(r.Mounts, path)
	return m.Source != "" && (!write || m.Kind != Read)
}

// Routes reports whether the sandbox has a route to all of these addresses.
func (r *Reach) Routes(addresses netip.Prefix) bool {
	return slices.ContainsFunc(r.Ranges, func(s string) bool {
		routed, _ := netip.ParsePrefix(s)
		return routed.Contains(addresses.Addr()) && routed.Bits() <= addresses.Bits()
	})
}

// The user's client closes the question of a request with one of these, after it has made the grant.
const (
	AnswerGranted Answer = "granted"
	// AnswerPartly says that not all of it could take effect.
	AnswerPartly Answer = "granted-partly"
)
